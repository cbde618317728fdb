"""How much memory a model's tensors take for each node and edge, read from their shapes."""

import math
from collections import Counter

import onnx_ir as ir

from ..graphs import Schema
from .ops import fused

_EDGES_PER_NODE = 10  # Only used to say which step is the busiest.


def widest_row(model: ir.Model) -> int:
    """Return the most elements that any tensor holds for one row of its free axis."""
    values = [*model.graph.inputs, *(v for node in model.graph.all_nodes() for v in node.outputs)]
    widths = [_elements_per_row(value) for value in values]
    for node in model.graph.all_nodes():
        if node.op_type == "FusedRows":  # Without kernels, each of its steps is a whole tensor.
            widths += [step.width for step in fused.parse(node.attributes["program"].as_string())]
    return max([1, *widths])


def live_bytes(model: ir.Model, schema: Schema) -> dict[str, int]:
    """Return the bytes for each node, edge and so on, at the step where most tensors are alive.

    A tensor with two free axes, such as a dense adjacency matrix, counts under "nodes * nodes".
    """
    axis_of_size = {}
    for value in model.graph.inputs:
        for dimension, axis in schema.inputs[str(value.name)].counted_axes.items():
            axis_of_size[(value.shape or ())[dimension]] = axis
    # A size that is none of the inputs', such as edges plus self-loops, counts as edges.
    other_axis = next(iter([*schema.axes.edges, *schema.axes.nodes]), None)

    def cost(value: ir.Value) -> Counter[str]:
        free = [size for size in value.shape or () if not isinstance(size, int)]
        axes = [axis_of_size[size] for size in free if size in axis_of_size]
        key = " * ".join(axes) or other_axis
        itemsize = int(value.dtype.itemsize) if value.dtype else 4
        return Counter({key: _elements_per_row(value) * itemsize} if key else {})

    last_use = {value: node for node in model.graph for value in node.inputs}
    alive = sum(map(cost, model.graph.inputs), Counter())
    steps = [alive]
    for node in model.graph:
        alive = sum(map(cost, node.outputs), alive)
        steps.append(alive)
        for value in {*node.inputs, *node.outputs}:
            is_temporary = value and value.producer() and not value.is_graph_output()
            if value and is_temporary and last_use.get(value, node) is node:
                alive = alive - cost(value)

    def weight(key: str) -> int:
        return 1 if key in schema.axes.nodes else _EDGES_PER_NODE ** (1 + 2 * key.count(" * "))

    return dict(max(steps, key=lambda step: sum(weight(key) * step[key] for key in step)))


def _elements_per_row(value: ir.Value) -> int:
    if value.shape is None or value.shape.is_static():
        return 0
    return math.prod(size for size in value.shape if isinstance(size, int))
