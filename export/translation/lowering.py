"""The last steps before a graph is written: our ops' bodies, and opset 17."""

import onnx
import onnx_ir as ir

from .. import ops as bodies
from ..errors import ExportError, origin_of


def attach_bodies(model: ir.Model, opset: int) -> list[str]:
    """Define each of our ops in the file. Returns those that have no standard form at `opset`."""
    bodiless = []
    for function in bodies.functions_for(model.graph, opset):
        if opset == 17 and not all(map(_lower_to_17, list(function))):
            bodiless.append(function.name)
        else:
            model.functions[function.identifier()] = function
    return bodiless


def lower_to_17(model: ir.Model) -> None:
    """Convert the model to opset 17 in place, or raise `ExportError`.

    torch writes no opset below 18, and its own conversion only warns when it fails.
    """
    for node in list(model.graph.all_nodes()):
        if node.domain == "" and not _lower_to_17(node):
            raise ExportError(
                f"{node.op_type} has no such form at opset 17: use 18{origin_of(node)}"
            )
    model.opset_imports[""] = 17
    model.ir_version = 8


def _lower_to_17(node: ir.Node) -> bool:
    """Rewrite `node` in place, and say whether it is then valid."""
    kind = node.op_type
    if onnx.defs.get_schema(kind, 18).since_version < 18:
        return True
    node.version = None
    if kind.startswith("Scatter"):
        return node.attributes.get_string("reduction", "none") not in ("max", "min")
    if kind == "Pad":
        return len(node.inputs) < 4 or node.inputs[3] is None
    if kind == "Split":
        node.attributes.pop("num_outputs", None)  # At 17 an uneven split fails verification.
        return True
    if not kind.startswith("Reduce"):
        return False
    given = node.inputs[1] if len(node.inputs) > 1 else None
    axes = given and ir.convenience.get_const_tensor(given)
    if (given and axes is None) or node.attributes.get_int("noop_with_empty_axes", 0):
        return False
    node.attributes.pop("noop_with_empty_axes", None)
    node.resize_inputs(1)
    if axes is not None and axes.size:
        node.attributes["axes"] = ir.AttrInt64s("axes", axes.numpy().ravel().tolist())
    return True
