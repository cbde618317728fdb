"""Ops that take each row by itself."""

import onnx_ir as ir
from onnx_ir import Value

from .builder import Builder
from .segments import Op, width_of


def linear(op: Builder, x: Value, weight: Value, bias: Value) -> Value:
    return op.Gemm(x, weight, bias)


def by_column(op: Builder, by_head: Value, x: Value) -> Value:
    """Each head's value in each of its columns. A product beats a broadcast over short rows."""
    heads, width = (op.Squeeze(width_of(op, value)) for value in (by_head, x))
    head_of_column = op.Div(op.Range(0, width, 1), op.Div(width, heads))
    owns = op.Equal(op.Unsqueeze(op.Range(0, heads, 1), [1]), head_of_column)
    return op.MatMul(by_head, op.Cast(owns, to=ir.DataType.FLOAT))


def adaptive_elu(op: Builder, x: Value, logits: Value) -> Value:
    below = op.Sub(op.Exp(op.Min(x, 0.0)), 1.0)
    return op.Add(op.Relu(x), op.Mul(below, by_column(op, op.Sigmoid(logits), x)))


def log_sigmoid(op: Builder, x: Value) -> Value:
    return op.Sub(op.Min(x, 0.0), op.Softplus(op.Neg(op.Abs(x))))


ROW_OPS = {
    "Linear": Op("fff", "f", linear),
    "LinearRelu": Op("fff", "f", lambda op, *inputs: op.Relu(linear(op, *inputs))),
    "AdaptiveElu": Op("ff", "f", adaptive_elu),
    "LogSigmoid": Op("f", "f", log_sigmoid),
}
