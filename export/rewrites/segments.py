"""Rules that make one op of a gather, a product and a reduction, to write no E x d tensor."""

import math

from onnx_ir import Node, Value

from ..ops.builder import Builder
from ..ops.table import NEIGHBOUR_OPS, NORM_OPS
from .applying import Declined, add_op
from .matching import (
    as_gather,
    both_orders,
    fill_value,
    gathered_from,
    has_one_use,
    inputs_of,
    made_by,
    named_inputs,
    strip_views,
)
from .shapes import (
    as_matrix,
    before_row_views,
    counts_rows,
    row_count,
    row_shape,
    row_width,
    set_shape,
)
from .tidying import segment_sizes

# Adding less than this to a float32 of at least 1 does not change it.
_LOST_IN_ONE = 1e-8


def softmax(div: Node, op: Builder) -> Value | None:
    """e / (Sum(e)[i] + tiny), where e = Exp(x - Max(x)[i])  ->  SegmentSoftmax(x)

    This is how PyG and torch-scatter write it. A sum is at least 1, so the tiny term does nothing.
    """
    if div.op_type != "Div":
        return None
    weights, divisor = inputs_of(div)
    exp = made_by(weights, "Exp")
    shift = exp and made_by(inputs_of(exp)[0], "Sub")
    gathered_sums = as_gather(divisor)
    if not (shift and gathered_sums):
        return None
    sums, index = gathered_sums
    logits, largest = inputs_of(shift)
    tiny = 0.0
    if guard := made_by(sums, "Add"):
        sums, added = inputs_of(guard)
        tiny = fill_value(added)

    maxima = gathered_from(largest, index)
    if not (maxima and _reduces(maxima, "SegmentMax", logits, index)):
        return None
    reduce = _reduces(sums, "SegmentSum", weights, index)
    if reduce is None:
        return None
    if tiny is None or not abs(tiny) < _LOST_IN_ONE:
        raise Declined("what is added to the sum is large enough to change it")
    return add_op(op, "SegmentSoftmax", **named_inputs(reduce) | {"values": logits})[0]


def _reduces(result: Value, op_type: str, values: Value, index: Value) -> Node | None:
    """Return the node, if `result` is this reduction of `values` by `index`."""
    node = made_by(result, op_type)
    inputs = named_inputs(node) if node else {}
    return node if inputs.get("values") is values and inputs.get("index") is index else None


def neighbours(reduce: Node, op: Builder) -> Value | None:
    """SegmentSum(x[source], target)  ->  NeighbourSum(x, source, target); also Mean, Max and Min"""
    name = reduce.op_type.replace("Segment", "Neighbour")
    if not reduce.op_type.startswith("Segment") or name not in NEIGHBOUR_OPS:
        return None
    inputs = named_inputs(reduce)
    if not (gathered := as_gather(inputs["values"])):
        return None
    x, source = gathered
    return add_op(op, name, x=x, source=source, target=inputs["index"], count=inputs["count"])[0]


def weighted_neighbours(reduce: Node, op: Builder) -> Value | None:
    """SegmentSum(x[source] * w, target)  ->  WeightedNeighbourSum(x, source, target, w)"""
    if reduce.op_type != "SegmentSum":
        return None
    inputs = named_inputs(reduce)
    product = before_row_views(inputs["values"])  # The heads may be flattened before the sum.
    full_row = row_shape(product)
    reason = None
    for messages, weight in both_orders(made_by(product, "Mul")):
        gathered = as_gather(messages)
        if not gathered or full_row is None or row_shape(messages) != full_row:
            continue
        # Each layer's count of filtered edges gets a symbol of its own, so symbols cannot be
        # compared. Two counts that are both free must be equal, or torch could not multiply.
        counts = {row_count(messages), row_count(weight)}
        if len(counts) > 1 and any(isinstance(count, int) for count in counts):
            reason = "the weights are not known to have a row for each edge"
        elif not _is_one_per_head(row_shape(weight), full_row):
            reason = "the weights are broadcast along an axis that is not a trailing one"
        else:
            x, source = gathered
            edges = {"source": source, "target": inputs["index"], "count": inputs["count"]}
            (total,) = add_op(op, "WeightedNeighbourSum", x=x, weight=weight, **edges)
            row = row_shape(inputs["values"]) or ()
            if row == full_row:
                return total
            return op.Reshape(set_shape(total, reduce.outputs[0], *full_row), [0, *row])
    if reason:
        raise Declined(reason)
    return None


def weighted_mean(reduce: Node, op: Builder) -> Value | None:
    """SegmentMean(x[source] * w, target)  ->  SegmentSum(x[source] * (w / degree[target]), target)

    This is a sparse product with `reduce="mean"`, where w has one column.
    """
    if reduce.op_type != "SegmentMean":
        return None
    inputs = named_inputs(reduce)
    values, index = inputs["values"], inputs["index"]
    for messages, weight in both_orders(made_by(values, "Mul")):
        row = row_shape(messages)
        if not as_gather(messages) or row != row_shape(values) or len(row or ()) != 1:
            continue
        if row_shape(weight) != (1,) or row_count(weight) != row_count(values):
            continue
        degrees = set_shape(segment_sizes(op, index, inputs["count"]), reduce.outputs[0], 1)
        share = set_shape(
            op.Div(weight, set_shape(op.Gather(degrees, index), weight, 1)), weight, 1
        )
        scaled = set_shape(op.Mul(messages, share), values, row_width(values))
        return add_op(op, "SegmentSum", **inputs | {"values": scaled})[0]
    return None


def _is_one_per_head(row: tuple[int, ...] | None, full_row: tuple[int, ...]) -> bool:
    """Return whether `row` is `full_row` with some of its last sizes set to 1."""
    rank = len(full_row)
    return any(row == full_row[:kept] + (1,) * (rank - kept) for kept in range(rank + 1))


def mean(div: Node, op: Builder) -> Value | None:
    """NeighbourSum(x) / Max(SegmentSum(ones), 1)  ->  NeighbourMean(x)"""
    if div.op_type != "Div":
        return None
    total, divisor = inputs_of(div)
    reduce = made_by(total, "NeighbourSum")
    if reduce is None or row_shape(divisor) != (1,):
        return None
    inputs = named_inputs(reduce)
    for degree, floor in both_orders(made_by(strip_views(divisor), "Max")):
        counting = made_by(strip_views(degree), "SegmentSum")
        counted = named_inputs(counting) if counting else None
        if not (counted and fill_value(floor) == fill_value(counted["values"]) == 1):
            continue
        if counted["index"] is not inputs["target"] or counted["count"] is not inputs["count"]:
            raise Declined("the divisor counts other edges than those that are summed")
        if not has_one_use(total):
            raise Declined("the sum is needed as well")
        return add_op(op, "NeighbourMean", **inputs)[0]
    return None


def scaled_neighbours(reduce: Node, op: Builder) -> Value | None:
    """WeightedNeighbourSum(x, w), where w = a[source] * b[target]  ->  ScaledNeighbourSum(x, a, b)

    This is GCN's normalisation.
    """
    if reduce.op_type != "WeightedNeighbourSum":
        return None
    inputs = named_inputs(reduce)
    weight = inputs.pop("weight")
    factors = [factor for factor in _factors(weight) if fill_value(factor) != 1]
    if row_shape(weight) != (1,) or len(factors) < 2 or row_shape(inputs["x"]) is None:
        return None
    if len(factors) > 2:
        raise Declined("the edges have weights of their own")
    for first, second in (factors, factors[::-1]):
        a = gathered_from(first, inputs["source"])
        b = gathered_from(second, inputs["target"])
        if not (a and b and {row_shape(a), row_shape(b)} <= {(), (1,)}):
            continue
        if row_count(a) != row_count(inputs["x"]) or not counts_rows(inputs["count"], b):
            raise Declined("the scales are not known to have a row for each node")
        scales = {"source_scale": as_matrix(op, a), "target_scale": as_matrix(op, b)}
        epilogue = no_epilogue(row_width(inputs["x"]))
        return add_op(op, "ScaledNeighbourSum", **inputs, **scales, epilogue=epilogue)[0]
    return None


def _factors(value: Value) -> list[Value]:
    """Return the values whose product `value` is, as far as none of them is broadcast."""
    product = made_by(strip_views(value), "Mul")
    if product is None or len({row_shape(factor) for factor in inputs_of(product)}) > 1:
        return [strip_views(value)]
    return [factor for part in inputs_of(product) for factor in _factors(part)]


def no_epilogue(width: int) -> list[list[float]]:
    """Return the `epilogue` input that changes nothing: a bias of 0 and a floor of -inf."""
    return [[0.0] * width, [-math.inf] * width]


def residual(add: Node, op: Builder) -> Value | None:
    """residual + Relu(Norm(...))  ->  NormReluAdd(..., residual); also Elu"""
    if add.op_type != "Add":
        return None
    for kept, activated in both_orders(add):
        activation = made_by(activated, "Relu", "Elu")
        if activation is None or activation.attributes.get_float("alpha", 1.0) != 1:
            continue
        (normalised,) = inputs_of(activation)
        norm = made_by(normalised, *NORM_OPS)
        if not (norm and has_one_use(activated) and has_one_use(normalised)):
            continue
        if kept.shape is None or kept.shape != normalised.shape:
            raise Declined("the residual may be broadcast")
        name = f"{norm.op_type}{activation.op_type}Add"
        return add_op(op, name, **named_inputs(norm), residual=kept)[0]
    return None
