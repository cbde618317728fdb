"""How much memory a graph's tensors take for each node and edge, read from their shapes."""

import math
from collections import Counter

import onnx_ir as ir

from ..graphs import Schema
from ..graphs.schema import EDGES, NODES

_EDGES_A_NODE = 10  # Only used to say which moment is the busiest.


def widest_row(model: ir.Model) -> int:
    """The most elements that any tensor holds for one row of its free axis."""
    values = [*model.graph.inputs, *(v for node in model.graph.all_nodes() for v in node.outputs)]
    return max((_row(value) for value in values), default=1) or 1


def live_bytes(model: ir.Model, schema: Schema) -> dict[str, int]:
    """The bytes for each node, edge and so on, at the step where most are alive."""
    names = {
        size: what
        for value in model.graph.inputs
        for size, what in zip(value.shape or (), schema.inputs[str(value.name)].shape, strict=True)
        if isinstance(what, str)
    }

    def cost(value: ir.Value) -> Counter[str]:
        free = [size for size in value.shape or () if not isinstance(size, int)]
        # A size that is none of the inputs', such as edges plus self-loops, counts as edges.
        what = names.get(free[0], EDGES) if free else NODES
        return Counter({what: _row(value) * int(value.dtype.itemsize if value.dtype else 4)})

    last_use = {value: node for node in model.graph for value in node.inputs}
    alive, moments = sum(map(cost, model.graph.inputs), Counter()), []
    for node in model.graph:
        alive = sum(map(cost, node.outputs), alive)
        moments.append(alive)
        for value in {*node.inputs, *node.outputs}:
            if value and last_use.get(value, node) is node and not value.is_graph_output():
                alive = alive - cost(value) if value.producer() else alive
    return dict(max(moments, key=lambda m: m[NODES] + _EDGES_A_NODE * m[EDGES], default=alive))


def _row(value: ir.Value) -> int:
    if value.shape is None or value.shape.is_static():
        return 0
    return math.prod(size for size in value.shape if isinstance(size, int))
