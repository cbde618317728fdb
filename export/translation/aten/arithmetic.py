"""Element-wise arithmetic, on tensors and on Python's numbers that follow from free sizes."""

import math
import operator
from typing import Any

import onnx_ir as ir
import torch
from onnx_ir import DataType, Value

from ...tracing.torch_private import sym_sqrt_in_graphs
from ..input_checks import zeros_unless
from ..nodes import Operand, cast, constant, dtype_of, is_float, op
from .table import elementwise, promote, result_dtype, translates


def known_number(value: Value) -> Any:
    """Return the number that `value` holds, if it is a scalar constant. Otherwise, None."""
    tensor = ir.convenience.get_const_tensor(value)
    return tensor.numpy().item() if tensor is not None and len(tensor.shape) == 0 else None


def scaled(value: Value, factor: Operand) -> Value:
    is_one = not isinstance(factor, Value) and factor == 1
    return value if is_one else multiply(value, cast(factor, dtype_of(value)))


@elementwise("add.Tensor add.Scalar prims:add", operator.add)
def add(a: Value, b: Value, alpha: Operand = 1) -> Value:
    b = scaled(b, alpha)
    return op.Or(a, b) if a.dtype == DataType.BOOL else op.Add(a, b)


@elementwise("sub.Tensor sub.Scalar prims:sub", operator.sub)
def subtract(a: Value, b: Value, alpha: Operand = 1) -> Value:
    return op.Sub(a, scaled(b, alpha))


@elementwise("mul.Tensor mul.Scalar prims:mul", operator.mul)
def multiply(a: Value, b: Value) -> Value:
    return op.And(a, b) if a.dtype == DataType.BOOL else op.Mul(a, b)


@elementwise("neg prims:neg", operator.neg)
def negate(x: Value) -> Value:
    return op.Neg(x) if dtype_of(x).is_signed() else op.Sub(0, x)


@elementwise("abs prims:abs", operator.abs)
def absolute(x: Value) -> Value:
    return op.Abs(x)


@elementwise("reciprocal prims:reciprocal")
def reciprocal(x: Value) -> Value:
    return op.Reciprocal(x)


@elementwise("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode", operator.truediv)
def divide(a: Value, b: Value, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor":
        return floor_divide(a, b)
    return op.Div(a, b) if rounding_mode is None else truncate(_divide_in_type(a, b))


@elementwise("prims:div")
def _divide_in_type(a: Value, b: Value) -> Value:
    """Divide as C does: integers round towards zero."""
    if is_float(a) or known_number(b) not in (None, 0, -1):
        return op.Div(a, b)
    is_zero = op.Expand(op.Equal(b, 0), op.Shape(a))  # An empty tensor may be divided by 0.
    b = op.Add(b, cast(zeros_unless(is_zero, "an integer is divided by zero"), dtype_of(b)))
    if not dtype_of(a).is_signed():
        return op.Div(a, b)
    # The smallest integer divided by -1 overflows, and the processor would end the process.
    is_minus_one = op.Equal(b, -1)
    return op.Where(is_minus_one, op.Neg(a), op.Div(a, op.Where(is_minus_one, 1, b)))


@elementwise("fmod.Tensor fmod.Scalar prims:fmod")
def fmod(a: Value, b: Value) -> Value:
    """Return the remainder that has the sign of `a`."""
    return op.Mod(a, b, fmod=1) if is_float(a) else op.Sub(a, op.Mul(_divide_in_type(a, b), b))


def _signs_differ(remainder: Value, divisor: Value) -> Value:
    is_nonzero = op.Not(op.Equal(remainder, 0))
    return op.And(is_nonzero, op.Xor(op.Less(remainder, 0), op.Less(divisor, 0)))


@elementwise(
    "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor prims:remainder", operator.mod
)
def remainder(a: Value, b: Value) -> Value:
    """Return the remainder that has the sign of `b`."""
    if not is_float(a) and (known_number(b) or 0) > 0:
        return op.Mod(a, b)
    rest = fmod(a, b)
    return op.Where(_signs_differ(rest, b), op.Add(rest, b), rest)


@elementwise("floor_divide floor_divide.Scalar", operator.floordiv)
def floor_divide(a: Value, b: Value) -> Value:
    """Divide as Python's `//` does. That is not `floor(a / b)`: 1 // 0.1 is 9."""
    if not is_float(a):
        quotient = _divide_in_type(a, b)
        rest = op.Sub(a, op.Mul(quotient, b))
        return op.Sub(quotient, cast(_signs_differ(rest, b), dtype_of(a)))
    rest = fmod(a, b)
    quotient = op.Sub(op.Div(op.Sub(a, rest), b), cast(_signs_differ(rest, b), dtype_of(a)))
    return op.Where(op.Equal(b, 0), op.Div(a, b), op.Round(quotient))


@elementwise("sqrt prims:sqrt", torch.sym_sqrt, sym_sqrt_in_graphs)
def square_root(x: Value) -> Value:
    return op.Sqrt(x)


@elementwise("rsqrt prims:rsqrt")
def reciprocal_square_root(x: Value) -> Value:
    return op.Reciprocal(op.Sqrt(x))


@elementwise("pow.Tensor_Tensor pow.Scalar prims:pow", operator.pow)
def power(base: Value, exponent: Value) -> Value:
    return op.Pow(base, exponent) if is_float(base) else _integer_power(base, exponent)


@elementwise("pow.Tensor_Scalar")
def power_of_number(base: Value, exponent: Value) -> Value:
    """Raise `base` to a power that is one number.

    Small and half powers become products and roots, as in torch. That is faster, too.
    """
    number = known_number(exponent)
    if number in (2, 3):
        square = op.Mul(base, base)
        return square if number == 2 else op.Mul(square, base)
    if number in (0.5, 1):
        return base if number == 1 else op.Sqrt(base)
    if number in (-0.5, -1, -2) and is_float(base):
        return op.Reciprocal(power_of_number(base, constant(-number, dtype_of(base))))
    return power(base, exponent)


def _integer_power(base: Value, exponent: Value) -> Value:
    """Raise integers to a power by repeated squaring.

    onnxruntime's integer Pow goes through doubles, and loses digits.
    """
    base, exponent = cast(base, DataType.INT64), cast(exponent, DataType.INT64)
    # Past 63, every base but -1, 0 and 1 overflows, and for those only the parity matters.
    parity = op.Mod(exponent, 2)
    is_in_range = op.And(op.GreaterOrEqual(exponent, 0), op.Less(exponent, 128))
    remaining = op.Where(is_in_range, exponent, op.Add(parity, 126))
    result, square = constant(1), base
    for _ in range(7):
        result = op.Mul(result, op.Where(op.Equal(op.Mod(remaining, 2), 1), square, 1))
        square, remaining = op.Mul(square, square), op.Div(remaining, 2)
    is_fraction = op.And(op.Less(exponent, 0), op.Not(op.Equal(op.Abs(base), 1)))
    return op.Where(is_fraction, 0, result)


@translates("floor prims:floor", math.floor)
def floor(x: Value) -> Value:
    return op.Floor(x) if is_float(x) else x


@translates("ceil prims:ceil", math.ceil)
def ceil(x: Value) -> Value:
    return op.Ceil(x) if is_float(x) else x


@translates("trunc prims:trunc", math.trunc, torch.sym_int)
def truncate(x: Value) -> Value:
    return op.Where(op.Less(x, 0), op.Ceil(x), op.Floor(x)) if is_float(x) else x


@translates("round round.decimals prims:round", round)
def round_to_even(x: Value, decimals: int = 0) -> Value:
    if not is_float(x):
        return x
    if decimals == 0:
        return op.Round(x)
    scale = 10.0 ** abs(decimals)
    if decimals > 0:
        return op.Div(op.Round(op.Mul(x, scale)), scale)
    return op.Mul(op.Round(op.Div(x, scale)), scale)


@elementwise("frac")
def fraction(x: Value) -> Value:
    return op.Sub(x, truncate(x))


@elementwise("sign sgn prims:sign")
def sign(x: Value) -> Value:
    """Return -1, 0 or 1, from two comparisons.

    onnxruntime's own Sign is wrong for int64 past 2³¹, and gives NaN where torch gives 0.
    """
    if x.dtype == DataType.BOOL:
        return x
    return op.Sub(cast(op.Greater(x, 0), dtype_of(x)), cast(op.Less(x, 0), dtype_of(x)))


@translates("signbit prims:signbit")
def sign_bit(x: Value) -> Value:
    if not is_float(x):
        return op.Less(cast(x, DataType.INT64), 0)
    return op.Or(op.Less(x, 0), op.Less(op.Reciprocal(x), 0))  # 1 / -0.0 is -inf.


@elementwise("copysign.Tensor copysign.Scalar")
def copy_sign(magnitude: Value, signed: Value) -> Value:
    factor = op.Where(sign_bit(signed), constant(-1, dtype_of(magnitude)), 1)
    return op.Mul(op.Abs(magnitude), factor)


@elementwise("maximum prims:maximum", torch.sym_max)
def maximum(a: Value, b: Value) -> Value:
    return op.Or(a, b) if a.dtype == DataType.BOOL else op.Max(a, b)


@elementwise("minimum prims:minimum", torch.sym_min)
def minimum(a: Value, b: Value) -> Value:
    return op.And(a, b) if a.dtype == DataType.BOOL else op.Min(a, b)


def _other_if_nan(x: Value, other: Value) -> Value:
    return op.Where(op.IsNaN(x), other, x) if is_float(x) else x


@elementwise("fmax prims:fmax")
def maximum_ignoring_nan(a: Value, b: Value) -> Value:
    return maximum(_other_if_nan(a, b), _other_if_nan(b, a))


@elementwise("fmin prims:fmin")
def minimum_ignoring_nan(a: Value, b: Value) -> Value:
    return minimum(_other_if_nan(a, b), _other_if_nan(b, a))


@elementwise("clamp clamp.Tensor clamp_min clamp_min.Tensor")
def clamp(x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    """Limit `x` with Max and Min.

    Clip will not do: its missing bound is the largest finite number, and not infinity.
    """
    if low is not None:
        x = maximum(x, low)
    return x if high is None else minimum(x, high)


elementwise("clamp_max clamp_max.Tensor")(minimum)


@elementwise("lerp.Tensor lerp.Scalar")
def interpolate(start: Value, end: Value, weight: Value) -> Value:
    """Interpolate from the nearer end, as torch does, so that a weight of 1 gives `end`."""
    span = op.Sub(end, start)
    from_start = op.Add(start, op.Mul(weight, span))
    from_end = op.Sub(end, op.Mul(span, op.Sub(1, weight)))
    return op.Where(op.Less(op.Abs(weight), 0.5), from_start, from_end)


@elementwise("addcmul")
def add_product(x: Value, a: Value, b: Value, value: Operand = 1) -> Value:
    return op.Add(x, op.Mul(scaled(a, value), b))


@elementwise("addcdiv")
def add_quotient(x: Value, a: Value, b: Value, value: Operand = 1) -> Value:
    return op.Add(x, op.Div(scaled(a, value), b))


@translates("_to_copy prims:convert_element_type", torch.sym_float)
def convert(x: Value, *_: Any) -> Value:
    return promote(x)


@translates("_local_scalar_dense")
def item(x: Value) -> Value:
    return cast(op.Reshape(x, constant([])), result_dtype())
