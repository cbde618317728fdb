"""Rules that make one op of a gather, a product and a reduction, to write no E x d tensor."""

import math

from onnx_ir import Node, Value

from ..ops import NORM_OPS, OPS
from ..ops.builder import Builder
from .matching import (
    as_matrix,
    counts_rows,
    either_way,
    filling,
    inputs_of,
    made_by,
    only_from,
    ours,
    row_count,
    row_shape,
    rows_at,
    rows_of,
    unviewed,
)


def softmax(div: Node, op: Builder) -> Value | None:
    """e / (Sum(e)[i] + tiny), where e = Exp(x - Max(x)[i])  ->  SegmentSoftmax(x)

    This is how PyG and torch-scatter write it. A sum is at least 1, so the tiny term does nothing.
    """
    if div.op_type != "Div":
        return None
    weights, spread = inputs_of(div)
    exp, total = made_by(weights, "Exp"), rows_of(spread)
    shift = exp and made_by(inputs_of(exp)[0], "Sub")
    largest = shift and rows_of(inputs_of(shift)[1])
    if not (total and shift and largest):
        return None
    summed, index = total
    if guard := made_by(summed, "Add"):
        tiny = filling(inputs_of(guard)[1])
        summed = inputs_of(guard)[0] if tiny is not None and abs(tiny) < 1e-8 else summed
    sums, maxima = made_by(summed, "SegmentSum"), made_by(largest[0], "SegmentMax")
    if not (sums and maxima and largest[1] is index and inputs_of(sums)[:2] == [weights, index]):
        return None
    if inputs_of(maxima)[:2] != [inputs_of(shift)[0], index]:
        return None
    return ours(op, "SegmentSoftmax", *inputs_of(maxima))[0]


def neighbours(reduce: Node, op: Builder) -> Value | None:
    """SegmentSum(x[source], target)  ->  NeighbourSum(x, source, target); also Mean, Max and Min"""
    name = reduce.op_type.replace("Segment", "Neighbour")
    if reduce.op_type.startswith("Segment") and name in OPS:
        values, *segments = inputs_of(reduce)
        if gathered := rows_of(values):
            return ours(op, name, *gathered, *segments)[0]
    return None


def weighted_neighbours(reduce: Node, op: Builder) -> Value | None:
    """SegmentSum(x[source] * w, target)  ->  WeightedNeighbourSum(x, source, target, w)

    Declines unless w has a row for each edge, and is broadcast along trailing axes only.
    """
    if reduce.op_type != "SegmentSum":
        return None
    product, *segments = inputs_of(reduce)
    for messages, weight in either_way(made_by(product, "Mul")):
        gathered, full, own = rows_of(messages), row_shape(product), row_shape(weight)
        if not gathered or full is None or own is None or row_shape(messages) != full:
            continue
        # Each layer's count of filtered edges gets a name of its own, so names cannot be compared.
        free = not any(isinstance(row_count(value), int) for value in (messages, weight))
        kept = max((at + 1 for at, size in enumerate(own) if size > 1), default=0)
        if free and len(own) == len(full) and own[:kept] == full[:kept]:
            return ours(op, "WeightedNeighbourSum", *gathered, *segments, weight)[0]
    return None


def mean(div: Node, op: Builder) -> Value | None:
    """NeighbourSum(x) / Max(SegmentSum(ones), 1)  ->  NeighbourMean(x)"""
    if div.op_type != "Div" or row_shape(inputs_of(div)[1]) != (1,):
        return None
    total, clamp = only_from(inputs_of(div)[0], "NeighbourSum"), unviewed(inputs_of(div)[1])
    for degree, least in either_way(made_by(clamp, "Max")) if total else ():
        sizes = made_by(unviewed(degree), "SegmentSum")
        if not (total and sizes and inputs_of(sizes)[1:] == inputs_of(total)[2:]):
            continue
        if filling(least) == filling(inputs_of(sizes)[0]) == 1:
            return ours(op, "NeighbourMean", *inputs_of(total))[0]
    return None


def scaled_neighbours(reduce: Node, op: Builder) -> Value | None:
    """WeightedNeighbourSum(x, w), where w = a[source] * b[target]  ->  ScaledNeighbourSum(x, a, b)

    This is GCN's normalisation. Declines if the edges have weights of their own.
    """
    if reduce.op_type != "WeightedNeighbourSum":
        return None
    x, source, target, count, weight = inputs_of(reduce)
    factors = [factor for factor in _factors(weight) if filling(factor) != 1]
    if row_shape(weight) != (1,) or len(factors) != 2 or not (row := row_shape(x)):
        return None
    for first, second in (factors, factors[::-1]):
        a, b = rows_at(first, source), rows_at(second, target)
        if not (a and b and {row_shape(a), row_shape(b)} <= {(), (1,)}):
            continue
        if row_count(a) == row_count(x) and counts_rows(count, b):
            inputs = x, source, target, count, as_matrix(op, a), as_matrix(op, b), no_finish(*row)
            return ours(op, "ScaledNeighbourSum", *inputs)[0]
    return None


def _factors(value: Value) -> list[Value]:
    product = made_by(unviewed(value), "Mul")
    if product is None or len({row_shape(factor) for factor in inputs_of(product)}) > 1:
        return [unviewed(value)]
    return [factor for part in inputs_of(product) for factor in _factors(part)]


def no_finish(width: int) -> list[list[float]]:
    """No bias and no floor."""
    return [[0.0] * width, [-math.inf] * width]


def residual(add: Node, op: Builder) -> Value | None:
    """residual + Relu(Norm(...))  ->  NormReluAdd(..., residual); also Elu

    Declines if the residual is broadcast, or if anything else needs the values in between.
    """
    for kept, activated in either_way(add if add.op_type == "Add" else None):
        activation = only_from(activated, "Relu", "Elu")
        if activation is None or activation.attributes.get_float("alpha", 1.0) != 1:
            continue
        (normed,) = inputs_of(activation)
        norm = only_from(normed, *NORM_OPS)
        if norm and kept.shape is not None and kept.shape == normed.shape:
            return ours(op, f"{norm.op_type}{activation.op_type}Add", *inputs_of(norm), kept)[0]
    return None
