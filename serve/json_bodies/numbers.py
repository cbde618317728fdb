"""Turns a large JSON array into a NumPy array, without ever holding it as Python lists."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from .parsing import LargeArray, Piece


def to_numpy(name: str, array: LargeArray) -> NDArray:
    """Return a rectangular array of numbers, with NaN for null. An error calls it `name`."""
    parts: list[NDArray] = []
    first_row = 0
    for piece in array.pieces():
        part = _convert(name, piece, first_row)
        if parts and part.shape[1:] != parts[0].shape[1:]:
            raise _uneven(name, first_row, part.shape[1:], 0, parts[0].shape[1:])
        parts.append(part)
        first_row += len(part)
    return np.concatenate(parts) if parts else np.empty(0)


def _convert(name: str, piece: Piece, first_row: int) -> NDArray:
    if isinstance(piece.items[0], LargeArray):
        return to_numpy(f"{name}[{first_row}]", piece.items[0])[None]
    # Given one long string, NumPy would make every entry as long.
    if not piece.has_strings:
        with suppress(ValueError, TypeError):
            part = np.array(piece.items)
            return part if part.dtype != object else np.array(piece.items, np.float64)
    _shape_of_items(name, piece.items, first_row)  # This finds the cause, and raises it.
    raise InputError(f"{name} is not a rectangular array of numbers")


def _shape_of_items(name: str, items: list[Any], first_row: int = 0) -> tuple[int, ...]:
    """Return the shape that all the items have, or raise what is wrong with the first bad one."""
    shape: tuple[int, ...] = ()
    for row, item in enumerate(items, first_row):
        if isinstance(item, list):
            item_shape = (len(item), *_shape_of_items(f"{name}[{row}]", item))
        elif isinstance(item, int | float | None):
            item_shape = ()
        else:
            raise InputError(f"{name}[{row}] is {item!r:.40}, which is not a number")
        if row > first_row and item_shape != shape:
            raise _uneven(name, row, item_shape, first_row, shape)
        shape = item_shape
    return shape


def _uneven(
    name: str, row: int, shape: tuple[int, ...], other_row: int, other_shape: tuple[int, ...]
) -> InputError:
    size, other_size = (" x ".join(map(str, sizes)) or "1" for sizes in (shape, other_shape))
    return InputError(f"{name}[{row}] has {size} values, but {name}[{other_row}] has {other_size}")
