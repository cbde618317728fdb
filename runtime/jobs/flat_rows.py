"""Turns answers into an Arrow table with a row for each node, edge, pair or graph."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...base.errors import InputError
from ...base.sheets import pc
from ...graphs.molecules import SMILES
from ...graphs.readers.endpoints import find_endpoints
from ...graphs.schema import GRAPHS, NODES
from ..predictor import Predictor
from .graph_answers import GraphAnswer
from .result_columns import ResultColumn, result_columns

_TYPE = "type"
_KEY_ORDER = (_TYPE, "id", "source", "target")


@dataclass(frozen=True)
class IdTypes:
    """How the input names its graphs and nodes."""

    graph: pa.DataType | None  # None if the input has no ids for graphs.
    node: pa.DataType
    node_axis: str = NODES  # The axis whose rows a record's `node_ids` name.


class FlatRows:
    """A row for each node, edge, pair or graph that has a result, and one for each failed graph.

    If the outputs lie along several axes, as for two types of node, a graph has rows for each
    axis in turn, and the column `type` names the axis. `for_csv` spreads vectors over columns.
    """

    def __init__(self, predictor: Predictor, embeddings: bool, ids: IdTypes, for_csv: bool) -> None:
        self._ids, self._for_csv = ids, for_csv
        self._may_warn = predictor.decoder.may_warn
        self._has_smiles = bool(predictor.schema.molecule_features)
        columns = result_columns(predictor, embeddings)
        self._endpoints = {c.axis: find_endpoints(predictor.schema, c.axis) for c in columns}
        self._has_types = len(self._endpoints) > 1
        self._columns_of_axis: dict[str, list[ResultColumn]] = {}
        for column in columns:
            if self._has_types and column.name == _TYPE:
                column = replace(column, name=f"output_{_TYPE}")
            self._columns_of_axis.setdefault(column.axis, []).append(column)
        if for_csv:
            self._check_fits_csv(columns)
        self._schema = self._make_schema()

    def __call__(self, answers: Sequence[GraphAnswer]) -> pa.Table:
        has_result = np.array([answer.result is not None for answer in answers], dtype=bool)
        answered = [answer for answer in answers if answer.result is not None]
        errors = [answer.error for answer in answers if answer.result is None]

        # Make a part for the failures and one for each axis, and then put them in input order.
        parts = [self._fill({"error": pa.array(errors, pa.string())}, len(errors))]
        answer_numbers = [np.flatnonzero(~has_result)]
        for axis in self._columns_of_axis:
            cells, counts = self._cells_of_axis(axis, answered)
            parts.append(self._fill(dict(cells), sum(counts)))
            answer_numbers.append(np.flatnonzero(has_result).repeat(counts))
        table, answer_of_row = pa.concat_tables(parts), np.concatenate(answer_numbers)
        if errors or self._has_types:
            order = answer_of_row.argsort(kind="stable")
            table, answer_of_row = table.take(order), answer_of_row[order]

        if self._may_warn:  # A graph's warnings stand on its first row.
            is_later_row = np.diff(answer_of_row, prepend=-1) == 0
            texts = pa.array(["; ".join(a.warnings or ()) or None for a in answers], pa.string())
            warnings = texts.take(pa.array(answer_of_row, mask=is_later_row))
            table = table.append_column("warnings", warnings)
        if self._ids.graph is None:
            return table
        graph_ids = _to_ids([answer.record.id for answer in answers], self._ids.graph)
        if self._has_smiles:  # Each row is a molecule.
            smiles = pa.array([answer.smiles for answer in answers], pa.string())
            return table.add_column(0, "id", graph_ids).add_column(1, SMILES, smiles)
        return table.add_column(0, "graph", graph_ids.take(answer_of_row))

    def _key_names(self, axis: str) -> tuple[str, ...]:
        if axis == GRAPHS:
            return ()
        return ("source", "target") if self._endpoints[axis] else ("id",)

    def _check_fits_csv(self, columns: Sequence[ResultColumn]) -> None:
        first = columns[0]
        for column in columns:
            if self._key_names(column.axis) != self._key_names(first.axis):
                raise InputError(
                    f"{first.name} is for {first.axis} and {column.name} for {column.axis}, so "
                    "they cannot share the rows of a CSV file: use .parquet or .jsonl"
                )
            if len(column.entry_shape) > 1:
                raise InputError(f"{column.name} has too many axes for CSV: use .parquet or .jsonl")

    def _make_schema(self) -> pa.Schema:
        """Return the columns after `graph`: the keys, each axis's results, and `error`."""
        cells = [
            cell for axis in self._columns_of_axis for cell in self._cells_of_axis(axis, [])[0]
        ]
        keys = {name: array.type for name, array in cells if name in _KEY_ORDER}
        results = [(name, array.type) for name, array in cells if name not in _KEY_ORDER]
        for name, count in Counter(name for name, _ in results).items():
            if count > 1:
                raise InputError(f"two outputs would make the column {name}: use .jsonl")
        ordered_keys = [(name, keys[name]) for name in _KEY_ORDER if name in keys]
        return pa.schema([*ordered_keys, *results, ("error", pa.string())])

    def _fill(self, cells: dict[str, Any], count: int) -> pa.Table:
        """Return `count` rows that hold `cells`, and nulls in all other columns."""
        columns = [
            cells[field.name] if field.name in cells else pa.nulls(count, field.type)
            for field in self._schema
        ]
        return pa.Table.from_arrays(columns, schema=self._schema)

    def _cells_of_axis(
        self, axis: str, answers: Sequence[GraphAnswer]
    ) -> tuple[list[tuple[str, Any]], list[int]]:
        """Return the named columns of one axis's rows, and how many rows each answer has."""
        results = [answer.result for answer in answers if answer.result is not None]
        cells, counts = [], []
        for column in self._columns_of_axis[axis]:
            entries, counts = column.entries(results)
            cells += _spread(column, entries) if self._for_csv else [(column.name, entries)]
        if self._has_types:
            cells.append((_TYPE, pa.repeat(axis, sum(counts))))
        if endpoints := self._endpoints[axis]:
            for name, end in zip(self._key_names(axis), endpoints, strict=True):
                positions = [end.take(answer.arrays or {}) for answer in answers]
                cells.append((name, self._name_rows(end.axis, answers, positions)))
        elif axis != GRAPHS:
            positions = [np.arange(count) for count in counts]
            cells.append(("id", self._name_rows(axis, answers, positions)))
        return cells, counts

    def _name_rows(
        self, axis: object, answers: Sequence[GraphAnswer], positions: Sequence[NDArray]
    ) -> Any:
        """Return the user's ids for each answer's positions on `axis`, or else the positions."""
        id_type = self._ids.node
        if axis != self._ids.node_axis or all(a.record.node_ids is None for a in answers):
            return pa.array(np.concatenate([np.empty(0, np.int64), *positions])).cast(id_type)
        parts = []
        for answer, rows in zip(answers, positions, strict=True):
            ids = answer.record.node_ids
            if ids is None:
                parts.append(pa.array(rows).cast(id_type))
            else:
                parts.append((_to_ids(ids, id_type) if isinstance(ids, list) else ids).take(rows))
        return pa.concat_arrays(parts)


def _spread(column: ResultColumn, entries: Any) -> list[tuple[str, Any]]:
    """Return CSV's columns: one for each value of a vector, or one of text if its length varies."""
    if not column.entry_shape:
        return [(column.value_names[0] if column.value_names else column.name, entries)]
    if not (width := column.entry_shape[0]):
        return [(column.name, pc.binary_join(entries.cast(pa.list_(pa.string())), " "))]
    names = column.value_names or [f"{column.name}_{number}" for number in range(width)]
    return [(name, pc.list_element(entries, number)) for number, name in enumerate(names)]


def _to_ids(ids: Sequence[Any], id_type: pa.DataType) -> Any:
    text = [None if value is None else str(value) for value in ids]
    return pa.array(text, pa.string()).cast(id_type)
