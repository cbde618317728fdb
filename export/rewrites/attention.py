"""Rules that make one op of an edge softmax, its logits and its weighted sum."""

import math

from onnx_ir import DataType, Node, Value

from ..ops.builder import Builder
from .matching import (
    as_matrix,
    constant,
    counts_rows,
    either_way,
    filling,
    inputs_of,
    made_by,
    only_from,
    ours,
    row_constant,
    row_count,
    row_shape,
    rows_at,
    shaped,
    unviewed,
)
from .segments import no_finish

Logits = tuple[str, list[object]]  # An op's name, and its inputs for the logits.


def attention(reduce: Node, op: Builder) -> Value | None:
    """WeightedNeighbourSum(x, SegmentSoftmax(logits))  ->  AttentionSum(x, logits)

    Logits of a known form are worked out inside the op. Declines if the weights are needed too.
    """
    if reduce.op_type != "WeightedNeighbourSum":
        return None
    x, source, target, count, weight = inputs_of(reduce)
    softmax = only_from(weight, "SegmentSoftmax")
    if softmax is None or inputs_of(softmax)[1:] != [target, count] or not (row := row_shape(x)):
        return None
    logits, edges = inputs_of(softmax)[0], (x, source, target, count)
    found = (form(op, logits, *edges) for form in (_additive, _dynamic, _by_source))
    name, inputs = next(filter(None, found), ("AttentionSum", [logits]))
    return ours(op, name, *edges, *inputs, no_finish(*row))[0]


def _leaky_sum(
    value: Value, x: Value, source: Value, target: Value, count: Value
) -> tuple[Value, Value, list[list[float]]] | None:
    """a, b and the slope, if `value` is LeakyRelu(a[source] + b[target])."""
    leaky = made_by(value, "LeakyRelu")
    for first, second in either_way(leaky and made_by(inputs_of(leaky)[0], "Add")):
        a, b = rows_at(first, source), rows_at(second, target)
        if not (leaky and a and b and row_shape(a) is not None and row_shape(a) == row_shape(b)):
            continue
        slope = leaky.attributes.get_float("alpha", 0.01)
        if 0 < slope <= 1 and row_count(a) == row_count(x) and counts_rows(count, b):
            return a, b, [[slope]]
    return None


def _additive(op: Builder, logits: Value, *edges: Value) -> Logits | None:
    """GAT: LeakyRelu(a[source] + b[target])"""
    if not (found := _leaky_sum(unviewed(logits), *edges)):
        return None
    return "AdditiveAttentionSum", [as_matrix(op, found[0]), as_matrix(op, found[1]), found[2]]


def _dynamic(op: Builder, logits: Value, *edges: Value) -> Logits | None:
    """GATv2: ReduceSum(LeakyRelu(x[source] + b[target]) * constant)"""
    for value, other in either_way(summed_product(unviewed(logits))):
        found, row = _leaky_sum(value, *edges), row_shape(value)
        weights = row_constant(other, row)
        if found and row and weights is not None and unviewed(found[0]) is unviewed(edges[0]):
            by_head = weights.reshape(-1, row[-1])
            return "DynamicAttentionSum", [as_matrix(op, found[1]), by_head, found[2]]
    return None


def _by_source(op: Builder, logits: Value, x: Value, source: Value, *_: Value) -> Logits | None:
    """DiagGCN: Where(mask of edges, -inf, a[source])"""
    if not (masked := made_by(logits, "Where")):
        return None
    mask, filler, values = inputs_of(masked)
    a = rows_at(values, source)
    by_edge = row_shape(mask) == (1,) and row_count(mask) == row_count(values)
    if not (a and by_edge and filling(filler) == -math.inf and row_count(a) == row_count(x)):
        return None
    if row_shape(a) is None or row_shape(a) != row_shape(logits):
        return None
    offset = op.Log(op.Cast(op.Not(mask), to=DataType.FLOAT))  # Where is far slower on a CPU.
    return "SourceAttentionSum", [a, shaped(offset, None, 1)]


def summed_product(value: Value) -> Node | None:
    """The Mul, if `value` is ReduceSum(Mul(...)) along the last axis of three."""
    reduce = made_by(value, "ReduceSum")
    if reduce is None or len(inputs_of(reduce)) != 2:
        return None
    product, axes = inputs_of(reduce)[0], constant(inputs_of(reduce)[1])
    last = axes is not None and axes.ravel().tolist() in ([2], [-1])
    return made_by(product, "Mul") if last and len(product.shape or ()) == 3 else None
