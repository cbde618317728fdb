"""Graphs as the rows of an Arrow table or a Parquet file, with PyG's keys as columns."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...base.errors import InputError
from ...base.paths import display_name
from ..graph import KEYS
from ..records import Record

_BATCH_BYTES = 2**20
_MOST_ROWS = 1024


def read_parquet(path: Path, row_groups: Sequence[int] | None = None) -> Iterator[Record]:
    """A graph's place is its row, from 1."""
    with pq.ParquetFile(path, buffer_size=_BATCH_BYTES, pre_buffer=False) as file:
        columns = [name for name in file.schema_arrow.names if name.lower() in KEYS]
        if "edge_index" not in map(str.lower, columns):
            raise InputError("it has no edge_index column; give tables as --nodes and --edges")
        groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
        for at in range(len(groups)) if row_groups is None else row_groups:
            row = 1 + sum(group.num_rows for group in groups[:at])
            rows = _BATCH_BYTES * groups[at].num_rows // max(groups[at].total_byte_size, 1)
            size = min(max(rows, 1), _MOST_ROWS)
            for batch in file.iter_batches(size, [at], columns, use_threads=False):
                yield from read_rows(batch, display_name(path), row)
                row += len(batch)


def count_rows(path: Path) -> list[int]:
    """The rows in each row group."""
    about = pq.read_metadata(path)
    return [about.row_group(at).num_rows for at in range(about.num_row_groups)]


def read_rows(table: pa.Table | pa.RecordBatch, name: str, first_row: int) -> Iterator[Record]:
    names = [column for column in table.column_names if column.lower() in KEYS]
    keys = [column.lower() for column in names]
    cells = [_cells(table[column]) for column in names]
    for number, row in enumerate(zip(*cells, strict=True), first_row):
        yield Record.of(f"{name}:{number}", dict(zip(keys, row, strict=True)))


def _cells(column: Any) -> list[Any]:
    """Each row's value. Rectangular lists of numbers become views, not Python lists."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if isinstance(column, pa.ExtensionArray) or not _is_list(column):
        return column.to_pylist()
    inner = column.flatten()
    leaves = inner.flatten() if _is_list(inner) else inner
    numeric = pa.types.is_integer(leaves.type) or pa.types.is_floating(leaves.type)
    if not numeric or column.null_count or inner.null_count or leaves.null_count:
        return column.to_pylist()
    values, starts = leaves.to_numpy(), _starts(column)
    if leaves is inner:
        return [values[start:stop] for start, stop in pairwise(starts.tolist())]
    edges = _starts(inner)
    lengths, rows = np.diff(edges), np.diff(starts)
    widths = np.append(lengths, 0)[starts[:-1]]
    if (lengths != widths.repeat(rows)).any():
        return column.to_pylist()
    spans = zip(pairwise(edges[starts].tolist()), rows.tolist(), widths.tolist(), strict=True)
    return [values[start:stop].reshape(height, width) for (start, stop), height, width in spans]


def _is_list(array: Any) -> bool:
    return isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)


def _starts(lists: Any) -> np.ndarray:
    if isinstance(lists, pa.FixedSizeListArray):
        return np.arange(len(lists) + 1) * lists.type.list_size
    offsets = lists.offsets.to_numpy()
    return offsets - offsets[0]
