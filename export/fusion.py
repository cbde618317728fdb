"""Rewrites of the ONNX graph that save passes over memory. A rule declines by returning `None`."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir
from onnx_ir import Node, Value

from .bodies import NORM_OPS, OPS
from .builder import DOMAIN


def fuse(graph: ir.Graph) -> None:
    for rule in (_softmax, _neighbours, _weighted_neighbours, _residual):
        for node in list(graph):
            if fused := rule(node):
                fused.meta["node"] = node.meta.get("node")
                ir.convenience.replace_nodes_and_values(
                    graph, node, [node], [fused], node.outputs, fused.outputs
                )


def _softmax(div: Node) -> Node | None:
    """e / (Sum(e)[i] + tiny), where e = Exp(x - Max(x)[i])  ->  SegmentSoftmax(x)

    This is how PyG and torch-scatter write it. A sum is at least 1, so the tiny term does nothing.
    """
    if div.op_type != "Div":
        return None
    weights, spread = _inputs(div)
    exp, total = _made_by(weights, "Exp"), _rows_of(spread)
    shift = exp and _made_by(_inputs(exp)[0], "Sub")
    largest = shift and _rows_of(_inputs(shift)[1])
    if not (total and shift and largest):
        return None
    summed, index = total
    if (guard := _made_by(summed, "Add")) and _is_tiny(_inputs(guard)[1]):
        summed = _inputs(guard)[0]
    sums, maxima = _made_by(summed, "SegmentSum"), _made_by(largest[0], "SegmentMax")
    x = _inputs(shift)[0]
    if sums and maxima and _inputs(sums)[:2] == [weights, index] and largest[1] is index:
        return (
            _ours("SegmentSoftmax", _inputs(maxima)) if _inputs(maxima)[:2] == [x, index] else None
        )
    return None


def _neighbours(reduce: Node) -> Node | None:
    """SegmentSum(x[source], target)  ->  NeighbourSum(x, source, target); also Mean, Max and Min"""
    name = reduce.op_type.replace("Segment", "Neighbour")
    if reduce.op_type.startswith("Segment") and name in OPS:
        values, *segments = _inputs(reduce)
        if gathered := _rows_of(values):
            return _ours(name, [*gathered, *segments])
    return None


def _weighted_neighbours(reduce: Node) -> Node | None:
    """SegmentSum(x[source] * w, target)  ->  WeightedNeighbourSum(x, source, target, w)

    Declines unless w has a row for each edge, and is broadcast along trailing axes only.
    """
    product = _made_by(_inputs(reduce)[0], "Mul") if reduce.op_type == "SegmentSum" else None
    for messages, weight in (_inputs(product), _inputs(product)[::-1]) if product else ():
        gathered, full = _rows_of(messages), _inputs(reduce)[0].shape
        if not (gathered and full and messages.shape == full and weight.shape):
            continue
        kept = [*weight.shape]
        while len(kept) > 1 and kept[-1] == 1:
            kept.pop()
        if len(weight.shape) == len(full) and kept == [*full][: len(kept)]:
            return _ours("WeightedNeighbourSum", [*gathered, *_inputs(reduce)[1:], weight])
    return None


def _residual(add: Node) -> Node | None:
    """residual + Relu(Norm(...))  ->  NormReluAdd(..., residual); also Elu

    Declines if the residual is broadcast, or if anything else needs the values in between.
    """
    for residual, activated in (_inputs(add), _inputs(add)[::-1]) if add.op_type == "Add" else ():
        activation = _made_by(activated, "Relu") or _made_by(activated, "Elu")
        if activation is None or activation.attributes.get_float("alpha", 1.0) != 1:
            continue
        (normed,) = _inputs(activation)
        norm, private = normed.producer(), _has_one_use(normed) and _has_one_use(activated)
        if norm and norm.op_type in NORM_OPS and private and _same_shape(residual, normed):
            return _ours(f"{norm.op_type}{activation.op_type}Add", [*_inputs(norm), residual])
    return None


def _ours(name: str, inputs: Sequence[Value]) -> Node:
    return ir.node(name, inputs, domain=DOMAIN)


def _inputs(node: Node) -> list[Value]:
    return [value for value in node.inputs if value is not None]


def _made_by(value: Value, op_type: str) -> Node | None:
    producer = value.producer()
    return producer if producer and producer.op_type == op_type else None


def _rows_of(value: Value) -> tuple[Value, Value] | None:
    """x and i, if `value` is x[i] for a vector i."""
    gather = _made_by(value, "Gather")
    if gather is None or gather.attributes.get_int("axis", 0) != 0:
        return None
    x, index = _inputs(gather)
    is_vector = index.dtype == ir.DataType.INT64 and len(index.shape or ()) == 1
    return (x, index) if is_vector and x.shape is not None else None


def _is_tiny(value: Value) -> bool:
    constant = ir.convenience.get_const_tensor(value)
    return constant is not None and constant.size == 1 and bool(np.abs(constant.numpy()) < 1e-8)


def _has_one_use(value: Value) -> bool:
    return len(value.uses()) == 1 and not value.is_graph_output()


def _same_shape(first: Value, second: Value) -> bool:
    return first.shape is not None and first.shape == second.shape
