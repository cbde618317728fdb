"""Circular and hyperbolic functions.

In float64, onnxruntime has only Sin, Cos and Tanh, so the others are composed from those.
"""

import math
from collections.abc import Callable

from onnx_ir import DataType, Value

from ..nodes import cast, op
from .arithmetic import copy_sign, sign_bit
from .exponentials import expm1, hypot, log1p
from .table import elementwise

Function = Callable[[Value], Value]

elementwise("sin prims:sin")(op.Sin)
elementwise("cos prims:cos")(op.Cos)
elementwise("tanh prims:tanh")(op.Tanh)


def _in_doubles(name: str) -> Callable[[Function], Function]:
    """Register the float64 form of a function that is one ONNX op in the other types."""

    def register(composed: Function) -> Function:
        @elementwise(f"{name} prims:{name}")
        def function(x: Value) -> Value:
            return composed(x) if x.dtype == DataType.DOUBLE else getattr(op, name.title())(x)

        return function

    return register


@_in_doubles("tan")
def tan(x: Value) -> Value:
    return op.Div(op.Sin(x), op.Cos(x))


@_in_doubles("atan")
def atan(x: Value) -> Value:
    """Return the float32 angle, plus the small remaining angle, which equals its own tangent."""
    x = op.Min(op.Max(x, -1e300), 1e300)
    rough = cast(op.Atan(cast(x, DataType.FLOAT)), DataType.DOUBLE)
    sine, cosine = op.Sin(rough), op.Cos(rough)
    return op.Add(rough, op.Div(op.Sub(op.Mul(x, cosine), sine), op.Add(cosine, op.Mul(x, sine))))


@_in_doubles("asin")
def asin(x: Value) -> Value:
    return atan(op.Div(x, op.Sqrt(op.Mul(op.Sub(1, x), op.Add(1, x)))))


@_in_doubles("acos")
def acos(x: Value) -> Value:
    return op.Mul(atan(op.Sqrt(op.Div(op.Sub(1, x), op.Add(1, x)))), 2)


@_in_doubles("sinh")
def sinh(x: Value) -> Value:
    return op.Mul(op.Sub(expm1(x), expm1(op.Neg(x))), 0.5)


@_in_doubles("cosh")
def cosh(x: Value) -> Value:
    return op.Mul(op.Add(op.Exp(x), op.Exp(op.Neg(x))), 0.5)


def _log_of_twice_if_large(x: Value, otherwise: Value) -> Value:
    return op.Where(op.Greater(x, 1e8), op.Add(op.Log(x), math.log(2)), otherwise)


@_in_doubles("asinh")
def asinh(x: Value) -> Value:
    size = op.Abs(x)
    root = hypot(size, cast(1, DataType.DOUBLE))
    small = log1p(op.Add(size, op.Div(op.Mul(size, size), op.Add(root, 1))))
    return copy_sign(_log_of_twice_if_large(size, small), x)


@_in_doubles("acosh")
def acosh(x: Value) -> Value:
    excess = op.Sub(x, 1)
    root = op.Mul(op.Sqrt(excess), op.Sqrt(op.Add(x, 1)))
    return _log_of_twice_if_large(x, log1p(op.Add(excess, root)))


@_in_doubles("atanh")
def atanh(x: Value) -> Value:
    return op.Mul(op.Sub(log1p(x), log1p(op.Neg(x))), 0.5)


@elementwise("atan2 prims:atan2")
def atan2(y: Value, x: Value) -> Value:
    """Return the angle of the point (x, y).

    The sign of a zero chooses the side: atan2(0, -1) is pi, and atan2(-0.0, -1) is -pi.
    """
    height, width = op.Abs(y), op.Abs(x)
    # 0 / 0 and inf / inf would be NaN. Their slopes count as 0 and 1.
    slope = op.Where(op.Equal(height, width), op.Sign(height), op.Div(height, width))
    angle = atan(slope)
    return copy_sign(op.Where(sign_bit(x), op.Sub(math.pi, angle), angle), y)


@elementwise("sinc")
def sinc(x: Value) -> Value:
    angle = op.Mul(x, math.pi)
    return op.Where(op.Equal(x, 0), 1, op.Div(op.Sin(angle), angle))


@elementwise("deg2rad")
def to_radians(x: Value) -> Value:
    return op.Mul(x, math.pi / 180)


@elementwise("rad2deg")
def to_degrees(x: Value) -> Value:
    return op.Mul(x, 180 / math.pi)
