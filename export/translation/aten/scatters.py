"""Ops that write into a tensor at indices.

torch's translations turn `index_add` into a `ScatterND` that races between threads, and a
scattered mean into last-write-wins.
"""

from collections.abc import Sequence
from typing import Any

from onnx_ir import DataType, Value

from ..nodes import Operand, Size, cast, dtype_of, op, positions, rank_of, shape_of, size_of
from .arithmetic import scaled
from .indexing import axes_before_index, indices_by_axis, merged_index, repeated_vector
from .row_reduction import Reduction, fill_of
from .table import promote, translates
from .views import cut


def _reduction(base: Value, kind: str, include_self: bool = True) -> Reduction:
    return Reduction(kind, include_self, dtype_of(base), fill_of(base))


def _along(reduction: Reduction, base: Value, axis: int, index: Value, rows: Value) -> Value:
    rank = rank_of(base)
    if axis == 0:
        return reduction.apply(base, cast(index, DataType.INT64), rows, rank)
    swap = list(range(rank))
    swap[0], swap[axis] = axis, 0
    base, rows = (op.Transpose(value, perm=swap) for value in (base, rows))
    return op.Transpose(reduction.apply(base, cast(index, DataType.INT64), rows, rank), perm=swap)


def _scatter(reduction: Reduction, base: Value, dim: int, index: Value, source: Value) -> Value:
    """Scatter with an index for every element. In a GNN it nearly always repeats along each row."""
    rank = rank_of(base)
    if rank == 0:
        base, index, source = (op.Reshape(value, [1]) for value in (base, index, source))
        return op.Squeeze(reduction.apply(base, index, source, 1))
    axis = dim % rank
    if shape_of(index) != shape_of(source):
        source = op.Slice(source, [0] * rank, op.Shape(index))
    spans_rows = all(shape_of(index)[at] == shape_of(base)[at] for at in range(rank) if at != axis)
    if spans_rows and (vector := repeated_vector(index, axis)) is not None:
        return _along(reduction, base, axis, vector, source)
    offset = op.Constant(value_int=0)
    for at in range(rank):
        position = cast(index, DataType.INT64)
        if at != axis:
            position = op.Range(0, op.Gather(op.Shape(index), at), 1)
            position = op.Unsqueeze(position, [other for other in range(rank) if other != at])
        offset = op.Add(op.Mul(offset, op.Gather(op.Shape(base), at)), position)
    flat, offset, source = (op.Reshape(value, [-1]) for value in (base, offset, source))
    flat = reduction.apply(flat, offset, source, 1)
    return op.Reshape(flat, op.Shape(base), allowzero=1)


@translates("scatter_add")
def scatter_add(base: Value, dim: int, index: Value, src: Value) -> Value:
    return _scatter(_reduction(base, "sum"), base, dim, index, src)


@translates("scatter_reduce.two")
def scatter_reduce(
    base: Value, dim: int, index: Value, src: Value, reduce: str, include_self: bool = True
) -> Value:
    return _scatter(_reduction(base, reduce, include_self), base, dim, index, src)


@translates("scatter.reduce scatter.value_reduce")
def scatter_with_reduce(base: Value, dim: int, index: Value, src: Any, reduce: str) -> Value:
    if not isinstance(src, Value):
        src = op.Expand(op.CastLike(src, base), op.Shape(index))
        src.shape, src.dtype = index.shape, base.dtype
    return scatter_reduce(base, dim, index, src, {"add": "sum", "multiply": "prod"}[reduce])


@translates("index_reduce")
def index_reduce(
    base: Value, dim: int, index: Value, source: Value, reduce: str, include_self: bool = True
) -> Value:
    vector = index if rank_of(index) == 1 else op.Reshape(index, [1])
    return _along(_reduction(base, reduce, include_self), base, dim % rank_of(base), vector, source)


@translates("index_add")
def index_add(base: Value, dim: int, index: Value, source: Value, alpha: float = 1) -> Value:
    rows = scaled(source, alpha)
    rows.shape = source.shape
    return index_reduce(base, dim, index, rows, "sum")


@translates("index_copy")
def index_copy(base: Value, dim: int, index: Value, source: Value) -> Value:
    return index_reduce(base, dim, index, source, "replace")


@translates("scatter.src scatter.value")
def scatter(base: Value, dim: int, index: Value, source: Operand) -> Value:
    if isinstance(source, Value) and rank_of(source):
        source = op.Slice(source, [0] * rank_of(index), op.Shape(index))
    else:
        source = op.Expand(promote(source), op.Shape(index))
    if rank_of(base) == 0:
        return op.Reshape(source, op.Shape(base))
    return op.ScatterElements(base, cast(index, DataType.INT64), source, axis=dim)


@translates("slice_scatter")
def slice_scatter(
    base: Value,
    source: Value,
    dim: int = 0,
    start: Size | None = None,
    end: Size | None = None,
    step: Size = 1,
) -> Value:
    axis = dim % rank_of(base)
    if step == 1:
        before = cut(base, axis, 0, 0 if start is None else start)
        after = cut(base, axis, op.Add(size_of(before, axis), size_of(source, axis)))
        return op.Concat(before, promote(source), after, axis=axis)
    targets = cut(positions(base, axis, rank_of(base)), axis, start, end, step)
    return op.ScatterElements(
        base, op.Expand(targets, op.Shape(source)), promote(source), axis=axis
    )


@translates("select_scatter")
def select_scatter(base: Value, source: Value, dim: int, position: Size) -> Value:
    source = op.Unsqueeze(promote(source), [dim])
    if isinstance(position, int) and position >= 0:  # Joining slices is quicker than a scatter.
        before, after = cut(base, dim, 0, position), cut(base, dim, position + 1)
        return op.Concat(before, source, after, axis=dim)
    targets = op.Expand(cast(position, DataType.INT64), op.Shape(source))
    return op.ScatterElements(base, targets, source, axis=dim)


@translates("masked_scatter")
def masked_scatter(base: Value, mask: Value, source: Value) -> Value:
    base = op.Expand(base, op.Shape(mask))
    mask = op.Expand(mask, op.Shape(base))
    targets = op.Gather(op.NonZero(op.Reshape(mask, [-1])), 0)
    values = op.Gather(op.Reshape(source, [-1]), op.Range(0, op.Size(targets), 1))
    flat = op.ScatterElements(op.Reshape(base, [-1]), targets, values)
    return op.Reshape(flat, op.Shape(base), allowzero=1)


def _has_a_row_each(values: Value, index: Value | None, base: Value) -> bool:
    """Return whether `values` is known to hold a whole row of `base` for each entry of `index`."""
    if index is None or index.dtype == DataType.BOOL or values.shape is None:
        return False
    return list(values.shape) == [*shape_of(index), *shape_of(base)[1:]]


@translates("index_put _unsafe_index_put")
def index_put(
    base: Value, indices: Sequence[Value | None], values: Value, accumulate: bool = False
) -> Value:
    """Return `base` with `values` written at `indices`, or added there.

    The indexed axes are moved to the front and merged, which makes this a scatter of rows.
    """
    values = promote(values)
    rank, mask = rank_of(base), indices[0]
    if len(indices) == 1 and mask and mask.dtype == DataType.BOOL and not shape_of(values):
        trailing_axes = list(range(rank_of(mask), rank))
        chosen = op.Add(base, values) if accumulate else values
        if base.dtype != DataType.BOOL:
            return op.Where(
                op.Unsqueeze(mask, trailing_axes) if trailing_axes else mask, chosen, base
            )

    indexed = indices_by_axis(indices)
    axes, rest = list(indexed), [at for at in range(rank) if at not in indexed]
    offset, count = merged_index(base, indexed)
    if accumulate and axes == [0] and indexed[0][1] == 1 and _has_a_row_each(values, mask, base):
        return _reduction(base, "sum").apply(base, offset, values, rank)  # Fusion sees through it.
    front = op.Transpose(base, perm=axes + rest)
    trailing = op.Shape(front, start=len(axes))

    before = axes_before_index(axes)
    index_rank = max(depth for _, depth in indexed.values())
    parts = (
        op.Slice(trailing, [0], [before]),
        op.Shape(offset),
        op.Slice(trailing, [before], [rank]),
    )
    rows = op.Expand(values, op.Concat(*parts, axis=0))
    if before:
        order = [
            *range(before, before + index_rank),
            *range(before),
            *range(before + index_rank, index_rank + len(rest)),
        ]
        rows = op.Transpose(rows, perm=order)
    offset = op.Reshape(offset, [-1])
    rows = op.Reshape(rows, op.Concat(op.Shape(offset), trailing, axis=0), allowzero=1)
    base = op.Reshape(front, op.Concat(count, trailing, axis=0), allowzero=1)
    result = _reduction(base, "sum" if accumulate else "replace").apply(
        base, offset, rows, 1 + len(rest)
    )
    result = op.Reshape(result, op.Shape(front), allowzero=1)
    return op.Transpose(result, perm=[(axes + rest).index(at) for at in range(rank)])
