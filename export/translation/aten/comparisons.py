"""Comparisons, logic, bit operations, and choosing by a mask."""

import operator
from collections.abc import Callable

import torch
from onnx_ir import DataType, Value

from ..nodes import Operand, cast, constant, dtype_of, is_float, op
from .arithmetic import floor_divide
from .table import common_dtype, elementwise, promote, translates


def _comparable(a: Operand, b: Operand) -> tuple[Value, Value]:
    dtype = common_dtype()
    if dtype == DataType.BOOL:  # ONNX has no order of booleans.
        dtype = DataType.INT32
    return cast(a, dtype), cast(b, dtype)


def _register_comparison(name: str, compare: Callable[[Value, Value], Value]) -> None:
    @translates(f"{name}.Tensor {name}.Scalar prims:{name}", getattr(operator, name))
    def comparison(a: Operand, b: Operand) -> Value:
        return compare(*_comparable(a, b))


_register_comparison("eq", op.Equal)
_register_comparison("ne", lambda a, b: op.Not(op.Equal(a, b)))
_register_comparison("lt", op.Less)
_register_comparison("le", op.LessOrEqual)
_register_comparison("gt", op.Greater)
_register_comparison("ge", op.GreaterOrEqual)

elementwise("logical_and")(op.And)
elementwise("logical_or")(op.Or)
elementwise("logical_xor")(op.Xor)
elementwise("logical_not", torch.sym_not)(op.Not)


def _register_bitwise(name: str, function: Callable[..., object]) -> None:
    aten = f"bitwise_{name.lower()}"

    @elementwise(f"{aten}.Tensor {aten}.Scalar {aten}.Scalar_Tensor prims:{aten}", function)
    def bitwise(a: Value, b: Value) -> Value:
        return getattr(op, name if a.dtype == DataType.BOOL else f"Bitwise{name}")(a, b)


_register_bitwise("And", operator.and_)
_register_bitwise("Or", operator.or_)
_register_bitwise("Xor", operator.xor)


@elementwise("bitwise_not prims:bitwise_not")
def bitwise_not(x: Value) -> Value:
    return op.Not(x) if x.dtype == DataType.BOOL else op.Sub(constant(-1, dtype_of(x)), x)


def _power_of_two(exponent: Value, powers: list[int]) -> Value:
    """Look up `powers[exponent]`, and the last entry for an exponent that is out of range."""
    exponent, last = cast(exponent, DataType.INT64), len(powers) - 1
    is_in_range = op.And(op.GreaterOrEqual(exponent, 0), op.Less(exponent, last))
    return op.Gather(constant(powers), op.Where(is_in_range, exponent, last))


_SHIFTS = "bitwise_{0}_shift.Tensor bitwise_{0}_shift.Tensor_Scalar bitwise_{0}_shift.Scalar_Tensor"


@elementwise(_SHIFTS.format("left") + " __lshift__.Scalar __lshift__.Tensor", operator.lshift)
def shift_left(x: Value, bits: Value) -> Value:
    """Shift left by multiplying, since ONNX shifts only unsigned integers."""
    powers = [*(2**bit for bit in range(63)), -(2**63), 0]
    return op.Mul(cast(x, DataType.INT64), _power_of_two(bits, powers))


@elementwise(_SHIFTS.format("right") + " __rshift__.Scalar __rshift__.Tensor", operator.rshift)
def shift_right(x: Value, bits: Value) -> Value:
    """Shift right by dividing and rounding down. A shift of 63 or more leaves only the sign."""
    x = cast(x, DataType.INT64)
    divisor = _power_of_two(bits, [*(2**bit for bit in range(63)), 1])
    leaves_sign = op.And(op.Equal(divisor, 1), op.Not(op.Equal(bits, 0)))
    only_sign = op.Neg(cast(op.Less(x, 0), DataType.INT64))
    return op.Where(leaves_sign, only_sign, floor_divide(x, divisor))


def _all_false(like: Value) -> Value:
    return op.Expand(constant(False, DataType.BOOL), op.Shape(like))


@translates("isnan")
def is_nan(x: Value) -> Value:
    return op.IsNaN(x) if is_float(x) else _all_false(x)


@translates("isinf")
def is_infinite(x: Value) -> Value:
    if not is_float(x):
        return _all_false(x)
    return op.IsInf(x if x.dtype == DataType.DOUBLE else cast(x, DataType.FLOAT))


@translates("where.self where.Scalar where.ScalarSelf where.ScalarOther prims:where", torch.sym_ite)
def where(condition: Value, a: Operand, b: Operand) -> Value:
    return op.Where(cast(condition, DataType.BOOL), promote(a), promote(b))


@translates("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(x: Value, mask: Value, value: Operand) -> Value:
    return where(mask, value, x)
