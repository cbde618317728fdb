"""Rules for activations that torch writes as several passes, each of them slow in onnxruntime."""

from onnx_ir import DataType, Node, Value

from ..ops.builder import Builder
from .matching import (
    as_matrix,
    as_shape_of,
    either_way,
    filling,
    inputs_of,
    made_by,
    ours,
    row_count,
    row_shape,
)


def log_sigmoid(negation: Node, op: Builder) -> Value | None:
    """-softplus(-x), where torch's softplus is Where(v > 20, v, Softplus(v))  ->  LogSigmoid(x)"""
    choice = made_by(inputs_of(negation)[0], "Where") if negation.op_type == "Neg" else None
    if choice is None:
        return None
    condition, negated, smooth = inputs_of(choice)
    large, softplus = made_by(condition, "Greater"), made_by(smooth, "Softplus")
    if not (large and softplus and (inner := made_by(negated, "Neg"))):
        return None
    (x,), threshold = inputs_of(inner), filling(inputs_of(large)[1]) or 0
    same = inputs_of(large)[0] is inputs_of(softplus)[0] is negated
    if not (same and threshold >= 20 and x.dtype == DataType.FLOAT and row_shape(x) is not None):
        return None
    return as_shape_of(op, ours(op, "LogSigmoid", as_matrix(op, x))[0], x)


def adaptive_elu(add: Node, op: Builder) -> Value | None:
    """Relu(x) + Sigmoid(a logit for each head) * Elu(Min(x, 0))  ->  AdaptiveElu(x, logits)"""
    for first, second in either_way(add if add.op_type == "Add" else None):
        relu = made_by(first, "Relu")
        for gate, tail in either_way(relu and made_by(second, "Mul")):
            sigmoid, elu = made_by(gate, "Sigmoid"), made_by(tail, "Elu")
            clamp = elu and made_by(inputs_of(elu)[0], "Min")
            if not (relu and sigmoid and elu and clamp and len(clamp.inputs) == 2):
                continue
            (x,), (logits,), row = inputs_of(relu), inputs_of(sigmoid), row_shape(first)
            plain = (
                elu.attributes.get_float("alpha", 1.0) == 1 and filling(inputs_of(clamp)[1]) == 0
            )
            by_head = (
                row and row_shape(logits) == (*row[:-1], 1) and row_count(logits) == row_count(x)
            )
            if plain and by_head and inputs_of(clamp)[0] is x and x.dtype == DataType.FLOAT:
                (out,) = ours(op, "AdaptiveElu", as_matrix(op, x), as_matrix(op, logits))
                return as_shape_of(op, out, x)
    return None
