"""Ops that make a tensor: fills and ranges."""

from collections.abc import Sequence
from typing import Any

from onnx_ir import DataType, Value

from ..nodes import Operand, Size, cast, op, vector
from .table import promote, result_dtype, translates


@translates("full")
def full(sizes: Sequence[Size], value: Operand) -> Value:
    return op.Expand(promote(value), vector(sizes))


@translates("full_like fill.Scalar fill.Tensor")
def full_like(like: Value, value: Operand) -> Value:
    return op.Expand(promote(value), op.Shape(like))


@translates("new_full")
def new_full(_: Value, sizes: Sequence[Size], value: Operand) -> Value:
    return full(sizes, value)


def _register_fill(value: int, plain: str, like: str, new: str) -> None:
    translates(plain)(lambda sizes, *_: full(sizes, value))
    translates(like)(lambda other: full_like(other, value))
    translates(new)(lambda _, sizes, *strides: full(sizes, value))


_register_fill(1, "ones", "ones_like", "new_ones")
_register_fill(
    0,
    "zeros empty.memory_format empty_strided empty_permuted",
    "zeros_like empty_like",
    "new_zeros new_empty new_empty_strided",
)


@translates("scalar_tensor")
def scalar_tensor(value: Operand) -> Value:
    return promote(value)


@translates("copy")
def copy(destination: Value, source: Value, *_: Any) -> Value:
    return op.Expand(promote(source), op.Shape(destination))


@translates("arange")
def arange_from_zero(end: Operand) -> Value:
    return arange(0, end)


@translates("arange.start arange.start_step")
def arange(start: Operand, end: Operand, step: Operand = 1) -> Value:
    """Return a range, whose floats are computed as start + i * step.

    ONNX's float Range adds the step again and again, and so it drifts.
    """
    bounds = (start, end, step)
    are_integers = all(
        each.dtype == DataType.INT64 if isinstance(each, Value) else isinstance(each, int)
        for each in bounds
    )
    if are_integers or result_dtype() == DataType.INT64:
        return op.Range(*(cast(each, DataType.INT64) for each in bounds))
    start, end, step = (cast(each, DataType.DOUBLE) for each in bounds)
    count = cast(op.Ceil(op.Div(op.Sub(end, start), step)), DataType.INT64)
    return op.Add(start, op.Mul(cast(op.Range(0, count, 1), DataType.DOUBLE), step))


@translates("linspace")
def linspace(start: Operand, end: Operand, count: Size) -> Value:
    """Return evenly spaced values. Each half counts from its own end, so both ends are exact."""
    start, end = (cast(promote(each), DataType.DOUBLE) for each in (start, end))
    position = cast(op.Range(0, cast(count, DataType.INT64), 1), DataType.DOUBLE)
    last = op.Max(op.Sub(cast(count, DataType.DOUBLE), 1), 1)
    step = op.Div(op.Sub(end, start), last)
    from_start = op.Add(start, op.Mul(position, step))
    from_end = op.Sub(end, op.Mul(op.Sub(last, position), step))
    return op.Where(op.Less(op.Mul(position, 2), last), from_start, from_end)
