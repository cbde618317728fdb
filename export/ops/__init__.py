"""The ops of the `gnnserve` domain, and their bodies in standard ONNX ops.

`table.py` lists the ops. A body is what runs on CUDA, and wherever our kernels are not loaded.

Bodies use gathers and `ScatterElements`. `ScatterND` with a reduction races on the CPU, sorts
are slow on a GPU, and prefix sums lose digits and carry one graph's NaN into the next.

A kernel replaces a stored body by name, so a released op never changes its signature or its maths.
"""

from collections.abc import Callable
from functools import partial

import onnx_ir as ir
from onnx_ir import Value

from . import fused
from .builder import DOMAIN, Builder
from .table import OPS


def function(name: str, opset: int) -> ir.Function:
    """Return the model-local function that defines the op `name`."""
    names = [argument.name for argument in OPS[name].arguments]
    return ir.Function(DOMAIN, name, graph=_body(OPS[name].body, names, opset), attributes=())


def functions_for(graph: ir.Graph, opset: int) -> list[ir.Function]:
    """Return the functions that define all the `gnnserve` nodes of a graph."""
    nodes = {node.op_identifier(): node for node in graph.all_nodes() if node.domain == DOMAIN}
    return [
        _fused_function(node, opset)
        if node.op_type == fused.NAME
        else function(node.op_type, opset)
        for _, node in sorted(nodes.items())
    ]


def _fused_function(node: ir.Node, opset: int) -> ir.Function:
    """Return a `FusedRows` node's own function, which its `overload` tells from the others."""
    steps = fused.parse(node.attributes["program"].as_string())
    names = [f"input_{number}" for number in range(len(node.inputs))]
    graph = _body(partial(fused.body, steps), names, opset)
    program = ir.Attr("program", ir.AttributeType.STRING, None)
    return ir.Function(DOMAIN, fused.NAME, node.overload, graph=graph, attributes=[program])


def _body(
    build: Callable[..., Value | tuple[Value, ...]], names: list[str], opset: int
) -> ir.Graph:
    op = Builder()
    inputs = [Value(name=name) for name in names]
    result = build(op, *inputs)
    outputs = result if isinstance(result, tuple) else (result,)
    return ir.Graph(inputs, outputs, nodes=op.nodes, opset_imports={"": opset})
