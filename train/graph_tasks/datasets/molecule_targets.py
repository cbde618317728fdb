"""Reads the targets of a table of molecules, and chooses them if the recipe names none."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....base.errors import InputError
from ....base.number_text import reads_two_ways
from ....graphs.readers.molecule_tables import MoleculeTable
from ....graphs.records import Record

log = logging.getLogger(__name__)

# How spreadsheets, R and pandas write a gap.
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "<na>"}
# A number with a bound or a unit, such as >10, 10% or 1.5 nM.
_MEASURED = re.compile(r"[<>≤≥~]=? ?-?[\d.,]+ ?\S{0,6}|-?[\d.,]+(?: ?%| [^\W\d]\S{0,5})")


@dataclass(frozen=True)
class _Column:
    """A column's cells as text, with `None` for a gap, and as numbers, with NaN for any other."""

    name: str
    cells: list[str | None]
    numbers: list[float]

    @property
    def holds_numbers(self) -> bool:
        """Whether the column is meant as numbers, so that any other text in it is a mistake.

        That is so if most of its cells are measurements, or most of its distinct cells. An assay
        may well say `>10` or `NT` in most of its rows.
        """
        filled = [
            (cell, math.isfinite(number) or reads_two_ways(cell) or bool(_MEASURED.fullmatch(cell)))
            for cell, number in zip(self.cells, self.numbers, strict=True)
            if cell
        ]
        return any(
            2 * sum(is_number for _, is_number in cells) > len(cells)
            for cells in (filled, set(filled))
        )

    def class_names(self) -> list[str | None]:
        """Return the cells, with each name in the letter case that it has most often."""
        spellings: dict[str, str] = {}
        for name, _ in Counter(filter(None, self.cells)).most_common():
            spellings.setdefault(_key(name), name)
        return [cell and spellings[_key(cell)] for cell in self.cells]


def read_labelled(
    table: MoleculeTable, targets: Sequence[str], group: str | None
) -> tuple[list[Record], list[str]]:
    """Return the table's rows with their `y` and `group`, and the names of the targets."""
    sheet = table.sheet
    for target in targets:
        if _key(target) not in sheet:
            names = ", ".join(filter(None, sheet.spellings.values()))
            raise InputError(f"{sheet.path}: no column is named {target}; there are: {names:.500}")
    others = [name for name in sheet.names if name and name not in {*table.own_columns, group}]
    sheet.number_columns = [_key(target) for target in targets] or others
    records, columns = _read_columns(table, sheet.number_columns)
    if not records:
        raise InputError(f"{sheet.path}: the table has no rows")
    if not targets:
        columns = _choose_targets(table, columns)
    labels = _labels(records, columns)
    groups = _read_columns(table, [group])[1][0].cells if group and group in sheet else None

    labelled = []
    for row, record in enumerate(records):
        if record.graph is not None:
            extras = dict(record.graph.extras or {})
            if groups is not None:
                extras[group] = groups[row] or ""
            # A table's label for a graph is a list, with an entry for each of the graph's rows.
            record = replace(record, graph=replace(record.graph, y=[labels[row]], extras=extras))
        labelled.append(record)
    return labelled, list(targets) or [column.name for column in columns]


def _key(name: str) -> str:
    return name.strip().casefold()


def _read_columns(table: MoleculeTable, names: Sequence[str]) -> tuple[list[Record], list[_Column]]:
    sheet = table.sheet
    records: list[Record] = []
    columns = [_Column(sheet.spellings[name], [], []) for name in names]
    for batch in sheet.batches():
        records += table.records(batch)
        for name, column in zip(names, columns, strict=True):
            texts = sheet.text(batch, name).to_pylist()
            column.cells.extend(None if _key(text or "") in _MISSING else text for text in texts)
            column.numbers.extend(sheet.numbers(batch, [name])[:, 0].tolist())
    return records, columns


def _choose_targets(table: MoleculeTable, columns: Sequence[_Column]) -> list[_Column]:
    """Return every column of numbers, or else the only column there is."""
    chosen = [column for column in columns if column.holds_numbers] or list(columns)
    if not chosen or (len(chosen) > 1 and not chosen[0].holds_numbers):
        names = ", ".join(filter(None, table.sheet.spellings.values()))
        raise InputError(
            f"{table.sheet.path}: found no column of numbers to predict; "
            f"set data.targets to one of: {names:.500}"
        )
    names = ", ".join(column.name for column in chosen)
    log.info("data.targets is not set, so these columns are predicted: %.500s", names)
    return chosen


def _labels(records: Sequence[Record], columns: Sequence[_Column]) -> list[Any]:
    """Return for each row its class, or a list of its numbers with `None` for a gap."""
    if len(columns) == 1 and not columns[0].holds_numbers:
        return columns[0].class_names()
    for column in columns:
        for record, cell, number in zip(records, column.cells, column.numbers, strict=True):
            if record.graph is not None and cell is not None and not math.isfinite(number):
                problem = "can be read two ways" if reads_two_ways(cell) else "is not a number"
                raise InputError(
                    f"{record.place}: {column.name} is {cell!r:.40}, which {problem}; "
                    "write a plain number, or leave the cell empty"
                )
    values = np.array([column.numbers for column in columns]).T
    return np.where(np.isnan(values), None, values).tolist()  # pyright: ignore
