"""Bodies of the ops that take each row by itself, and the activations that other bodies use."""

from onnx_ir import Value

from .builder import Builder
from .segments import width_of


def linear(op: Builder, x: Value, weight: Value, bias: Value) -> Value:
    return op.Gemm(x, weight, bias)


def linear_relu(op: Builder, x: Value, weight: Value, bias: Value) -> Value:
    return op.Relu(linear(op, x, weight, bias))


def spread_heads(op: Builder, by_head: Value, x: Value) -> Value:
    """Repeat each head's value `[rows, heads]` over that head's share of the columns of `x`."""
    columns_per_head = op.Div(width_of(op, x), width_of(op, by_head))
    shape = op.Concat([1, 1], columns_per_head, axis=0)
    return op.Flatten(op.Expand(op.Unsqueeze(by_head, [2]), shape), axis=1)


def sigmoid(op: Builder, x: Value) -> Value:
    """Return sigmoid(x), accurate even where it is tiny. onnxruntime's is only within 1e-7."""
    return op.Reciprocal(op.Add(op.Exp(op.Neg(x)), 1.0))


def _elu_below_zero(op: Builder, x: Value) -> Value:
    """Return exp(min(x, 0)) - 1, written with tanh so that it does not cancel near 0."""
    negative = op.Min(x, 0.0)
    return op.Mul(op.Tanh(op.Mul(negative, 0.5)), op.Add(op.Exp(negative), 1.0))


def elu(op: Builder, x: Value) -> Value:
    return op.Add(op.Relu(x), _elu_below_zero(op, x))


def adaptive_elu(op: Builder, x: Value, logits: Value) -> Value:
    slopes = spread_heads(op, sigmoid(op, logits), x)
    return op.Add(op.Relu(x), op.Mul(_elu_below_zero(op, x), slopes))


def log_sigmoid(op: Builder, x: Value) -> Value:
    return op.Sub(op.Min(x, 0.0), op.Softplus(op.Neg(op.Abs(x))))
