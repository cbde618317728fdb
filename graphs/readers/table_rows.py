"""Reads the rows of a node, edge or pair table, and checks every cell."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...base.errors import InputError
from ...base.json_text import parse_json
from ...base.number_text import reads_two_ways
from ...base.paths import display_name
from ...base.sheets import RowBatch, Sheet, pc
from .table_columns import LABEL, ArrayColumns

_TWO_WAYS = "which reads two ways: drop a thousands mark, or end a fraction with another 0"
_MISSING = ("", "na", "n/a", "nan", "null")
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(\d+)$")
_MAX_EXACT_FLOAT = 2**53


class TableRows:
    """A table's rows as Arrow batches.

    Their columns are `line`, `fault`, `graph`, `label`, the ids and a list of numbers for each
    array. The last two have numbered names, so that no user's text reaches a query.
    """

    def __init__(
        self, sheet: Sheet, keys: Sequence[str], arrays: Sequence[ArrayColumns], labels: bool
    ) -> None:
        self.sheet, self.arrays = sheet, arrays
        self.has_labels = labels and LABEL in sheet
        self._has_text_labels = False
        id_columns = [*keys, *(name for a in arrays if a.holds_ids for name in a.columns)]
        self._id_fields = {name: f"ids_{at}" for at, name in enumerate(dict.fromkeys(id_columns))}
        self._number_arrays = {f"numbers_{at}": a for at, a in enumerate(arrays) if not a.holds_ids}
        self._number_fields = {array.name: field for field, array in self._number_arrays.items()}
        sheet.number_columns = [name for a in self._number_arrays.values() for name in a.columns]

        types = {"line": pa.int64(), "fault": pa.string(), "label": pa.string()}
        types["graph"] = sheet.id_type("graph") if "graph" in sheet else pa.string()
        for name, field in self._id_fields.items():
            types[field] = sheet.id_type(name)
        for field, array in self._number_arrays.items():
            types[field] = pa.list_(pa.int64() if array.integers else pa.float64())
        self.schema = pa.schema(types)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield all rows. One with a bad cell has the cause in `fault`."""
        for batch in self.sheet.batches():
            count = len(batch.lines)
            nulls = pa.nulls(count, pa.string())
            columns = {"line": batch.lines, "fault": nulls, "label": nulls, "graph": nulls}
            for name, field in self._id_fields.items():
                columns[field] = self.sheet.ids(batch, name)
            if "graph" in self.sheet:
                columns["graph"] = self.sheet.ids(batch, "graph")
            for field, array in self._number_arrays.items():
                offsets = np.arange(count + 1, dtype=np.int32) * len(array.columns)
                values = self._read_numbers(batch, array).ravel()
                columns[field] = pa.ListArray.from_arrays(offsets, values)
            if self.has_labels:
                columns["label"] = self.sheet.text(batch, LABEL)
                self._has_text_labels = self._has_text_labels or _has_text(columns["label"])
            if batch.faults:
                columns["fault"] = pa.array(map(batch.faults.get, range(count)), pa.string())
            yield pa.RecordBatch.from_pydict(columns, self.schema)

    def place(self, rows: pa.Table, row: int) -> str:
        """Return the file and the line of one of `rows`."""
        return f"{display_name(self.sheet.path)}:{rows['line'][row].as_py()}"

    def ids(self, rows: pa.Table, column: str) -> Any:
        """Return a column of ids from `rows`, which came from `batches`."""
        return rows[self._id_fields[column]]

    def numbers(self, rows: pa.Table, array: ArrayColumns) -> NDArray:
        """Return an array's [rows, columns] from `rows`, which came from `batches`."""
        values = pc.list_flatten(rows[self._number_fields[array.name]]).to_numpy()
        return values.reshape(len(rows), len(array.columns))

    def labels(self, rows: pa.Table) -> list[Any]:
        """Return the labels of `rows`, once all batches have been read.

        If any label in the table is a name, such as 2b or 01, all of them are text.
        """
        cells = [None if _is_missing(cell) else cell for cell in rows["label"].to_pylist()]
        return cells if self._has_text_labels else [cell and _parse_label(cell) for cell in cells]

    def _read_numbers(self, batch: RowBatch, array: ArrayColumns) -> NDArray:
        values = self.sheet.numbers(batch, array.columns)
        for row, name, cell in _cells_where(~np.isfinite(values), batch, array):
            if not (array.allow_nan and _is_missing(cell)):
                batch.faults.setdefault(row, _describe_bad_number(name, cell))
        return _to_integers(values, batch, array) if array.integers else values


def _cells_where(
    is_chosen: NDArray[np.bool_], batch: RowBatch, array: ArrayColumns
) -> Iterator[tuple[int, str, Any]]:
    """Yield the row, the column's name and the value of each chosen cell, column by column."""
    for column in np.flatnonzero(is_chosen.any(axis=0)).tolist():
        name = array.columns[column]
        rows = np.flatnonzero(is_chosen[:, column])
        cells = batch.columns[name].take(rows).to_pylist()
        for row, cell in zip(rows.tolist(), cells, strict=True):
            yield row, name, cell


def _to_integers(values: NDArray, batch: RowBatch, array: ArrayColumns) -> NDArray[np.int64]:
    """Return `values` as int64. Those that a float has rounded are read again from their cells."""
    is_exact = (np.abs(values) < _MAX_EXACT_FLOAT) & (values == np.round(values))
    integers = np.where(is_exact, values, 0).astype(np.int64)
    for row, name, cell in _cells_where(~is_exact & np.isfinite(values), batch, array):
        with suppress(InvalidOperation, TypeError):
            exact = Decimal(cell)
            if exact == exact.to_integral_value() and -(2**63) <= exact < 2**63:
                integers[row, array.columns.index(name)] = int(exact)
                continue
        batch.faults.setdefault(row, f"{name} is {cell!r:.40}, not an integer of 64 bits")
    return integers


def _describe_bad_number(name: str, cell: Any) -> str:
    if cell is None or cell == "":
        return f"{name} is empty"
    is_ambiguous = isinstance(cell, str) and reads_two_ways(cell)
    return f"{name} is {cell!r:.40}, {_TWO_WAYS if is_ambiguous else 'not a number'}"


def _is_missing(cell: Any) -> bool:
    return cell is None or str(cell).lower() in _MISSING


def _parse_label(cell: str) -> Any:
    """Return the number, or the list such as [0, 1], that a cell spells."""
    return parse_json(_DECIMAL_COMMA.sub(r"\1.\2", cell).encode())


def _has_text(labels: Any) -> bool:
    try:
        for cell in pc.unique(labels).to_pylist():
            if not _is_missing(cell):
                _parse_label(cell)
    except InputError:
        return True
    return False
