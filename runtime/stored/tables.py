"""Reads a graph from a folder of tables.

The folder holds the tables `nodes` and `edges`. For a typed graph those are two folders, with a
table for each type: `nodes/user.csv`, `edges/user__pays__shop.csv`.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...base.errors import InputError, TooLargeError
from ...base.memory import available_bytes
from ...base.parquet_files import open_parquet
from ...base.paths import warn_of_skipped
from ...base.sheets import TABLE_SUFFIXES, pc
from ...graphs.readers.table_columns import ENDS, KEY_COLUMNS, columns_for_model, open_table
from ...graphs.readers.table_layout import EDGE_TABLE, NODE_TABLE, TableInputs
from ...graphs.readers.table_rows import TableRows
from ...graphs.readers.tables import Tables
from ...graphs.schema import Arrays, Role
from .layout import Column, Layout
from .sources import Ids

_BYTES_PER_CELL = 8


def check_memory(folder: Path, files: list[Path]) -> None:
    """Raise a `TooLargeError` if the tables plainly cannot be read into the free memory."""
    needed = sum(map(_least_bytes, files))
    if needed > (free := available_bytes()):
        raise TooLargeError(
            f"{folder}: its tables need over {needed / 2**30:.1f} GB of memory, "
            f"but {free / 2**30:.1f} GB are free"
        )


def read_untyped(folder: Path, layout: Layout) -> Tables:
    tables = _tables_in(folder)
    nodes = _find(tables, folder, NODE_TABLE)
    edges = _find(tables, folder, EDGE_TABLE) if layout.edges else None
    return Tables(nodes, edges, schema=layout.schema, labels=False)


def read_typed(folder: Path, layout: Layout) -> tuple[Arrays, Ids]:
    """Return a typed graph's inputs, and the ids of each type of node."""
    inputs: Arrays = {}
    ids = {}
    for name, path in _table_of_each(folder, NODE_TABLE, list(layout.nodes)).items():
        table = _Table(path, NODE_TABLE, layout.nodes[name].features)
        ids[name] = table.distinct_ids()
        inputs |= table.features()
    for name, path in _table_of_each(folder, EDGE_TABLE, list(layout.edges)).items():
        edge_type = layout.edges[name]
        table = _Table(path, EDGE_TABLE, edge_type.features)
        node_types = (edge_type.source.name, edge_type.target.name)
        ends = [table.rows_of(end, t, ids[t]) for end, t in zip(ENDS, node_types, strict=True)]
        inputs |= table.features() | edge_type.index_inputs(*ends)
    inputs |= layout.length_inputs({name: len(node_ids) for name, node_ids in ids.items()})
    return inputs, {name: node_ids.to_pylist() for name, node_ids in ids.items()}


class _Table:
    """All the rows of one type of node or edge."""

    def __init__(self, path: Path, kind: str, features: dict[str, Column]) -> None:
        self._features = features
        sheet = open_table(path, kind)
        specs = {key: replace(column.spec, role=Role.VALUES) for key, column in features.items()}
        arrays = columns_for_model(sheet, kind, TableInputs(others=specs), masks=False)
        self._reader = TableRows(sheet, KEY_COLUMNS[kind], arrays, labels=False)
        self._rows = pa.Table.from_batches(self._reader.batches(), self._reader.schema)
        faults = self._rows["fault"]
        if faults.null_count < len(faults):
            row = pc.index(pc.is_valid(faults), True).as_py()
            raise self._error(row, faults[row].as_py())

    def features(self) -> Arrays:
        arrays = [array for array in self._reader.arrays if array.name in self._features]
        return {
            self._features[array.name].name: array.from_rows(
                self._reader.numbers(self._rows, array)
            )
            for array in arrays
        }

    def distinct_ids(self) -> Any:
        ids = self._reader.ids(self._rows, "id").combine_chunks()
        is_repeat = pc.index_in(ids, ids).to_numpy() != np.arange(len(ids))
        if is_repeat.any():
            row = int(is_repeat.argmax())
            raise self._error(row, f"the id {ids[row].as_py()!r:.40} is used by an earlier node")
        return ids

    def rows_of(self, column: str, node_type: str, ids: Any) -> NDArray[np.int64]:
        """Return the row, among `ids`, of the node that each cell of `column` names."""
        cells = self._reader.ids(self._rows, column)
        if cells.type != ids.type:
            cells, ids = cells.cast(pa.string()), ids.cast(pa.string())
        rows = pc.index_in(cells, ids)
        if rows.null_count:
            row = pc.index(pc.is_null(rows), True).as_py()
            cause = f"the {column}, {cells[row].as_py()!r:.40}, is not among the {node_type} nodes"
            raise self._error(row, cause)
        return rows.to_numpy().astype(np.int64)

    def _error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self._reader.place(self._rows, row)}: {cause}")


def _table_of_each(folder: Path, kind: str, types: list[str]) -> dict[str, Path]:
    """Return each type's table, from the subfolder `kind`."""
    subfolders = [entry for entry in folder.iterdir() if entry.name.casefold() == kind]
    subfolder = subfolders[0] if subfolders else folder / kind
    if types and not subfolder.is_dir():
        raise InputError(
            f"{folder}: the model's graph is typed, so it needs a folder {kind} "
            f"with a table for each of {', '.join(types)}"
        )
    tables = _tables_in(subfolder) if types else {}
    found = {name: _find(tables, subfolder, name) for name in types}
    unused = [path for paths in tables.values() for path in paths if path not in found.values()]
    warn_of_skipped(unused, "the model has no such type")
    return found


def _tables_in(folder: Path) -> dict[str, list[Path]]:
    """Return a folder's tables, by their names in lower case and without suffixes."""
    tables: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        name = path.name.casefold()
        for suffix in TABLE_SUFFIXES:
            if name.endswith(suffix):
                tables.setdefault(name.removesuffix(suffix), []).append(path)
    return tables


def _find(tables: dict[str, list[Path]], folder: Path, name: str) -> Path:
    paths = tables.get(name.casefold(), [])
    if not paths:
        raise InputError(f"{folder}: found no table {name}.csv, {name}.tsv or {name}.parquet")
    if len(paths) > 1:
        raise InputError(f"{folder}: keep only one of {' and '.join(p.name for p in paths)}")
    return paths[0]


def _least_bytes(path: Path) -> int:
    """Return a low estimate of the memory that a table's cells take."""
    if not path.name.casefold().endswith(".parquet"):
        return path.stat().st_size // 2
    try:
        with open_parquet(path) as file:
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            chunks = (group.column(at) for group in groups for at in range(group.num_columns))
            return _BYTES_PER_CELL * sum(chunk.num_values for chunk in chunks)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
