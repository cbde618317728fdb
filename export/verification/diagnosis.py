"""Finds the op at which a file first parts from its module, and the line that called it."""

import operator
import re
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.fx import Interpreter, Node

from ...runtime import native, open_session
from ..errors import line_of
from ..translation.to_onnx import Captured
from .comparing import TOLERANCE, Mismatch, relative_error

_UNSEEN = (
    "; the file does what was traced, so the module depends on something that tracing does not "
    "see, such as Python state, a branch on a size, or a value taken out of a tensor"
)


def locate(mismatch: Mismatch, captured: Captured, draft: Path) -> str:
    """What to add to the mismatch's message."""
    nodes: dict[str, Node] = {node.name: node for node in captured.program.graph.nodes}
    if named := re.search(r"node_(\w+?)(__\d+)?\b", str(mismatch)):
        return _blame(nodes[named[1]]) if named[1] in nodes else ""
    try:
        in_file, in_torch = (
            _file_values(mismatch, draft, set(nodes)),
            _torch_values(mismatch, captured),
        )
    except Exception:  # The mismatch stands, and is reported without a place.
        return ""
    outputs = zip(
        captured.program.graph_signature.user_outputs, mismatch.trial.expected, strict=True
    )
    in_file |= {str(node): in_file[name] for node, name in outputs}
    for name, node in nodes.items():
        value = in_torch.get(name) if name in in_file else None
        if isinstance(value, Tensor) and relative_error(in_file[name], value.numpy()) > TOLERANCE:
            return _blame(node)
    return _UNSEEN


def _blame(node: Node) -> str:
    if node.target is operator.getitem:  # One of an op's several results.
        node = node.all_input_nodes[0]
    return f"; it first goes wrong at {node.target}{line_of(node.stack_trace or '')}"


def _file_values(mismatch: Mismatch, draft: Path, wanted: set[str]) -> dict[str, Any]:
    model = onnx.load(draft)
    model.graph.output.extend(value for value in model.graph.value_info if value.name in wanted)
    onnx.save(model, draft)
    with native.forcing_kernels(mismatch.kernels):
        session = open_session(draft, "cpu", 1)
    values = session.run(None, {name: t.numpy() for name, t in mismatch.trial.inputs.items()})
    return dict(zip((output.name for output in session.get_outputs()), values, strict=True))


@torch.no_grad()
def _torch_values(mismatch: Mismatch, captured: Captured) -> dict[str, Any]:
    program, given = captured.program, iter(mismatch.trial.inputs.values())
    stored = {**program.state_dict, **program.constants}
    arguments = [
        next(given).clone() if spec.target is None else stored[spec.target]
        for spec in program.graph_signature.input_specs
    ]
    interpreter = Interpreter(program.graph_module, garbage_collect_values=False)
    interpreter.run(*arguments)
    return {node.name: getattr(v, "data", v) for node, v in interpreter.env.items()}
