"""Translates torch's scatters and gathers, in place of the stock translations.

Those turn `index_add` into a `ScatterND` that races, and a scattered mean into last-write-wins.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from onnx_ir import DataType, Value
from onnxscript.function_libs.torch_lib.ops import core as stock

from ..nodes import op
from .row_reduction import Reduction, fill_of

_RESHAPES = ("Reshape", "Unsqueeze", "Squeeze", "Identity")


def _shape(value: Value) -> list[Any]:
    assert value.shape is not None, "torch gives every argument a shape"
    return list(value.shape)


def _reduction(base: Value, kind: str, include_self: bool = True) -> Reduction:
    assert base.dtype is not None
    return Reduction(kind, include_self, base.dtype, fill_of(base))


def _int64(index: Value) -> Value:
    return index if index.dtype == DataType.INT64 else op.Cast(index, to=DataType.INT64)


def _vector_under(index: Value, axis: int) -> Value | None:
    """The vector that `index` only repeats along every axis but `axis`, if there is one."""
    while (producer := index.producer()) and producer.op_type in ("Expand", "Identity"):
        inner = producer.inputs[0]
        if inner is None or inner.shape is None or len(inner.shape) != len(_shape(index)):
            break
        if inner.shape[axis] != _shape(index)[axis]:
            break
        index = inner
    if any(size != 1 for at, size in enumerate(_shape(index)) if at != axis):
        return None
    # The vector from before any reshape is shared by other uses, which fusion looks for.
    origin: Value | None = index
    while origin is not None and len(origin.shape or ()) != 1:
        producer = origin.producer()
        origin = producer.inputs[0] if producer and producer.op_type in _RESHAPES else None
    return op.Reshape(index, [-1]) if origin is None else origin


def _along(reduction: Reduction, base: Value, axis: int, index: Value, rows: Value) -> Value:
    rank = len(_shape(base))
    if axis == 0:
        return reduction.apply(base, _int64(index), rows, rank)
    swap = list(range(rank))
    swap[0], swap[axis] = axis, 0
    base, rows = (op.Transpose(value, perm=swap) for value in (base, rows))
    return op.Transpose(reduction.apply(base, _int64(index), rows, rank), perm=swap)


def _scatter(reduction: Reduction, base: Value, dim: int, index: Value, source: Value) -> Value:
    """An index for every element, which in a GNN nearly always repeats one for every row."""
    rank = len(_shape(base))
    if rank == 0:
        base, index, source = (op.Reshape(value, [1]) for value in (base, index, source))
        return op.Squeeze(reduction.apply(base, index, source, 1))
    axis = dim % rank
    if _shape(index) != _shape(source):
        source = op.Slice(source, [0] * rank, op.Shape(index))
    whole = all(_shape(index)[at] == _shape(base)[at] for at in range(rank) if at != axis)
    if whole and (vector := _vector_under(index, axis)) is not None:
        return _along(reduction, base, axis, vector, source)
    place = op.Constant(value_int=0)
    for at in range(rank):
        position = _int64(index)
        if at != axis:
            position = op.Range(0, op.Gather(op.Shape(index), at), 1)
            position = op.Unsqueeze(position, [other for other in range(rank) if other != at])
        place = op.Add(op.Mul(place, op.Gather(op.Shape(base), at)), position)
    flat, place, source = (op.Reshape(value, [-1]) for value in (base, place, source))
    flat = reduction.apply(flat, place, source, 1)
    return op.Reshape(flat, op.Shape(base), allowzero=1)


def scatter_add(self: Value, dim: int, index: Value, src: Value) -> Value:
    return _scatter(_reduction(self, "sum"), self, dim, index, src)


def scatter_reduce(
    self: Value, dim: int, index: Value, src: Value, reduce: str, include_self: bool = True
) -> Value:
    return _scatter(_reduction(self, reduce, include_self), self, dim, index, src)


def scatter_with_reduce(self: Value, dim: int, index: Value, src: Any, reduce: str) -> Value:
    if not isinstance(src, Value):
        src = op.Expand(op.CastLike(src, self), op.Shape(index))
        src.shape, src.dtype = index.shape, self.dtype
    return scatter_reduce(self, dim, index, src, {"add": "sum", "multiply": "prod"}[reduce])


def index_reduce(
    self: Value, dim: int, index: Value, source: Value, reduce: str, include_self: bool = True
) -> Value:
    vector = index if len(_shape(index)) == 1 else op.Reshape(index, [1])
    return _along(
        _reduction(self, reduce, include_self), self, dim % len(_shape(self)), vector, source
    )


def index_add(self: Value, dim: int, index: Value, source: Value, alpha: float = 1) -> Value:
    scaled = source if alpha == 1 else op.Mul(source, op.CastLike(alpha, source))
    return index_reduce(self, dim, index, scaled, "sum")


def _by_axis(indices: Sequence[Value | None]) -> dict[int, tuple[Value, int]]:
    """Each indexed axis's integer index, with its rank. A mask gives one for each of its axes."""
    found, axis = {}, 0
    for index in indices:
        if index is not None and index.dtype == DataType.BOOL:
            places = op.NonZero(index)
            for row in range(len(_shape(index))):
                found[axis + row] = (op.Gather(places, row), 1)
            axis += len(_shape(index))
            continue
        if index is not None:
            found[axis] = (_int64(index), len(_shape(index)))
        axis += 1
    return found


def index_put(
    self: Value, indices: Sequence[Value | None], values: Value, accumulate: bool = False
) -> Value:
    """The indexed axes are brought to the front and made one, so that it is a scatter of rows."""
    rank, mask = len(_shape(self)), indices[0]
    if len(indices) == 1 and mask and mask.dtype == DataType.BOOL and not _shape(values):
        spare = list(range(len(_shape(mask)), rank))
        chosen = op.Add(self, values) if accumulate else values
        if self.dtype != DataType.BOOL:
            return op.Where(op.Unsqueeze(mask, spare) if spare else mask, chosen, self)

    indexed = _by_axis(indices)
    axes, rest = list(indexed), [at for at in range(rank) if at not in indexed]
    place, count = op.Constant(value_int=0), op.Constant(value_ints=[1])
    for axis, (index, _) in indexed.items():
        size = op.Gather(op.Shape(self), axis)
        place = op.Add(op.Mul(place, size), op.Where(op.Less(index, 0), op.Add(index, size), index))
        count = op.Mul(count, size)
    front = op.Transpose(self, perm=axes + rest)
    trailing = op.Shape(front, start=len(axes))

    # As in NumPy, the index's own axes stay in place only if the indexed axes are adjacent.
    before = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
    own = max(depth for _, depth in indexed.values())
    parts = (
        op.Slice(trailing, [0], [before]),
        op.Shape(place),
        op.Slice(trailing, [before], [rank]),
    )
    rows = op.Expand(values, op.Concat(*parts, axis=0))
    if before:
        order = [
            *range(before, before + own),
            *range(before),
            *range(before + own, own + len(rest)),
        ]
        rows = op.Transpose(rows, perm=order)
    place = op.Reshape(place, [-1])
    rows = op.Reshape(rows, op.Concat(op.Shape(place), trailing, axis=0), allowzero=1)
    base = op.Reshape(front, op.Concat(count, trailing, axis=0), allowzero=1)
    result = _reduction(self, "sum" if accumulate else "replace").apply(
        base, place, rows, 1 + len(rest)
    )
    result = op.Reshape(result, op.Shape(front), allowzero=1)
    return op.Transpose(result, perm=[(axes + rest).index(at) for at in range(rank)])


def gather(self: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    """With an index that repeats across each row, whole rows can be copied."""
    rank = len(_shape(self))
    if rank and len(_shape(index)) == rank:
        axis = dim % rank
        whole = all(_shape(index)[at] == _shape(self)[at] for at in range(rank) if at != axis)
        if whole and (vector := _vector_under(index, axis)) is not None:
            return op.Gather(self, vector, axis=axis)
    return stock.aten_gather(self, dim, index)  # pyright: ignore


def index(self: Value, indices: Sequence[Value | None]) -> Value:
    """`x[i]` and `x[:, mask]` are a plain Gather, which is faster than GatherND, and fuses."""
    if sum(1 if i.dtype != DataType.BOOL else len(_shape(i)) for i in indices if i) != 1:
        return stock.aten_index(self, indices)  # pyright: ignore
    ((axis, (vector, _)),) = _by_axis(indices).items()
    return op.Gather(self, vector, axis=axis)


def index_select(self: Value, dim: int, index: Value) -> Value:
    if not _shape(self) or len(_shape(index)) != 1:
        return stock.aten_index_select(self, dim, index)  # pyright: ignore
    return op.Gather(self, _int64(index), axis=dim % len(_shape(self)))


def embedding(
    weight: Value,
    indices: Value,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Value:
    """Gather would wrap a negative category around, where torch raises. This makes it an error."""
    indices = _int64(indices)
    return op.Gather(weight, op.Where(op.Less(indices, 0), op.Gather(op.Shape(weight), 0), indices))


def largest(self: Value) -> Value:
    """With no indices the largest is -1, so that `index.max() + 1` counts no segments."""
    result = stock.aten_max(self)  # pyright: ignore
    return (
        op.Where(op.Equal(op.Size(self), 0), -1, result) if self.dtype == DataType.INT64 else result
    )


def stable_sort(
    self: Value, stable: bool | None = None, dim: int = -1, descending: bool = False
) -> Any:
    """The stock sort is a TopK, which is stable already."""
    return stock.aten_sort(self, dim, descending)  # pyright: ignore


def translation_table() -> dict[Callable[..., Any], Callable[..., Any]]:
    aten = torch.ops.aten
    return {
        aten.scatter_add.default: scatter_add,
        aten.scatter_reduce.two: scatter_reduce,
        aten.scatter.reduce: scatter_with_reduce,
        aten.scatter.value_reduce: scatter_with_reduce,
        aten.index_add.default: index_add,
        aten.index_reduce.default: index_reduce,
        aten.index_put.default: index_put,
        aten._unsafe_index_put.default: index_put,
        aten.embedding.default: embedding,
        aten.max.default: largest,
        aten.sort.stable: stable_sort,
        aten.gather.default: gather,
        aten.index.Tensor: index,
        aten.index_select.default: index_select,
    }
