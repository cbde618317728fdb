"""Reads a Parquet column that holds a list of numbers in each row as one column for each number."""

from typing import Any

import numpy as np
import pyarrow as pa

from .csv_files import pc


def is_number_list(column_type: pa.DataType) -> bool:
    """Return whether each cell of such a column is a flat list of numbers."""
    if not isinstance(column_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return False
    item_type = column_type.value_type
    return pa.types.is_primitive(item_type) or pa.types.is_decimal(item_type)


def usual_length(lists: Any) -> int | None:
    """Return the most common length of the lists that are not empty, if there are any."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    values, counts = np.unique(lengths[lengths > 0], return_counts=True)
    return int(values[counts.argmax()]) if len(values) else None


def spread(lists: Any, width: int) -> list[Any]:
    """Return `width` columns. A row whose list is null, or of another length, is null in all."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    starts = np.cumsum(lengths) - lengths
    positions = (np.arange(width)[:, None] + starts).ravel()  # Column after column.
    is_null = np.tile(lengths != width, width)
    values = pc.list_flatten(lists).take(pa.array(positions, mask=is_null))
    return [values.slice(column * len(lists), len(lists)) for column in range(width)]


def length_faults(name: str, lists: Any, width: int) -> dict[int, str]:
    """Return the fault of each row whose list does not have `width` values. A null has none."""
    lengths = pc.list_value_length(lists).fill_null(width).to_numpy()
    return {
        row: f"{name} has {lengths[row]:,} values, but other rows have {width:,}"
        for row in np.flatnonzero(lengths != width).tolist()
    }
