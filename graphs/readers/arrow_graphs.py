"""Reads a graph from each row of an Arrow table or a Parquet file.

A column holds one of the graph's arrays, as nested lists. A nested input is a struct column, or a
column with a dotted name such as `x_dict.user`.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.errors import InputError
from ...base.parquet_files import open_parquet, read_batches
from ...base.paths import display_name
from ..molecules import SMILES
from ..records import Record
from ..schema import Schema
from .keys import select_keys, top_level_keys

_BATCH_BYTES = 2**20
_MAX_BATCH_ROWS = 1024


def read_parquet(
    path: Path, schema: Schema | None, row_groups: Sequence[int] | None = None
) -> Iterator[Record]:
    """Yield the graphs of `row_groups`, or of all. A graph's place is its row, from 1."""
    with open_parquet(path) as file:
        columns = select_keys(file.schema_arrow.names, schema)
        if missing := find_missing_column(file.schema_arrow.names, schema):
            raise InputError(f"it has no {missing} column; give tables as --nodes and --edges")
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        first_rows = list(accumulate((group.num_rows for group in groups), initial=1))
        for number in range(len(groups)) if row_groups is None else row_groups:
            group, row = groups[number], first_rows[number]
            rows_that_fit = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            batch_rows = min(max(rows_that_fit, 1), _MAX_BATCH_ROWS)
            for batch in read_batches(file, batch_rows, [number], list(columns)):
                yield from read_rows(batch, schema, display_name(path), row)
                row += len(batch)


def count_rows(path: Path) -> list[int]:
    """Return the number of rows in each row group."""
    with open_parquet(path) as file:
        return [file.metadata.row_group(number).num_rows for number in range(file.num_row_groups)]


def find_missing_column(names: Sequence[str], schema: Schema | None) -> str | None:
    """Return a column that `names` lack, if it shows that the rows are not whole graphs."""
    present = {key.partition(".")[0] for key in select_keys(names, schema).values()}
    if schema and schema.molecule_features:
        return None if present & {SMILES, "edge_index"} else SMILES
    if schema is None or "edge_index" in schema.inputs:
        return None if "edge_index" in present else "edge_index"
    return None if present & top_level_keys(schema) else next(iter(schema.inputs))


def read_rows(
    table: pa.Table | pa.RecordBatch, schema: Schema | None, source: str, first_row: int
) -> Iterator[Record]:
    """Yield a record for each row, whose place is `source` and the row's number."""
    if len(set(table.column_names)) < table.num_columns:
        raise InputError("two columns have the same name")
    cells: dict[str, list[Any]] = {}
    for name, key in select_keys(table.column_names, schema).items():
        column = table[name]
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        for leaf_key, leaf in _flatten_structs(key, column):
            cells[leaf_key] = _to_cells(leaf)
    if "id" in cells:
        cells["id"] = [_restore_integer(cell) for cell in cells["id"]]
    for number, row in enumerate(zip(*cells.values(), strict=True), first_row):
        yield Record.of(f"{source}:{number}", dict(zip(cells, row, strict=True)))


def _flatten_structs(key: str, column: Any) -> Iterator[tuple[str, Any]]:
    """Yield `column` under `key` or, if it is a struct, each of its fields under a dotted key."""
    if not isinstance(column, pa.StructArray):
        yield key, column
        return
    for field, child in zip(column.type, column.flatten(), strict=True):
        yield from _flatten_structs(f"{key}.{field.name}", child)


def _restore_integer(cell: Any) -> Any:
    """Return an id as an integer if it is one that pandas has turned into a float."""
    is_exact_integer = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return int(cell) if is_exact_integer else cell


def _to_cells(column: Any) -> list[Any]:
    """Return each row's value. Vectors and matrices of numbers become views, not Python lists."""
    views = _to_views(column) if _is_list(column) else None
    if views is not None:
        return views
    if pa.types.is_map(column.type):
        return [None if items is None else dict(items) for items in column.to_pylist()]
    return column.to_pylist()


def _to_views(column: Any) -> list[Any] | None:
    """Return a NumPy view of each row, unless some row is ragged or has a null."""
    inner = column.flatten()
    leaves = inner.flatten() if _is_list(inner) else inner
    is_numeric = pa.types.is_integer(leaves.type) or pa.types.is_floating(leaves.type)
    if not is_numeric or column.null_count or inner.null_count or leaves.null_count:
        return None
    values, offsets = leaves.to_numpy(), _offsets(column)
    if leaves is inner:
        return [values[start:stop] for start, stop in pairwise(offsets.tolist())]

    inner_offsets = _offsets(inner)
    inner_lengths = np.diff(inner_offsets)
    heights = np.diff(offsets)
    widths = np.append(inner_lengths, 0)[offsets[:-1]]  # The length of each matrix's first row.
    if (inner_lengths != widths.repeat(heights)).any():
        return None
    spans = pairwise(inner_offsets[offsets].tolist())
    shapes = zip(heights.tolist(), widths.tolist(), strict=True)
    return [
        values[start:stop].reshape(shape)
        for (start, stop), shape in zip(spans, shapes, strict=True)
    ]


def _is_list(array: Any) -> bool:
    is_list = isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)
    return is_list and not isinstance(array, pa.MapArray)


def _offsets(lists: Any) -> np.ndarray:
    """Return where each list starts among the flattened values, and where the last one ends."""
    if isinstance(lists, pa.FixedSizeListArray):
        return np.arange(len(lists) + 1) * lists.type.list_size
    offsets = lists.offsets.to_numpy()
    return offsets - offsets[0]
