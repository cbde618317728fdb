"""Ops that change a tensor's shape, cut it or join it. Each also works on a tensor with no rows."""

from collections.abc import Sequence
from typing import Any

from onnx_ir import DataType, Value

from ..nodes import Operand, Size, cast, op, rank_of, shape_of, size_of, vector, with_length
from .table import current_call, promote, traced_result, translates

_TO_THE_END = 2**63 - 1


def _fixed_result_shape() -> list[int] | None:
    """Return the result's shape, with -1 for its free size, if a Reshape can work that out."""
    sizes = [size if isinstance(size, int) else -1 for size in traced_result().shape]
    is_ambiguous = sizes.count(-1) > 1 or (-1 in sizes and 0 in sizes)
    return None if is_ambiguous else sizes


@translates("view reshape _unsafe_view view_copy prims:reshape")
def reshape(x: Value, sizes: Sequence[Size]) -> Value:
    fixed = _fixed_result_shape()
    return op.Reshape(x, vector(sizes if fixed is None else fixed), allowzero=1)


@translates("flatten.using_ints")
def flatten(x: Value, start: int = 0, end: int = -1) -> Value:
    if _fixed_result_shape() is not None:
        return reshape(x, [])
    start, end = start % rank_of(x), end % rank_of(x) + 1
    merged = op.ReduceProd(op.Shape(x, start=start, end=end))
    shape = op.Concat(op.Shape(x, end=start), merged, op.Shape(x, start=end), axis=0)
    return op.Reshape(x, shape, allowzero=1)


@translates("squeeze squeeze.dim squeeze.dims prims:squeeze")
def squeeze(x: Value, dims: Sequence[int] | int | None = None) -> Value:
    """Drop axes of length 1, but only those whose length is fixed, as the traced program does."""
    sizes = shape_of(x)
    if dims is None:
        dims = range(len(sizes))
    elif isinstance(dims, int):
        dims = [dims]
    axes = [dim % len(sizes) for dim in dims if sizes and sizes[dim] == 1]
    return op.Squeeze(x, axes) if axes else x


@translates("cat")
def concatenate(parts: Sequence[Value], dim: int = 0) -> Value:
    """Join `parts` along `dim`. As in torch, an empty vector may stand among any tensors."""
    kept = [part for part in parts if shape_of(part) != [0]] or parts[:1]
    return op.Concat(*map(promote, kept), axis=dim)


@translates("stack")
def stack(parts: Sequence[Value], dim: int = 0) -> Value:
    return op.Concat(*(op.Unsqueeze(promote(part), [dim]) for part in parts), axis=dim)


@translates("slice.Tensor")
def cut(
    x: Value, dim: int = 0, start: Size | None = None, end: Size | None = None, step: Size = 1
) -> Value:
    bounds = (0 if start is None else start, _TO_THE_END if end is None else end, dim, step)
    return op.Slice(x, *(vector([bound]) for bound in bounds))


@translates("split_with_sizes unsafe_split_with_sizes")
def split_with_sizes(x: Value, lengths: Sequence[Size], dim: int = 0) -> list[Value]:
    if len(lengths) == 1:
        return [x]
    parts = op.Split(x, vector(lengths), axis=dim, num_outputs=len(lengths))
    # The recorder needs the number of parts, but ONNX forbids it beside their lengths.
    parts[0].producer().attributes.pop("num_outputs")
    return list(parts)


@translates("split.Tensor unsafe_split.Tensor")
def split(x: Value, length: Size, dim: int = 0) -> list[Value]:
    count = len(current_call.get().meta["val"])
    last = op.Sub(size_of(x, dim % rank_of(x)), op.Mul(cast(length, DataType.INT64), count - 1))
    return split_with_sizes(x, [*[length] * (count - 1), last], dim)


@translates("unbind.int")
def unbind(x: Value, dim: int = 0) -> list[Value]:
    return [op.Gather(x, position, axis=dim) for position in range(shape_of(x)[dim])]


@translates("flip prims:rev")
def flip(x: Value, dims: Sequence[int]) -> Value:
    if not (dims and rank_of(x)):
        return x
    backwards = [-1] * len(dims)
    return op.Slice(x, backwards, [-_TO_THE_END] * len(dims), list(dims), backwards)


@translates("roll")
def roll(x: Value, shifts: Sequence[Size], dims: Sequence[int] = ()) -> Value:
    axes = [dim % rank_of(x) for dim in dims]
    rolled = x if axes else op.Reshape(x, [-1])
    for shift, axis in zip(shifts, axes or [0], strict=True):
        length = size_of(rolled, axis)
        sources = op.Mod(op.Sub(op.Range(0, length, 1), shift), op.Max(length, 1))
        rolled = op.Gather(rolled, sources, axis=axis)
    return rolled if axes else op.Reshape(rolled, op.Shape(x), allowzero=1)


@translates("diagonal diagonal_copy")
def diagonal(x: Value, offset: int = 0, row_dim: int = 0, column_dim: int = 1) -> Value:
    """Return a diagonal as a strided slice.

    torch's translation multiplies by a mask, which spreads NaN and infinity.
    """
    rank = rank_of(x)
    axes = [row_dim % rank, column_dim % rank]
    x = op.Transpose(x, perm=[*(axis for axis in range(rank) if axis not in axes), *axes])
    x = cut(x, -1 if offset > 0 else -2, abs(offset))
    height, width = size_of(x, rank - 2), size_of(x, rank - 1)
    flat_shape = op.Concat(op.Shape(x, end=-2), vector([op.Mul(height, width)]), axis=0)
    step = op.Add(width, 1)
    return cut(op.Reshape(x, flat_shape, allowzero=1), -1, 0, op.Mul(width, step), step)


@translates("repeat_interleave.self_int")
def repeat_each(x: Value, repeats: Size, dim: int | None = None, output_size: Any = None) -> Value:
    x, axis = (op.Reshape(x, [-1]), 0) if dim is None else (x, dim % rank_of(x))
    column = op.Unsqueeze(op.Range(0, size_of(x, axis), 1), [1])
    return op.Gather(x, op.Reshape(op.Expand(column, vector([1, repeats])), [-1]), axis=axis)


@translates("constant_pad_nd")
def pad(x: Value, amounts: Sequence[Size], value: Operand = 0) -> Value:
    """Pad with a constant. `amounts` go from the last axis backwards, and a negative one cuts."""
    rank = rank_of(x)
    for axis, before, after in zip(
        reversed(range(rank)), amounts[::2], amounts[1::2], strict=False
    ):
        end = op.Add(size_of(x, axis), op.Min(cast(after, DataType.INT64), 0))
        parts = [cut(x, axis, op.Max(op.Neg(cast(before, DataType.INT64)), 0), end)]
        if isinstance(before, int) and isinstance(after, int) and min(before, after) >= 0:
            parts = [x]
        for position, amount in ((0, before), (2, after)):
            if isinstance(amount, Value) or amount > 0:
                length = op.Max(cast(amount, DataType.INT64), 0)
                parts.insert(position, op.Expand(promote(value), with_length(x, axis, length)))
        x = op.Concat(*parts, axis=axis)
    return x


@translates("alias clone contiguous detach lift_fresh_copy prims:view_of prims:clone")
def same(x: Value, *_: Any) -> Value:
    return x


@translates("sym_numel")
def element_count(x: Value) -> Value:
    return op.Size(x)


@translates("sym_size.int")
def size(x: Value, dim: int) -> Value:
    return size_of(x, dim % rank_of(x))
