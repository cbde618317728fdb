"""Maps the zoo's torch operators to `gnnserve` nodes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import onnx_ir as ir
import torch
from onnx_ir import Value

from . import neighbour_search
from .nodes import emit, op, scalar, segment


def _propagate(
    x: Value, source: Value, target: Value, weight: Value | None, count: Value | int
) -> Value:
    if weight is None:
        return emit("NeighbourSum", x, source, target, scalar(count))
    return emit("WeightedNeighbourSum", x, source, target, scalar(count), weight)


def _gated_aggregate(
    own: Value, message: Value, at_target: Value, at_source: Value, edge: Value, index: Value
) -> tuple[Value, Value]:
    return emit("GatedAggregate", own, message, at_target, at_source, edge, index)


def _mix_norms(
    x: Value,
    edge_index: Value,
    batch: Value,
    num_graphs: Value | int,
    on_edges: bool,
    node: Value | None,
    adjacency: Value | None,
    graph: Value | None,
    scale: Value | None,
    shift: Value,
) -> Value:
    """Emit the cheapest op that has every term needed. Its other terms get a weight of 0."""
    zeros = op.ConstantOfShape(op.Shape(shift), value=ir.tensor([0.0], ir.DataType.FLOAT))

    def stack(*rows: Value | None) -> Value:
        return op.Concat(*(op.Unsqueeze(zeros if r is None else r, [0]) for r in rows), axis=0)

    if adjacency is not None or (node is not None and graph is not None):
        weights = stack(node, adjacency, graph, scale, shift)
        name = "EdgeAGN" if on_edges else "NodeAGN"
        return emit(name, x, edge_index, batch, scalar(num_graphs), weights)
    if graph is not None:
        owner = op.Gather(batch, op.Gather(edge_index, 1)) if on_edges else batch
        return emit("GraphNorm", x, owner, scalar(num_graphs), stack(graph, scale, shift))
    out = shift if node is None else op.LayerNormalization(x, node, shift)[0]
    return out if scale is None else op.Add(op.Mul(x, scale), out)


def translation_table() -> dict[Callable[..., Any], Callable[..., Any]]:
    ours = torch.ops.gnnserve
    return neighbour_search.translation_table() | {
        ours.segment_sum.default: partial(segment, "Sum"),
        ours.segment_mean.default: partial(segment, "Mean"),
        ours.segment_max.default: partial(segment, "Max"),
        ours.segment_variance.default: partial(segment, "Variance"),
        ours.segment_softmax.default: partial(segment, "Softmax"),
        ours.propagate.default: _propagate,
        ours.gated_aggregate.default: _gated_aggregate,
        ours.mix_norms.default: _mix_norms,
    }
