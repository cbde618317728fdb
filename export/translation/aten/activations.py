"""Activation functions.

In float32 they are ONNX's own ops, which the rewrites look for. Those take their parameters as
float32 attributes, so in float64 they are written out.
"""

import math

from onnx_ir import DataType, Value

from ..nodes import is_float, op, rank_of
from .arithmetic import clamp, scaled
from .exponentials import erf, expm1, log1p
from .table import elementwise, promote, translates

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805


@elementwise("relu")
def relu(x: Value) -> Value:
    return op.Relu(x) if is_float(x) else op.Max(x, 0)


@translates("leaky_relu")
def leaky_relu(x: Value, slope: float = 0.01) -> Value:
    if x.dtype == DataType.DOUBLE:
        return op.Where(op.Greater(x, 0), x, op.Mul(x, slope))
    return op.LeakyRelu(x, alpha=slope)


@translates("prelu")
def prelu(x: Value, slopes: Value) -> Value:
    """Return PReLU, with one slope for all elements, or one for each channel along axis 1."""
    shape = [-1, *[1] * (rank_of(x) - 2)] if rank_of(x) else []
    return op.PRelu(x, op.Reshape(slopes, shape))


elementwise("_prelu_kernel")(op.PRelu)
elementwise("sigmoid")(op.Sigmoid)


@elementwise("silu")
def silu(x: Value) -> Value:
    return op.Mul(x, op.Sigmoid(x))


@elementwise("silu_backward")
def silu_backward(gradient: Value, x: Value) -> Value:
    gate = op.Sigmoid(x)
    return op.Mul(op.Mul(gradient, gate), op.Add(op.Mul(x, op.Sub(1, gate)), 1))


@translates("elu")
def elu(x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    if x.dtype != DataType.DOUBLE and input_scale == 1:
        return scaled(op.Elu(x, alpha=alpha), scale)
    tail = scaled(expm1(scaled(x, input_scale)), alpha)
    return scaled(op.Where(op.Greater(x, 0), x, tail), scale)


@translates("selu")
def selu(x: Value) -> Value:
    return elu(x, _SELU_ALPHA, _SELU_SCALE)


@translates("celu")
def celu(x: Value, alpha: float = 1) -> Value:
    return elu(x, alpha, input_scale=1 / alpha)


def _log_of_one_plus_exp(x: Value) -> Value:
    if x.dtype != DataType.DOUBLE:
        return op.Softplus(x)
    return op.Add(op.Relu(x), log1p(op.Exp(op.Neg(op.Abs(x)))))


@translates("softplus")
def softplus(x: Value, beta: float = 1, threshold: float = 20) -> Value:
    sharpened = scaled(x, beta)
    smooth = _log_of_one_plus_exp(sharpened)
    return op.Where(
        op.Greater(sharpened, threshold), x, smooth if beta == 1 else op.Div(smooth, beta)
    )


@translates("log_sigmoid")
def log_sigmoid(x: Value) -> Value:
    """Return -softplus(-x), which stays finite where the sigmoid itself is 0."""
    return op.Neg(softplus(op.Neg(x), threshold=40 if x.dtype == DataType.DOUBLE else 20))


@translates("mish")
def mish(x: Value) -> Value:
    return op.Mul(x, op.Tanh(_log_of_one_plus_exp(x)))


@elementwise("mish_backward")
def mish_backward(gradient: Value, x: Value) -> Value:
    gate = op.Tanh(_log_of_one_plus_exp(x))
    slope_of_gate = op.Mul(op.Sigmoid(x), op.Sub(1, op.Mul(gate, gate)))
    return op.Mul(gradient, op.Add(gate, op.Mul(x, slope_of_gate)))


@translates("gelu")
def gelu(x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        cubic = op.Add(x, op.Mul(op.Mul(op.Mul(x, x), x), 0.044715))
        step = op.Tanh(op.Mul(cubic, math.sqrt(2 / math.pi)))
    else:
        step = erf(op.Div(x, math.sqrt(2)))
    return op.Mul(x, op.Mul(0.5, op.Add(step, 1)))


@translates("hardtanh")
def hardtanh(x: Value, low: float = -1, high: float = 1) -> Value:
    return clamp(x, promote(low), promote(high))


@translates("hardsigmoid")
def hardsigmoid(x: Value) -> Value:
    return op.Div(hardtanh(op.Add(x, 3), 0, 6), 6)


@translates("hardswish")
def hardswish(x: Value) -> Value:
    return op.Mul(x, hardsigmoid(x))


@translates("softmax.int _softmax")
def softmax(x: Value, dim: int, *_: object) -> Value:
    x = promote(x)
    return op.Softmax(x, axis=dim) if rank_of(x) else op.Exp(op.Sub(x, x))


@translates("log_softmax.int _log_softmax")
def log_softmax(x: Value, dim: int, *_: object) -> Value:
    x = promote(x)
    if rank_of(x) == 0:
        return op.Sub(x, x)
    if x.dtype != DataType.DOUBLE:
        return op.LogSoftmax(x, axis=dim)
    # onnxruntime's float64 kernel hides a NaN.
    shifted = op.Sub(x, op.ReduceMax(x, [dim]))
    return op.Sub(shifted, op.Log(op.ReduceSum(op.Exp(shifted), [dim])))
