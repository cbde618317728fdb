"""The rule that makes one op of a GatedGCN layer's work on edges."""

import numpy as np
from onnx_ir import Node, Value
from onnx_ir.convenience import replace_all_uses_with

from ..ops.builder import Builder
from .linear import Map
from .matching import constant, has_one_use, inputs_of, made_by, ours, rows_of, shaped


def gated_layer(gate: Node, op: Builder) -> Value | None:
    """GatedAggregate(four Linear(x), Linear(e)), and its edges' norm  ->  GatedLayer(Linear(x), e)

    If nothing needs the edges, as in a last layer, it is GatedNodes, which never writes them.
    Declines if the edges go anywhere but into a norm with a Relu and a residual.
    """
    if gate.op_type != "GatedAggregate":
        return None
    *values, edge_index = inputs_of(gate)
    maps = [found for value in values if (found := Map.of(value))]
    if len(maps) != len(values) or len({id(found.x) for found in maps[:4]}) != 1:
        return None
    own, message, at_target, at_source, edge = maps
    weight = np.hstack([found.weight for found in (own, at_target, at_source, message)])
    bias = np.hstack([own.bias, at_target.bias + edge.bias, at_source.bias, message.bias])
    merged = shaped(Map(own.x, weight, bias).emit(op), (own.x.shape or [None])[0], len(bias))
    inputs, edges = (merged, edge.x, edge.weight, edge_index), gate.outputs[1]
    if not edges.uses() and not edges.is_graph_output():
        return ours(op, "GatedNodes", *inputs)[0]
    norm = edges.consumers()[0] if has_one_use(edges) else None
    rest = (
        norm
        and norm.graph is gate.graph
        and _norm_inputs(op, norm, edges, edge_index, len(edge.bias))
    )
    if not (norm and rest) or _depends_on(inputs_of(norm)[1:], gate):
        return None
    nodes, normed = ours(op, "GatedLayer", *inputs, *rest)
    old = norm.outputs[0]
    normed.name, normed.shape, normed.type, old.name = (
        old.name,
        old.shape,
        old.type,
        f"{old.name}_replaced",
    )
    replace_all_uses_with(old, normed, replace_graph_outputs=True)
    return nodes


def _norm_inputs(
    op: Builder, norm: Node, edges: Value, edge_index: Value, width: int
) -> list[Value]:
    """batch, count, weights and residual. A graph-wise norm is AGN with two weights of 0."""
    if norm.op_type not in ("EdgeAGNReluAdd", "GraphNormReluAdd"):
        return []
    x, by, *rest = inputs_of(norm)
    if norm.op_type == "EdgeAGNReluAdd" and x is edges and by is edge_index:
        return rest
    owner = rows_of(by) if norm.op_type == "GraphNormReluAdd" and x is edges else None
    target = owner and made_by(owner[1], "Gather")
    if not (owner and target and inputs_of(target)[0] is edge_index):
        return []
    if constant(inputs_of(target)[1]) != 1 or target.attributes.get_int("axis", 0) != 0:
        return []
    count, weights, residual = rest
    return [owner[0], count, op.Concat(np.zeros((2, width)), weights, axis=0), residual]


def _depends_on(values: list[Value], node: Node) -> bool:
    seen, waiting = set(), [value.producer() for value in values]
    while waiting:
        if (earlier := waiting.pop()) is not None and earlier not in seen:
            seen.add(earlier)
            waiting += earlier.predecessors()
    return node in seen
