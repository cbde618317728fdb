"""Sorts, and what follows from them: top-k, medians and unique values.

Every sort is a TopK, which is stable: equal values keep their order.
"""

import math
from typing import Any

import numpy as np
from onnx_ir import DataType, Value

from ..nodes import (
    Size,
    cast,
    constant,
    dtype_of,
    is_float,
    op,
    rank_of,
    shape_of,
    size_of,
    vector,
    with_length,
)
from .table import translates


def _top(x: Value, count: Size, axis: int, largest: bool) -> tuple[Value, Value]:
    """Return the first `count` values in sorted order, and their positions."""
    if not is_float(x):
        values, order = op.TopK(
            cast(x, DataType.INT64), vector([count]), axis=axis, largest=largest
        )
        return cast(values, dtype_of(x)), order
    # torch sorts NaN above infinity. To make room for it, infinity sorts as the largest number.
    finite = op.Min(x, float(np.finfo(dtype_of(x).numpy()).max))
    keys = op.Where(op.IsNaN(x), math.inf, finite)
    _, order = op.TopK(keys, vector([count]), axis=axis, largest=largest)
    return op.GatherElements(x, order, axis=axis), order


def _sorted(x: Value, axis: int, descending: bool = False) -> tuple[Value, Value]:
    return _top(x, size_of(x, axis), axis, descending)


@translates("sort sort.stable")
def sort(
    x: Value, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> tuple[Value, Value]:
    return _sorted(x, dim % rank_of(x), descending) if rank_of(x) else (x, constant(0))


@translates("topk")
def top_k(x: Value, k: Size, dim: int = -1, largest: bool = True, *_: Any) -> tuple[Value, Value]:
    return _top(x, k, dim % rank_of(x), largest) if rank_of(x) else (x, constant(0))


@translates("kthvalue")
def kth_value(x: Value, k: Size, dim: int = -1, keepdim: bool = False) -> list[Value]:
    if not rank_of(x):
        return [x, constant(0)]
    axis = dim % rank_of(x)
    return [op.Gather(each, [-1] if keepdim else -1, axis=axis) for each in _top(x, k, axis, False)]


def _median(x: Value, axis: int, keepdim: bool, skips_nan: bool) -> list[Value]:
    """Return the lower of the two middle values, and its position."""
    count = op.Expand(size_of(x, axis), with_length(x, axis, 1))
    middle = op.Div(op.Sub(count, 1), 2)
    if is_float(x):  # NaN is sorted last.
        nans = op.ReduceSum(cast(op.IsNaN(x), DataType.INT64), [axis])
        numbers = op.Sub(count, nans)
        if skips_nan:
            middle = op.Div(op.Sub(numbers, 1), 2)
        else:
            middle = op.Where(op.Greater(nans, 0), numbers, middle)
    chosen = [op.GatherElements(each, middle, axis=axis) for each in _sorted(x, axis)]
    return chosen if keepdim else [op.Squeeze(each, [axis]) for each in chosen]


def _register_median(name: str, skips_nan: bool) -> None:
    @translates(name)
    def of_all(x: Value) -> Value:
        flat = op.Reshape(x, [-1])
        # The median of nothing is NaN, so an empty tensor is given one.
        missing = vector([cast(op.Equal(op.Size(x), 0), DataType.INT64)])
        filler = op.Expand(constant(math.nan, dtype_of(x)), missing)
        return _median(op.Concat(flat, filler, axis=0), 0, False, skips_nan)[0]

    @translates(f"{name}.dim")
    def along(x: Value, dim: int, keepdim: bool = False) -> list[Value]:
        return _median(x, dim % rank_of(x), keepdim, skips_nan) if rank_of(x) else [x, constant(0)]


_register_median("median", skips_nan=False)
_register_median("nanmedian", skips_nan=True)


def _runs(x: Value, axis: int, rank: int) -> tuple[Value, Value, Value]:
    """Find the runs of equal slices. Return their values, each slice's run, and their lengths."""
    count = size_of(x, axis)
    position = op.Range(0, count, 1)
    differs = op.Not(op.Equal(x, op.Gather(x, op.Max(op.Sub(position, 1), 0), axis=axis)))
    if others := [other for other in range(rank) if other != axis]:
        differs = op.Greater(op.ReduceSum(cast(differs, DataType.FLOAT), others, keepdims=0), 0)
    is_start = op.Or(differs, op.Equal(position, 0))
    starts = op.Gather(op.NonZero(is_start), 0)
    run = op.Sub(op.CumSum(cast(is_start, DataType.INT64), constant(0)), 1)
    ends = op.Slice(op.Concat(starts, vector([count]), axis=0), [1], [2**62])
    return op.Gather(x, starts, axis=axis), run, op.Sub(ends, starts)


@translates("unique_consecutive")
def unique_consecutive(
    x: Value, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> tuple[Value, Value, Value]:
    if dim is not None:
        return _runs(x, dim % rank_of(x), rank_of(x))
    values, run, counts = _runs(op.Reshape(x, [-1]), 0, 1)
    return values, op.Reshape(run, op.Shape(x), allowzero=1), counts


def _unique_in_order(x: Value, order: Value, axis: int, rank: int) -> tuple[Value, Value, Value]:
    values, run, counts = _runs(op.Gather(x, order, axis=axis), axis, rank)
    return values, op.ScatterElements(run, order, run), counts


@translates("_unique _unique2")
def unique(x: Value, *_: bool) -> tuple[Value, Value, Value]:
    flat = op.Reshape(x, [-1])
    values, inverse, counts = _unique_in_order(flat, _sorted(flat, 0)[1], 0, 1)
    return values, op.Reshape(inverse, op.Shape(x), allowzero=1), counts


@translates("unique_dim")
def unique_slices(x: Value, dim: int, *_: bool) -> tuple[Value, Value, Value]:
    """Return the unique slices along `dim`, the inverse index, and the counts.

    The slices are sorted by each of their elements in turn, from the last to the first.
    """
    sizes, axis = shape_of(x), dim % rank_of(x)
    others = [other for other in range(len(sizes)) if other != axis]
    if not all(isinstance(sizes[other], int) for other in others):
        raise NotImplementedError("unique needs a fixed length on every axis but `dim`")
    width = math.prod(sizes[other] for other in others)
    keys = op.Reshape(op.Transpose(x, perm=[*others, axis]), [width, -1])
    order = op.Range(0, size_of(x, axis), 1)
    for element in reversed(range(width)):
        order = op.Gather(order, _sorted(op.Gather(op.Gather(keys, element), order), 0)[1])
    return _unique_in_order(x, order, axis, len(sizes))
