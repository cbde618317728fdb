"""Rewrites of the ONNX graph that save a pass over memory."""

import onnx_ir as ir

from .bodies import NORM_OPS, OPS
from .builder import DOMAIN


def fuse(graph: ir.Graph) -> None:
    for node in list(graph):
        _fuse_residual(graph, node)


def _fuse_residual(graph: ir.Graph, add: ir.Node) -> None:
    """Add(residual, Relu(Norm(...)))  ->  NormReluAdd(..., residual)

    Declines if the residual is broadcast, or if anything else needs the values in between.
    """
    if add.op_type != "Add":
        return
    for residual, activated in (add.inputs, add.inputs[::-1]):
        activation = _sole_producer(activated)
        norm = _sole_producer(activation.inputs[0]) if activation and activation.inputs else None
        if activation is None or norm is None or norm.op_type not in NORM_OPS:
            continue
        name = f"{norm.op_type}{activation.op_type}Add"
        if name in OPS and residual and residual.shape and residual.shape == norm.outputs[0].shape:
            fused = ir.node(name, [*norm.inputs, residual], domain=DOMAIN)
            ir.convenience.replace_nodes_and_values(
                graph, add, [add, activation, norm], [fused], add.outputs, fused.outputs
            )
            return


def _sole_producer(value: ir.Value | None) -> ir.Node | None:
    """The node that makes `value`, if that value has one use."""
    if value is None or len(value.uses()) != 1 or value.is_graph_output():
        return None
    return value.producer()
