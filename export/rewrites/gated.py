"""The GatedGCN fusion: one op for all of a layer's work on edges.

For an edge from j to i, with five linear maps A to E, a layer computes

    e'_ij = C e_ij + D h_i + E h_j
    h'_i  = A h_i + Σ_j sigmoid(e'_ij) B h_j / (Σ_j sigmoid(e'_ij) + 1e-6)

The zoo's layer calls one op for the sums, which `translation/zoo_ops.py` writes as
`GatedAggregate`. So traced, a layer is five linear maps, that op, and a norm of the edges with its
ReLU and residual. Each step writes an E x d tensor.

After this rule, the four maps of the nodes are one `Linear`, and the rest is one `GatedLayer`,
which takes a tile of edges through every step while it is in cache. Its kernel is
`runtime/kernels/ops/gated_layer.h`.
"""

import numpy as np
from onnx_ir import Node, Value

from ..ops.builder import Builder
from .applying import Declined, add_op, take_over
from .linear import LinearMap
from .matching import as_gather, has_one_use, inputs_of, named_inputs, row_number

# The order in which `GatedLayer` takes the nodes' maps, side by side.
_NODE_MAPS = ("own", "at_target", "at_source", "message")


def gated_layer(gate: Node, op: Builder) -> Value | None:
    """GatedAggregate(four Linear(x), Linear(e)), and its edges' norm  ->  GatedLayer(Linear(x), e)

    If nothing needs the edges, as in a last layer, it becomes GatedNodes, which never writes them.
    """
    if gate.op_type != "GatedAggregate":
        return None
    inputs = _merge_maps(op, named_inputs(gate))
    _, edges = gate.outputs
    if not edges.uses() and not edges.is_graph_output():
        return add_op(op, "GatedNodes", **inputs)[0]

    if not has_one_use(edges) or edges.consumers()[0].graph is not gate.graph:
        raise Declined("the edges are needed before their norm")
    (norm,) = edges.consumers()
    norm_inputs = _norm_inputs(op, norm, edges, inputs["edge_index"])
    if _depends_on([value for value in inputs_of(norm) if value is not edges], gate):
        raise Declined("another input of the edges' norm is computed from this layer's nodes")
    nodes, normalised_edges = add_op(op, "GatedLayer", **inputs, **norm_inputs)
    take_over(norm.outputs[0], normalised_edges)
    return nodes


def _merge_maps(op: Builder, inputs: dict[str, Value]) -> dict:
    """Return the inputs of `GatedNodes`, given those of `GatedAggregate`."""
    maps = {}
    for name in (*_NODE_MAPS, "edge"):
        maps[name] = LinearMap.of(inputs[name])
        if maps[name] is None:
            raise Declined(f"its input {name} is not a linear map with constant weights")
    x = maps["own"].x
    if any(maps[name].x is not x for name in _NODE_MAPS):
        raise Declined("its four maps of the nodes have different inputs")
    biases = {name: maps[name].bias for name in _NODE_MAPS}
    # Every edge adds one row of at_target, so that can carry the bias of the edges' map.
    biases["at_target"] = biases["at_target"] + maps["edge"].bias
    weight = np.hstack([maps[name].weight for name in _NODE_MAPS])
    return {
        "maps": LinearMap(x, weight, np.hstack(list(biases.values()))).build(op),
        "edge": maps["edge"].x,
        "weight": maps["edge"].weight,
        "edge_index": inputs["edge_index"],
    }


def _norm_inputs(op: Builder, norm: Node, edges: Value, edge_index: Value) -> dict[str, Value]:
    """Return `GatedLayer`'s inputs batch, count, weights and residual."""
    if norm.op_type not in ("EdgeAGNReluAdd", "GraphNormReluAdd"):
        raise Declined("the edges do not go into a norm with a ReLU and a residual")
    inputs = named_inputs(norm)
    if inputs.pop("x") is not edges:
        raise Declined("the edges are the norm's residual, and not its input")
    if norm.op_type == "EdgeAGNReluAdd":
        if inputs.pop("edge_index") is not edge_index:
            raise Declined("the norm is over other edges")
        return inputs

    # A graph-wise norm by batch[target] is AGN whose first two weights are 0.
    gathered = as_gather(inputs["batch"])
    target = gathered.rows.producer() if gathered and row_number(gathered.rows) == 1 else None
    if not (gathered and target and inputs_of(target)[0] is edge_index):
        raise Declined("the norm does not group the edges by their targets' graphs")
    zeros = op.Expand(0.0, op.Concat([2], op.Shape(inputs["weights"], start=1), axis=0))
    weights = op.Concat(zeros, inputs["weights"], axis=0)
    return inputs | {"batch": gathered.table, "weights": weights}


def _depends_on(values: list[Value], node: Node) -> bool:
    """Return whether any of `values` is computed from an output of `node`."""
    seen = set()
    waiting = [value.producer() for value in values]
    while waiting:
        earlier = waiting.pop()
        if earlier is not None and earlier not in seen:
            seen.add(earlier)
            waiting += earlier.predecessors()
    return node in seen
