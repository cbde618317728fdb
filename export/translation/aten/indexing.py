"""Ops that read a tensor at indices. Where they can, they copy whole rows with a plain Gather.

That is faster than GatherND or GatherElements, and it is what the rewrites look for.
"""

from collections.abc import Sequence
from typing import Any

from onnx_ir import DataType, Value

from ..input_checks import checked_category, zeros_unless
from ..nodes import Size, cast, constant, op, rank_of, shape_of, size_of
from .reductions import largest
from .table import translates

_RESHAPES = ("Reshape", "Unsqueeze", "Squeeze", "Identity")


def repeated_vector(index: Value, axis: int) -> Value | None:
    """Return the vector that `index` repeats along every axis but `axis`, if there is one."""
    inner: Any = index
    while (producer := inner.producer()) and producer.op_type in ("Expand", "Tile", "Identity"):
        inner = producer.inputs[0]
        if inner.shape is None:  # It is a step within one torch op, such as `repeat`.
            continue
        if len(inner.shape) != rank_of(index) or inner.shape[axis] != shape_of(index)[axis]:
            break
        index = inner
    if any(size != 1 for at, size in enumerate(shape_of(index)) if at != axis):
        return None
    # The vector from before any reshape is shared by other uses, which fusion looks for.
    origin: Value | None = index
    while origin is not None and len(origin.shape or ()) != 1:
        producer = origin.producer()
        origin = producer.inputs[0] if producer and producer.op_type in _RESHAPES else None
    return op.Reshape(index, [-1]) if origin is None else origin


def indices_by_axis(indices: Sequence[Value | None]) -> dict[int, tuple[Value, int]]:
    """Return the integer index of each indexed axis, and its rank. A mask indexes all its axes."""
    found, axis = {}, 0
    for index in indices:
        if index is not None and index.dtype == DataType.BOOL:
            coordinates = op.NonZero(index)
            for row in range(rank_of(index)):
                found[axis + row] = (op.Gather(coordinates, row), 1)
            axis += rank_of(index)
            continue
        if index is not None:
            found[axis] = (cast(index, DataType.INT64), rank_of(index))
        axis += 1
    return found


@translates("gather")
def gather(x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    rank, index = rank_of(x), cast(index, DataType.INT64)
    if rank == 0 or rank_of(index) == 0:
        return op.Gather(op.Reshape(x, [-1]), index)
    axis = dim % rank
    spans_rows = all(shape_of(index)[at] == shape_of(x)[at] for at in range(rank) if at != axis)
    if spans_rows and (vector := repeated_vector(index, axis)) is not None:
        return op.Gather(x, vector, axis=axis)
    return op.GatherElements(x, index, axis=axis)


@translates("index.Tensor _unsafe_index.Tensor")
def index(x: Value, indices: Sequence[Value | None]) -> Value:
    """Return `x[indices]`.

    Several indexed axes are moved to the front and merged, which makes this a gather of rows.
    """
    indexed = indices_by_axis(indices)
    axes = list(indexed)
    if len(axes) == 1:
        return op.Gather(x, indexed[axes[0]][0], axis=axes[0])
    others = [axis for axis in range(rank_of(x)) if axis not in indexed]
    front = op.Transpose(x, perm=axes + others)
    offset, count = merged_index(x, indexed)
    merged_shape = op.Concat(count, op.Shape(front, start=len(axes)), axis=0)
    rows = op.Gather(op.Reshape(front, merged_shape, allowzero=1), offset)
    before = axes_before_index(axes)
    index_rank = max(rank for _, rank in indexed.values())
    order = [
        *range(index_rank, index_rank + before),
        *range(index_rank),
        *range(index_rank + before, index_rank + len(others)),
    ]
    return op.Transpose(rows, perm=order) if before else rows


def axes_before_index(axes: list[int]) -> int:
    """Return how many axes of the result come before the index's own.

    As in NumPy, the index's axes stay in place only if the indexed `axes` are adjacent. Otherwise
    they go first.
    """
    return axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0


def merged_index(x: Value, indexed: dict[int, tuple[Value, int]]) -> tuple[Value, Value]:
    """Return one index into the indexed axes of `x` merged, and `[their merged length]`."""
    offset, count = constant(0), constant([1])
    for axis, (index, _) in indexed.items():
        size = size_of(x, axis)
        index = op.Where(op.Less(index, 0), op.Add(index, size), index)
        if len(indexed) > 1:  # Past the end of its own axis, it would land in the next row.
            is_outside = op.Or(op.Less(index, 0), op.GreaterOrEqual(index, size))
            index = op.Add(index, zeros_unless(is_outside, "an index is out of range"))
        offset = op.Add(op.Mul(offset, size), index)
        count = op.Mul(count, size)
    return offset, count


@translates("index_select")
def index_select(x: Value, dim: int, index: Value) -> Value:
    if rank_of(x) == 0:
        return x
    vector = index if rank_of(index) == 1 else op.Reshape(index, [1])
    return op.Gather(x, cast(vector, DataType.INT64), axis=dim % rank_of(x))


@translates("masked_select")
def masked_select(x: Value, mask: Value) -> Value:
    x = op.Expand(x, op.Shape(mask))
    chosen = op.NonZero(op.Reshape(op.Expand(mask, op.Shape(x)), [-1]))
    return take(x, op.Gather(chosen, 0))


@translates("take")
def take(x: Value, index: Value) -> Value:
    return op.Gather(op.Reshape(x, [-1]), index)


@translates("embedding")
def embedding(table: Value, index: Value, *_: Any) -> Value:
    index = cast(index, DataType.INT64)
    return op.Gather(table, checked_category(index, size_of(table, 0), "an embedding"))


@translates("one_hot")
def one_hot(index: Value, class_count: Size = -1) -> Value:
    if isinstance(class_count, int) and class_count < 0:
        class_count = op.Add(largest(index), 1)
    checked = checked_category(index, class_count, "a one-hot encoding")
    return op.Equal(op.Unsqueeze(checked, [-1]), op.Range(0, class_count, 1))
