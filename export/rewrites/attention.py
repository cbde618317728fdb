"""The rule that makes one op of an edge softmax, its logits and its weighted sum."""

import math
from typing import Any, NamedTuple

from onnx_ir import DataType, Node, Value

from ..ops.builder import Builder
from .applying import Declined, add_op
from .matching import (
    both_orders,
    constant_list,
    fill_value,
    gathered_from,
    has_one_use,
    inputs_of,
    made_by,
    named_inputs,
    row_constant,
    strip_views,
)
from .segments import no_epilogue
from .shapes import as_matrix, counts_rows, row_count, row_shape, row_width, set_shape

# The inputs x, source, target and count, which every attention op takes.
Graph = dict[str, Value]
# An attention op's name, and the further inputs from which it computes its logits.
Logits = tuple[str, dict[str, Any]]


def attention(reduce: Node, op: Builder) -> Value | None:
    """WeightedNeighbourSum(x, SegmentSoftmax(logits))  ->  AttentionSum(x, logits)

    Logits of a known form are computed inside the op as well.
    """
    if reduce.op_type != "WeightedNeighbourSum":
        return None
    graph = named_inputs(reduce)
    weight = graph.pop("weight")
    softmax = made_by(weight, "SegmentSoftmax")
    if softmax is None or row_shape(graph["x"]) is None:
        return None
    normalised = named_inputs(softmax)
    if not has_one_use(weight):
        raise Declined("the attention weights are needed elsewhere too")
    if normalised["index"] is not graph["target"] or normalised["count"] is not graph["count"]:
        raise Declined("the softmax is over other segments than the sum")
    logits = normalised["values"]
    name, inputs = (
        _gat_logits(op, logits, graph)
        or _gatv2_logits(op, logits, graph)
        or _diag_gcn_logits(op, logits, graph)
        or ("AttentionSum", {"logits": logits})
    )
    return add_op(op, name, **graph, **inputs, epilogue=no_epilogue(row_width(graph["x"])))[0]


class _LeakySum(NamedTuple):
    """The parts of LeakyRelu(at_source[source] + at_target[target])."""

    at_source: Value
    at_target: Value
    slope: list[list[float]]


def _as_leaky_sum(value: Value, graph: Graph) -> _LeakySum | None:
    leaky = made_by(value, "LeakyRelu")
    if leaky is None:
        return None
    slope = leaky.attributes.get_float("alpha", 0.01)
    for first, second in both_orders(made_by(inputs_of(leaky)[0], "Add")):
        a = gathered_from(first, graph["source"])
        b = gathered_from(second, graph["target"])
        if not (a and b and row_shape(a) is not None and row_shape(a) == row_shape(b)):
            continue
        one_row_per_node = row_count(a) == row_count(graph["x"]) and counts_rows(graph["count"], b)
        if one_row_per_node and 0 < slope <= 1:  # The ops take max(s, slope * s).
            return _LeakySum(a, b, [[slope]])
    return None


def _gat_logits(op: Builder, logits: Value, graph: Graph) -> Logits | None:
    """Match LeakyRelu(a[source] + b[target])."""
    if not (found := _as_leaky_sum(strip_views(logits), graph)):
        return None
    return "AdditiveAttentionSum", {
        "source_logits": as_matrix(op, found.at_source),
        "target_logits": as_matrix(op, found.at_target),
        "slope": found.slope,
    }


def _gatv2_logits(op: Builder, logits: Value, graph: Graph) -> Logits | None:
    """Match ReduceSum(LeakyRelu(x[source] + b[target]) * constant) over each head's columns."""
    reduce = made_by(strip_views(logits), "ReduceSum")
    if reduce is None or len(inputs_of(reduce)) != 2:
        return None
    product, axes = inputs_of(reduce)
    if len(product.shape or ()) != 3 or constant_list(axes) not in ([2], [-1]):
        return None
    for value, factor in both_orders(made_by(product, "Mul")):
        found = _as_leaky_sum(value, graph)
        row = row_shape(value)
        weights = row_constant(factor, row)
        if (
            found
            and row
            and weights is not None
            and strip_views(found.at_source) is strip_views(graph["x"])
        ):
            return "DynamicAttentionSum", {
                "x_target": as_matrix(op, found.at_target),
                "attention": weights.reshape(-1, row[-1]),
                "slope": found.slope,
            }
    return None


def _diag_gcn_logits(op: Builder, logits: Value, graph: Graph) -> Logits | None:
    """Match Where(mask of edges, -inf, a[source])."""
    if not (masking := made_by(logits, "Where")):
        return None
    mask, masked_value, values = inputs_of(masking)
    a = gathered_from(values, graph["source"])
    if a is None or fill_value(masked_value) != -math.inf or row_count(a) != row_count(graph["x"]):
        return None
    mask_is_per_edge = row_shape(mask) == (1,) and row_count(mask) == row_count(values)
    if not mask_is_per_edge or row_shape(a) is None or row_shape(a) != row_shape(logits):
        return None
    offset = op.Log(op.Cast(op.Not(mask), to=DataType.FLOAT))  # Where is far slower on a CPU.
    return "SourceAttentionSum", {"source_logits": a, "offset": set_shape(offset, None, 1)}
