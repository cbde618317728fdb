"""From a traced program to an ONNX graph in which segment statistics are our nodes."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import onnx_ir as ir
import onnxscript.optimizer
import torch
from onnx_ir.passes import common as passes
from torch.export import ExportedProgram

from ..errors import ExportError, line_of, origin_of
from ..ops.builder import DOMAIN
from ..rewrites import rewrite
from .lowering import attach_bodies, lower_to_17
from .zoo_ops import translation_table


@dataclass(frozen=True)
class Captured:
    model: ir.Model
    program: ExportedProgram  # Its nodes name the model's values, and know the user's lines.
    needs_kernels: list[str]


def capture(
    program: ExportedProgram, inputs: Sequence[str], outputs: Sequence[str], opset: int
) -> Captured:
    try:
        exported = torch.onnx.export(
            program,
            input_names=inputs,
            output_names=outputs,
            opset_version=max(opset, 18),
            custom_translation_table=translation_table(),
            optimize=False,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise ExportError(_untranslatable(error, program)) from error
    assert exported is not None and exported.exported_program is not None
    model = exported.model
    model.opset_imports[DOMAIN] = 1
    onnxscript.optimizer.optimize(model)
    rewrite(model)
    if any(node.domain == DOMAIN for node in model.graph.all_nodes()):
        model.opset_imports[DOMAIN] = 1  # The optimiser drops it from a graph with no segments.
    for node in model.graph.all_nodes():
        if (
            node.op_type == "ScatterND"
            and node.attributes.get_string("reduction", "none") != "none"
        ):
            raise ExportError(f"a ScatterND with a reduction races on a CPU{origin_of(node)}")
    if opset == 17:
        lower_to_17(model)
    if model.opset_imports[""] != opset:
        raise ExportError(f"torch wrote opset {model.opset_imports['']}, not the {opset} asked for")
    needs_kernels = attach_bodies(model, opset)
    # Node metadata holds stack traces, and with them the paths of the exporting machine.
    passes.ClearMetadataAndDocStringPass()(model)
    model.graph.metadata_props.clear()
    passes.NameFixPass()(model)
    return Captured(model, exported.exported_program, needs_kernels)


@contextmanager
def quiet() -> Iterator[None]:
    """The exporter warns of its own internals. What matters, verification finds."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _untranslatable(error: BaseException, program: ExportedProgram) -> str:
    """torch wraps the cause several times, and somewhere in between it names the node."""
    text = ""
    while error.__cause__ is not None:
        error = error.__cause__
        text += f"{error}\n"
    op = re.search(r"target=torch\.ops\.([\w.]+)", text)
    place = line_of(text)
    if op and not place:  # It may have been renamed on the way, as from aten.special_x to prims.x.
        name = op[1].split(".")[1]
        stacks = (node.stack_trace for node in program.graph.nodes if name in str(node.target))
        place = line_of(next(stacks, None) or "")
    cause = str(error).strip().splitlines()[0]
    if op and cause.startswith("No ONNX function"):
        return f"{op[1]} has no ONNX form{place}"
    return f"{op[1] if op else 'the module'} cannot be exported: {cause:.300}{place}"
