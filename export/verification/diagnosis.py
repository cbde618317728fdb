"""Finds the op at which an answer first goes wrong, and the line that called it."""

import operator
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx import Interpreter, Node

from ...runtime import open_session
from ..errors import line_of
from ..inputs.signature import Signature, Tensors
from ..inputs.unions import disjoint_union
from .aten_nodes import op_name
from .checking import Mismatch, as_arrays
from .comparing import TOLERANCE, differences, relative_error, spreads

_NOT_TRACED = (
    "; the file does what was traced, so the module depends on something that tracing does not "
    "see, such as Python state, a branch on a size, or a value taken out of a tensor"
)


def locate(mismatch: Mismatch, program: ExportedProgram, draft: Path) -> str:
    """Return where the file parts from the program, as the end of the mismatch's message."""
    nodes: dict[str, Node] = {node.name: node for node in program.graph.nodes}
    if named := re.search(r"node_(\w+?)(__\d+)?\b", str(mismatch)):  # onnxruntime named a node.
        return _blame(nodes[named[1]]) if named[1] in nodes else ""
    try:
        in_file = _file_values(mismatch, draft, set(nodes))
        outputs = zip(program.graph_signature.user_outputs, mismatch.trial.expected, strict=True)
        in_file |= {str(node): in_file[name] for node, name in outputs}
        for node, value in _torch_values(program, mismatch.trial.inputs):
            if node.name in in_file and _differs(in_file[node.name], value.numpy()):
                return _blame(node)
    except Exception:  # The mismatch stands, and is reported without a place.
        return ""
    return _NOT_TRACED


def locate_mixing(
    program: ExportedProgram, signature: Signature, parts: Sequence[Tensors], position: int
) -> str:
    """Return where `parts[position]` first has other values in the batch than it has alone."""
    probe = parts[position]
    others = [part for at, part in enumerate(parts) if at != position % len(parts)]
    batch = disjoint_union(signature, [probe, *others] if position >= 0 else [*others, probe])
    # Only along an axis of the inputs is it known where the probe's rows lie.
    lengths = {
        (signature.length_of(a, probe), signature.length_of(a, batch)) for a in signature.axes
    }
    both = zip(_torch_values(program, probe), _torch_values(program, batch), strict=True)
    try:
        for (node, alone), (_, merged) in both:
            sizes = list(zip(alone.shape, merged.shape, strict=True))
            if alone.is_floating_point() and all(a == b or (a, b) in lengths for a, b in sizes):
                corner = tuple(slice(a) if position >= 0 else slice(b - a, b) for a, b in sizes)
                if relative_error(merged[corner].numpy(), alone.numpy()) > TOLERANCE:
                    return _blame(node)
    except Exception:  # The finding stands, and is reported without a place.
        return ""
    return ""


def _differs(actual: Any, expected: Any) -> bool:
    if actual.shape != expected.shape or expected.dtype.kind != "f" or expected.ndim < 2:
        return relative_error(actual, expected) > TOLERANCE
    # As in the check itself, each column has its own scale. A rough bound is enough here.
    columns = expected.reshape(-1, expected.shape[-1])
    errors = differences(actual, expected).reshape(columns.shape).max(0, initial=0)
    stands_out = (errors > 0.01 * spreads(columns)) & (spreads(columns) > 0)
    return relative_error(actual, expected) > TOLERANCE or bool(stands_out.any())


def _blame(node: Node) -> str:
    if node.target is operator.getitem:  # One of an op's several results.
        node = node.all_input_nodes[0]
    return f"; it first goes wrong at {node.target}{line_of(node.stack_trace or '')}"


def _file_values(mismatch: Mismatch, draft: Path, wanted: set[str]) -> dict[str, Any]:
    """Return the file's outputs, and those of its inner values that are named in `wanted`."""
    model = onnx.load(draft)
    model.graph.output.extend(value for value in model.graph.value_info if value.name in wanted)
    onnx.save(model, draft)
    session = open_session(draft, "cpu", 1, kernels=mismatch.kernels)
    values = session.run(None, as_arrays(mismatch.trial.inputs))
    return dict(zip((output.name for output in session.get_outputs()), values, strict=True))


def _torch_values(program: ExportedProgram, inputs: Tensors) -> Iterator[tuple[Node, Tensor]]:
    """Run a program one op at a time, and yield each op with the tensor that it gives."""
    given, stored = iter(inputs.values()), {**program.state_dict, **program.constants}
    interpreter = Interpreter(program.graph_module)
    interpreter.args_iter = (
        next(given).clone() if spec.target is None else stored[spec.target]
        for spec in program.graph_signature.input_specs
    )
    for node in program.graph.nodes:
        with torch.no_grad():
            value = interpreter.env[node] = interpreter.run_node(node)
        if isinstance(value, Tensor) and node.op == "call_function":
            yield node, value.detach()
        for finished in interpreter.user_to_last_uses.get(node, []):
            del interpreter.env[finished]


def notes_on_ties(program: ExportedProgram) -> list[str]:
    """Return a note on the first sort that leaves the order of equal values open, if one does."""
    for node in program.graph.nodes:
        if op_name(node) in ("sort", "topk") and not node.kwargs.get("stable"):
            return [
                "where values are equal, the file's sort keeps their order and torch's may not; if "
                f"that matters, use sort(stable=True){line_of(node.stack_trace or '')}"
            ]
    return []
