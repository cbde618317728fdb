"""GatedGCN's work on edges."""

from typing import Any

from onnx_ir import Value

from ...model_zoo.gated_gcn import GATE_EPSILON
from .builder import Builder
from .norms import RESIDUAL_OPS
from .segments import Op, rows, segment_sum


def gated_aggregate(
    op: Builder,
    own: Value,
    message: Value,
    at_target: Value,
    at_source: Value,
    edge: Value,
    edge_index: Value,
) -> tuple[Value, Value]:
    source, target, nodes = op.Gather(edge_index, 0), op.Gather(edge_index, 1), rows(op, own)
    edge = op.Add(op.Add(edge, op.Gather(at_target, target)), op.Gather(at_source, source))
    # onnxruntime's Sigmoid is good to 1e-7 absolute, too coarse for gates that meet a 1e-6.
    gate = op.Reciprocal(op.Add(op.Exp(op.Neg(edge)), 1.0))
    received = segment_sum(op, op.Mul(gate, op.Gather(message, source)), target, nodes)
    gates = op.Add(segment_sum(op, gate, target, nodes), GATE_EPSILON)
    return op.Add(own, op.Div(received, gates)), edge


def _gated(
    op: Builder, maps: Value, edge: Value, weight: Value, edge_index: Value
) -> tuple[Value, Value]:
    widths = op.Expand(op.Shape(weight, start=1), [4])
    own, at_target, at_source, message = op.node("Split", maps, widths, axis=1, outputs=4).outputs
    return gated_aggregate(
        op, own, message, at_target, at_source, op.MatMul(edge, weight), edge_index
    )


def gated_layer(
    op: Builder, maps: Value, edge: Value, weight: Value, edge_index: Value, *norm: Value
) -> tuple[Value, Any]:
    nodes, edges = _gated(op, maps, edge, weight, edge_index)
    return nodes, RESIDUAL_OPS["EdgeAGNReluAdd"].body(op, edges, edge_index, *norm)


GATED_OPS = {
    "GatedAggregate": Op("fffffi", "ff", gated_aggregate),
    "GatedNodes": Op("fffi", "f", lambda op, *inputs: _gated(op, *inputs)[0]),
    "GatedLayer": Op("fffiiiff", "ff", gated_layer),
}
