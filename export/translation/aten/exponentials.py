"""Exponentials, logarithms and the error function, in forms that keep small results accurate."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from onnx_ir import DataType, Value

from ..nodes import cast, constant, dtype_of, op
from .table import elementwise, promote, translates

elementwise("exp prims:exp")(op.Exp)
elementwise("log prims:log")(op.Log)


@elementwise("exp2 prims:exp2")
def exp2(x: Value) -> Value:
    return op.Pow(constant(2, dtype_of(x)), x)


def _logarithm(x: Value, base: int) -> Value:
    """Return the logarithm to `base`.

    An exact power of the base gives an exact integer, because users' code often rounds it down.
    """
    x = cast(x, DataType.DOUBLE)
    result = op.Div(op.Log(x), math.log(base))
    nearest = op.Round(result)
    return op.Where(op.Equal(op.Pow(constant(base, DataType.DOUBLE), nearest), x), nearest, result)


@elementwise("log2 prims:log2")
def log2(x: Value) -> Value:
    return _logarithm(x, 2)


@elementwise("log10 prims:log10")
def log10(x: Value) -> Value:
    return _logarithm(x, 10)


@elementwise("log1p prims:log1p")
def log1p(x: Value) -> Value:
    """Return log(1 + x) as log(u) * x / (u - 1), where u = 1 + x.

    The second factor undoes the rounding of u.
    """
    u = op.Add(x, 1)
    corrected = op.Mul(op.Log(u), op.Div(x, op.Sub(u, 1)))
    return op.Where(op.Or(op.Equal(u, 1), op.Equal(u, math.inf)), x, corrected)


@elementwise("expm1 prims:expm1")
def expm1(x: Value) -> Value:
    """Return exp(x) - 1. Below 1 it is 2t / (1 - t) with t = tanh(x / 2), so nothing cancels."""
    t = op.Tanh(op.Mul(x, 0.5))
    return op.Where(op.Less(x, 1), op.Div(op.Mul(t, 2), op.Sub(1, t)), op.Sub(op.Exp(x), 1))


def _log_of_sum(a: Value, b: Value, log_of_base: float) -> Value:
    # The difference of two equal infinities would be NaN.
    gap = op.Where(op.Equal(a, b), 0, op.Abs(op.Sub(a, b)))
    return op.Add(op.Max(a, b), op.Div(log1p(op.Exp(op.Mul(gap, -log_of_base))), log_of_base))


@elementwise("logaddexp")
def log_add_exp(a: Value, b: Value) -> Value:
    return _log_of_sum(a, b, 1.0)


@elementwise("logaddexp2")
def log_add_exp2(a: Value, b: Value) -> Value:
    return _log_of_sum(a, b, math.log(2))


@elementwise("xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other")
def x_log_y(x: Value, y: Value) -> Value:
    is_zero = op.And(op.Equal(x, 0), op.Not(op.IsNaN(y)))
    return op.Where(is_zero, 0, op.Mul(x, op.Log(y)))


@translates("logit")
def logit(x: Value, eps: float | None = None) -> Value:
    x = promote(x)
    if eps is not None:
        x = op.Min(op.Max(x, eps), op.Sub(1, promote(eps)))
    return op.Log(op.Div(x, op.Sub(1, x)))


@elementwise("hypot prims:hypot")
def hypot(a: Value, b: Value) -> Value:
    """Return √(a² + b²), scaled by the longer side so that no square overflows or vanishes."""
    a, b = op.Abs(a), op.Abs(b)
    longer = op.Max(a, b)
    ratio = op.Where(op.Equal(longer, 0), 0, op.Div(op.Min(a, b), longer))
    length = op.Mul(longer, op.Sqrt(op.Add(op.Mul(ratio, ratio), 1)))
    return op.Where(op.Or(op.Equal(a, math.inf), op.Equal(b, math.inf)), math.inf, length)


@elementwise("erf prims:erf")
def erf(x: Value) -> Value:
    """Return the error function.

    onnxruntime has no float64 Erf. There it is a Taylor series below 0.5, and 1 - erfc above.
    """
    if x.dtype != DataType.DOUBLE:
        return op.Erf(x)
    terms = [(-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(12)]
    series = op.Mul(op.Mul(x, 2 / math.sqrt(math.pi)), _polynomial(op.Mul(x, x), terms))
    far = op.Mul(op.Sub(1, _erfc_of_positive(op.Abs(x))), op.Sign(x))
    return op.Where(op.Less(op.Abs(x), 0.5), series, far)


@elementwise("erfc prims:erfc")
def erfc(x: Value) -> Value:
    x = cast(x, DataType.DOUBLE)
    tail = _erfc_of_positive(op.Abs(x))
    return op.Where(op.Less(x, 0), op.Sub(2, tail), tail)


def _erfc_of_positive(x: Value) -> Value:
    """Return erfc(x) as exp(-x²) * t * p(2t - 1), with t = 3 / (3 + x) and p a polynomial."""
    t = op.Div(3, op.Add(x, 3))
    smooth = op.Mul(t, _polynomial(op.Sub(op.Mul(t, 2), 1), _erfc_coefficients()))
    return op.Mul(op.Exp(op.Neg(op.Mul(x, x))), smooth)


@cache
def _erfc_coefficients() -> list[float]:
    # Multiples of 1/64 have exact squares. Past 26, erfc is too small for a double.
    x = np.arange(26 * 64) / 64
    t = 3 / (3 + x)
    values = np.array([math.erfc(each) for each in x]) * np.exp(x * x) / t
    fit = np.polynomial.chebyshev.chebfit(2 * t - 1, values, 20)
    return np.polynomial.chebyshev.cheb2poly(fit).tolist()


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate by Horner's rule. The constant term comes first in `coefficients`."""
    result = constant(coefficients[-1], dtype_of(x))
    for coefficient in reversed(coefficients[:-1]):
        result = op.Add(op.Mul(result, x), coefficient)
    return result
