"""Reads graphs from a table of nodes and a table of edges, whose rows may come in any order."""

import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...base.errors import InputError
from ...base.sheets import pc
from ..graph import Graph
from ..records import Record
from ..schema import NODES, Role, Schema
from .table_columns import (
    KEY_COLUMNS,
    LABEL,
    ArrayColumns,
    columns_for_model,
    columns_for_training,
    open_table,
)
from .table_groups import GraphRows, group_by_graph
from .table_layout import EDGE_TABLE, NODE_TABLE, PAIR_TABLE, TableInputs, plan_tables
from .table_rows import TableRows

_MIN_CELLS_AS_INTEGERS = 2**14
_MAX_DIGITS = 17  # So that 32 times the number fits in 63 bits.


class _RowError(Exception):
    """A row that fails its graph."""

    def __init__(self, table: str, row: int, cause: str) -> None:
        super().__init__(cause)
        self.table, self.row = table, row


class Tables:
    """The records of the graphs in tables, in the order of their first nodes.

    Args:
        schema: The model's, which says what to read. Without it, all other columns are features.
        part: `(k, n)` keeps the kth of n shares of the graphs.
        labels: Whether to read `y` and the masks.
        not_features: Columns to leave out of the features when there is no schema.

    Attributes:
        node_axis: The name that the model has for its nodes.
        node_type: The Arrow type of the nodes' ids.
        graph_type: That of the graphs' ids, or `None` if the tables have no `graph` column.
    """

    def __init__(
        self,
        nodes: Path,
        edges: Path | None,
        pairs: Path | None = None,
        schema: Schema | None = None,
        part: tuple[int, int] = (0, 1),
        labels: bool = True,
        not_features: Collection[str] = (),
    ) -> None:
        self._layout = plan_tables(schema) if schema else None
        self._part, self._share_read = part, 0.0
        self._not_features = {name.casefold() for name in not_features}
        paths = {NODE_TABLE: nodes, EDGE_TABLE: edges, PAIR_TABLE: pairs}
        self._tables = {
            name: self._open(name, path, labels) for name, path in paths.items() if path
        }

        sheets = [table.sheet for table in self._tables.values()]
        if len({"graph" in sheet for sheet in sheets}) > 1:
            names = ", ".join(str(sheet.path) for sheet in sheets)
            raise InputError(f"{names}: either all tables have a graph column, or none")
        labelled = [str(table.sheet.path) for table in self._tables.values() if table.has_labels]
        if schema is None and len(labelled) > 1:
            raise InputError(
                f"{' and '.join(labelled)} each have a column y: "
                "keep it only in the table whose rows are labelled"
            )
        self.node_axis = self._layout.node_axis if self._layout else NODES
        self.node_type = sheets[0].id_type("id")
        self.graph_type = sheets[0].id_type("graph") if "graph" in sheets[0] else None
        self._feature_columns = {
            array.name: array.columns
            for table in self._tables.values()
            for array in table.arrays
            if not array.holds_ids
        }

    def share_read(self) -> float:
        """Return the share of the graphs that has been read."""
        return self._share_read

    def __iter__(self) -> Iterator[Record]:
        for rows, share_read in group_by_graph(self._tables, self._part):
            self._share_read = share_read
            record = self._to_record(rows)
            rows.clear()  # A large graph's text need not stay in memory while the model runs.
            yield record

    def _open(self, name: str, path: Path, labels: bool) -> TableRows:
        sheet = open_table(path, name)
        if self._layout is None:
            arrays = columns_for_training(sheet, name, self._not_features)
        else:
            inputs = self._layout.tables.get(name, TableInputs())
            arrays = columns_for_model(sheet, name, inputs, masks=labels)
        return TableRows(sheet, KEY_COLUMNS[name], arrays, labels)

    def _to_record(self, rows: GraphRows) -> Record:
        first_table = next(name for name in rows if len(rows[name]))
        graph_id = rows[first_table]["graph"][0].as_py()
        node_ids = self._tables[NODE_TABLE].ids(rows[NODE_TABLE], "id").combine_chunks()
        try:
            values = self._read_values(rows, node_ids)
        except _RowError as error:
            place = self._tables[error.table].place(rows[error.table], error.row)
            return Record(place, error=str(error), id=graph_id)
        return Record(
            self._tables[first_table].place(rows[first_table], 0),
            Graph.from_record(values),
            id=graph_id,
            node_ids=node_ids,
            columns=self._feature_columns,
            from_table=True,
        )

    def _read_values(self, rows: GraphRows, node_ids: Any) -> dict[str, Any]:
        """Return one graph's arrays by name, or raise `_RowError`."""
        for name, table_rows in rows.items():
            faults = table_rows["fault"]
            if faults.null_count < len(faults):
                row = pc.index(pc.is_valid(faults), True).as_py()
                raise _RowError(name, row, faults[row].as_py())
        is_repeat = pc.index_in(node_ids, node_ids).to_numpy() != np.arange(len(node_ids))
        if is_repeat.any():
            row = int(is_repeat.argmax())
            cause = f"the id {node_ids[row].as_py()!r:.40} is used by an earlier node"
            raise _RowError(NODE_TABLE, row, cause)

        values = self._size_inputs(len(node_ids))
        # Nodes come last: a graph with none has no values of its own, but an edge to blame.
        for name in reversed(self._tables):
            table = self._tables[name]
            for array in table.arrays:
                if array.holds_ids:
                    matrix = self._find_nodes(name, rows[name], array, node_ids)
                else:
                    matrix = table.numbers(rows[name], array)
                if -1 not in array.shape:
                    _check_rows_agree(name, matrix, array)
                values[array.name] = array.from_rows(matrix)
            if table.has_labels:
                values.setdefault(LABEL, table.labels(rows[name]))
        return values

    def _find_nodes(self, table: str, rows: pa.Table, array: ArrayColumns, ids: Any) -> NDArray:
        """Return [rows, columns] of the positions, among `ids`, of the nodes that cells name."""
        columns = [self._tables[table].ids(rows, name) for name in array.columns]
        if any(column.type != ids.type for column in columns):
            columns, ids = [column.cast(pa.string()) for column in columns], ids.cast(pa.string())
        cells = pa.chunked_array([part for column in columns for part in column.chunks], ids.type)
        positions = _index_in(cells, ids)
        if positions.null_count:
            first = pc.index(pc.is_null(positions), True).as_py()
            column, row = divmod(first, len(rows))
            cell = cells[first].as_py()
            cause = f"the {array.columns[column]}, {cell!r:.40}, is not a node of its graph"
            raise _RowError(table, row, cause + _mention_lookalike(cell, ids))
        return positions.to_numpy().astype(np.int64).reshape(len(columns), len(rows)).T

    def _size_inputs(self, node_count: int) -> dict[str, Any]:
        """Return the inputs that say nothing but how many nodes the graph has."""
        if self._layout is None or not self._layout.sizes:
            return {}
        by_role = {
            Role.SIZE: node_count,
            Role.COUNTS: [node_count],
            Role.PTR: [0, node_count],
            Role.BATCH: np.zeros(node_count, np.int64),
        }
        return {name: by_role[spec.role] for name, spec in self._layout.sizes.items()}


def _index_in(cells: Any, ids: Any) -> Any:
    """Return each cell's position among `ids`, or a null. Integers hash far quicker than text."""
    if len(cells) >= _MIN_CELLS_AS_INTEGERS and ids.type == pa.string():
        id_keys = _digits_as_integers(ids)
        cell_keys = None if id_keys is None else _digits_as_integers(cells)
        if cell_keys is not None:
            return pc.index_in(cell_keys, id_keys)
    return pc.index_in(cells, ids)


def _digits_as_integers(text: Any) -> Any:
    """Return a distinct integer for each distinct text, or `None` unless all are a few digits."""
    lengths = pc.binary_length(text)
    if not pc.all(pc.ascii_is_decimal(text), min_count=1).as_py():
        return None
    if pc.max(lengths).as_py() > _MAX_DIGITS:
        return None
    return pc.add(pc.multiply(text.cast(pa.int64()), 32), lengths)  # The length parts 7 from 007.


def _mention_lookalike(cell: Any, ids: Any) -> str:
    """Return a remark on the node whose id looks like `cell`, if there is one."""
    if isinstance(cell, str):
        wanted = unicodedata.normalize("NFKC", cell).casefold()
        for node in ids.to_pylist():
            if unicodedata.normalize("NFKC", node).casefold() == wanted:
                return f"; {node!r:.40} differs only in letter case or in Unicode form"
    return ""


def _check_rows_agree(table: str, matrix: NDArray, array: ArrayColumns) -> None:
    differs = (matrix != matrix[0]) & ~(np.isnan(matrix) & np.isnan(matrix[0]))
    if differs.any():
        row, column = np.argwhere(differs)[0].tolist()
        raise _RowError(
            table,
            row,
            f"{array.columns[column]} is for the whole graph, but differs from its first row's",
        )
