"""Cumulative ops, and products along an axis."""

from collections.abc import Callable, Iterator, Sequence

from onnx_ir import DataType, Value

from ..nodes import cast, constant, is_float, op, positions, prepend, rank_of, shape_of, size_of
from .exponentials import log_add_exp
from .table import promote, translates


def doubling_steps(length: object) -> list[int]:
    """Return 1, 2, 4... up to `length`. A free length is below 2³¹, which is a run's limit."""
    return [2**bit for bit in range(length.bit_length() if isinstance(length, int) else 31)]


def _earlier_positions(
    x: Value, axis: int, rank: int, length: object
) -> Iterator[tuple[Value, Value]]:
    """Yield, for each doubling step, the positions that far back and a mask of where they exist."""
    own = op.Range(0, size_of(x, axis), 1)
    along_axis = positions(x, axis, rank)
    for step in doubling_steps(length):
        yield op.Max(op.Sub(own, step), 0), op.GreaterOrEqual(along_axis, step)


def _scan(
    combine: Callable[[Value, Value], Value], x: Value, axis: int, sizes: Sequence[object]
) -> Value:
    """Combine each element with all before it, in a number of passes that is log(length)."""
    for earlier, exists in _earlier_positions(x, axis, len(sizes), sizes[axis]):
        x = op.Where(exists, combine(op.Gather(x, earlier, axis=axis), x), x)
    return x


def _widened(x: Value) -> Value:
    """Return `x` in the type in which torch accumulates it."""
    x = promote(x)
    return cast(x, DataType.DOUBLE if is_float(x) else DataType.INT64)


@translates("cumsum")
def cumulative_sum(x: Value, dim: int) -> Value:
    return op.CumSum(_widened(x), constant(dim)) if rank_of(x) else x


@translates("cumprod")
def cumulative_product(x: Value, dim: int) -> Value:
    return _scan(op.Mul, _widened(x), dim % rank_of(x), shape_of(x)) if rank_of(x) else x


@translates("logcumsumexp _logcumsumexp")
def log_cumulative_sum_exp(x: Value, dim: int) -> Value:
    return _scan(log_add_exp, _widened(x), dim % rank_of(x), shape_of(x)) if rank_of(x) else x


@translates("prod prod.dim_int")
def product(x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    """Return the product along an axis.

    Integers are scanned, because onnxruntime's integer ReduceProd goes through doubles.
    """
    sizes, x = shape_of(x), promote(x)
    if dim is None or not sizes:
        x, sizes = op.Reshape(x, [-1]), [None]  # One axis, of a length that is not known.
        dim, keepdim = 0, False
    axis = dim % len(sizes)
    if is_float(x):
        return op.ReduceProd(x, [axis], keepdims=int(keepdim))
    products = _scan(op.Mul, prepend(cast(x, DataType.INT64), axis, 1), axis, sizes)
    return op.Gather(products, [-1] if keepdim else -1, axis=axis)


def _running_extreme(
    beats: Callable[[Value, Value], Value], x: Value, dim: int
) -> tuple[Value, Value]:
    """Return the extreme so far and its position. The later of equals wins, and NaN beats all."""
    sizes = shape_of(x)
    if not sizes:
        return x, constant(0)
    axis = dim % len(sizes)
    x = x if is_float(x) else cast(x, DataType.INT64)
    position = op.Expand(positions(x, axis, len(sizes)), op.Shape(x))
    # Near the start, an element meets the first one again, which changes nothing.
    for earlier, _ in _earlier_positions(x, axis, len(sizes), sizes[axis]):
        rival = op.Gather(x, earlier, axis=axis)
        stays = op.Or(beats(x, rival), op.IsNaN(x)) if is_float(x) else beats(x, rival)
        x = op.Where(stays, x, rival)
        position = op.Where(stays, position, op.Gather(position, earlier, axis=axis))
    return x, position


@translates("cummax")
def cumulative_max(x: Value, dim: int) -> tuple[Value, Value]:
    return _running_extreme(op.GreaterOrEqual, x, dim)


@translates("cummin")
def cumulative_min(x: Value, dim: int) -> tuple[Value, Value]:
    return _running_extreme(op.LessOrEqual, x, dim)
