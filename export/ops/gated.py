"""Bodies of the ops that do GatedGCN's work on edges."""

from onnx_ir import Value

from .builder import Builder
from .norms import agn
from .rowwise import sigmoid
from .segments import rows, segment_sum

# Part of the released ops' maths, like its twin in the kernel. It must not follow the zoo's.
GATE_EPSILON = 1e-6


def gated_aggregate(
    op: Builder,
    own: Value,
    message: Value,
    at_target: Value,
    at_source: Value,
    edge: Value,
    edge_index: Value,
) -> tuple[Value, Value]:
    source, target = op.Gather(edge_index, 0), op.Gather(edge_index, 1)
    nodes = rows(op, own)
    edge = op.Add(op.Add(edge, op.Gather(at_target, target)), op.Gather(at_source, source))
    gate = sigmoid(op, edge)
    received = segment_sum(op, op.Mul(gate, op.Gather(message, source)), target, nodes)
    gates = op.Add(segment_sum(op, gate, target, nodes), GATE_EPSILON)
    return op.Add(own, op.Div(received, gates)), edge


def _aggregate_from_maps(
    op: Builder, maps: Value, edge: Value, weight: Value, edge_index: Value
) -> tuple[Value, Value]:
    widths = op.Expand(op.Shape(weight, start=1), [4])
    own, at_target, at_source, message = op.node("Split", maps, widths, axis=1, outputs=4).outputs
    return gated_aggregate(
        op, own, message, at_target, at_source, op.MatMul(edge, weight), edge_index
    )


def gated_nodes(op: Builder, maps: Value, edge: Value, weight: Value, edge_index: Value) -> Value:
    nodes, _ = _aggregate_from_maps(op, maps, edge, weight, edge_index)
    return nodes


def gated_layer(
    op: Builder,
    maps: Value,
    edge: Value,
    weight: Value,
    edge_index: Value,
    batch: Value,
    count: Value,
    weights: Value,
    residual: Value,
) -> tuple[Value, Value]:
    nodes, edges = _aggregate_from_maps(op, maps, edge, weight, edge_index)
    normalised = agn(op, edges, edge_index, batch, count, weights, on_edges=True)
    return nodes, op.Add(residual, op.Relu(normalised))
