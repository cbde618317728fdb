"""Replaces the nodes that onnxruntime gets wrong or has no kernel for.

This runs after the rewrites, which match the plain nodes and take most of them into our kernels.
"""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir
from onnx_ir import DataType, Node, Value

from ..ops.builder import Builder
from .recorder import tensor_of

Workaround = Callable[[Node, Builder, DataType], Value | None]


def work_around_kernels(graph: ir.Graph) -> None:
    """Replace each such node in `graph` whose result has a known type."""
    for node in list(graph.all_nodes()):
        workaround, old = _WORKAROUNDS.get(node.op_type), node.outputs[0]
        if workaround is None or node.domain != "" or old.dtype is None:
            continue
        op = Builder()
        if (new := workaround(node, op, old.dtype)) is None:
            continue
        for added in op.nodes:
            added.meta["node"] = node.meta.get("node")
        assert node.graph is not None
        ir.convenience.replace_nodes_and_values(node.graph, node, [node], op.nodes, [old], [new])


def _number(op: Builder, number: float | np.ndarray, dtype: DataType) -> Value:
    return op.Constant(value=tensor_of(number, dtype))


def _sigmoid(node: Node, op: Builder, dtype: DataType) -> Value:
    """Sigmoid(x)  ->  1 / (1 + exp(-x)). onnxruntime's is 0 below -18, and 0.02% off at -10."""
    return op.Reciprocal(op.Add(op.Exp(op.Neg(node.inputs[0])), _number(op, 1, dtype)))


def _elu(node: Node, op: Builder, dtype: DataType) -> Value:
    """Elu(x)  ->  relu(x) + alpha * expm1(min(x, 0)). onnxruntime's exp(x) - 1 is 0 at -1e-8.

    expm1(v) = 2t / (1 - t), where t = tanh(v / 2).
    """
    x, alpha = node.inputs[0], node.attributes.get_float("alpha", 1.0)
    t = op.Tanh(op.Mul(op.Min(x, _number(op, 0, dtype)), _number(op, 0.5, dtype)))
    ratio = op.Div(t, op.Sub(_number(op, 1, dtype), t))
    return op.Add(op.Relu(x), op.Mul(ratio, _number(op, 2 * alpha, dtype)))


def _integer_extreme(node: Node, op: Builder, dtype: DataType) -> Value | None:
    """Max(a, b)  ->  Where(a > b, a, b). onnxruntime's int64 Max(3e9, 5) is 5; so too Min."""
    if dtype not in (DataType.INT64, DataType.INT16) or len(node.inputs) != 2:
        return None
    a, b = (op.Cast(v, to=DataType.INT64) if dtype == DataType.INT16 else v for v in node.inputs)
    result = op.Where(op.Greater(a, b) if node.op_type == "Max" else op.Less(a, b), a, b)
    return result if dtype == DataType.INT64 else op.Cast(result, to=dtype)


def _where(node: Node, op: Builder, dtype: DataType) -> Value | None:
    """Replace a Where between booleans or between int16s, for which onnxruntime has no kernel."""
    condition, a, b = node.inputs
    if dtype == DataType.BOOL:
        return op.Or(op.And(condition, a), op.And(op.Not(condition), b))
    if dtype == DataType.INT16:
        a, b = (op.Cast(value, to=DataType.INT32) for value in (a, b))
        return op.Cast(op.Where(condition, a, b), to=dtype)
    return None


def _range(node: Node, op: Builder, dtype: DataType) -> Value | None:
    """Hide a Range that may hold negative numbers, or count down, behind a negation.

    When a session opens, onnxruntime turns Gather(x, Range(...)) into a Slice with the same
    bounds. To a Slice, an end of -1 means the last element.
    """
    start, _, step = (each and ir.convenience.get_const_tensor(each) for each in node.inputs)
    if start is not None and step is not None and start.numpy() >= 0 and step.numpy() > 0:
        return None
    return op.Neg(op.Range(*map(op.Neg, node.inputs)))


def _double_scalar(value: Value | None) -> np.ndarray | None:
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    is_scalar = tensor is not None and tensor.dtype == DataType.DOUBLE and tensor.size == 1
    return tensor.numpy() if tensor is not None and is_scalar else None


def _nearly_neutral(node: Node, op: Builder, dtype: DataType) -> Value | None:
    """Keep a float64 `x + 1e-60` or `x * (1 + 1e-9)` from being dropped when a session opens.

    onnxruntime rounds the constant to float32 to see whether it is 0 or 1.
    """
    neutral = 0 if node.op_type in ("Add", "Sub") else 1
    x, other = node.inputs
    if node.op_type in ("Add", "Mul") and _double_scalar(x) is not None:
        x, other = other, x
    number = _double_scalar(other)
    with np.errstate(over="ignore"):
        if number is None or number == neutral or number.astype(np.float32) != neutral:
            return None
    if neutral == 0:
        added = number if node.op_type == "Add" else -number
        return op.Sub(_number(op, added, dtype), op.Neg(x))
    if node.op_type == "Mul":
        return op.Neg(op.Mul(x, _number(op, -number, dtype)))
    return op.Neg(op.Div(x, _number(op, -number, dtype)))


_WORKAROUNDS: dict[str, Workaround] = {
    "Sigmoid": _sigmoid,
    "Elu": _elu,
    "Max": _integer_extreme,
    "Min": _integer_extreme,
    "Where": _where,
    "Range": _range,
    **dict.fromkeys(["Add", "Sub", "Mul", "Div"], _nearly_neutral),
}
