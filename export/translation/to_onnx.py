"""Turns a traced program into the ONNX model that is written: the steps, in their order."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxscript import version_converter
from torch.export import ExportedProgram

from ..errors import ExportError, cause_of, origin_of
from ..ops.builder import DOMAIN
from ..rewrites import rewrite
from .coverage import untested_ops
from .input_checks import attach_assertions, number_checks
from .lowering import attach_bodies, lower_to_17
from .optimising import optimise
from .registry import decompose
from .translator import translate
from .workarounds import work_around_kernels


@dataclass(frozen=True)
class Captured:
    model: ir.Model
    program: ExportedProgram  # Its nodes name the model's values, and know the user's lines.
    needs_kernels: list[str]  # Our ops that have no standard form at this opset.
    untested_ops: list[str]  # The program's aten ops that the op test does not cover.


def capture(
    program: ExportedProgram, inputs: Sequence[str], outputs: Sequence[str], opset: int
) -> Captured:
    """Translate, optimise and fuse `program`, with these names for its inputs and outputs."""
    try:
        program = decompose(program)
    except Exception as error:  # torch traces the program again, and may raise anything.
        raise ExportError(f"the module cannot be exported: {cause_of(error)}") from error
    model = translate(program, inputs, outputs)
    optimise(model)
    if opset > 18:
        version_converter.convert_version(model, opset, fallback=True)
    rewrite(model, fuse_rows=opset >= 18)
    work_around_kernels(model.graph)
    attach_assertions(model, len(outputs))
    _refuse_racing_scatters(model)
    if opset == 17:
        lower_to_17(model)
    if model.opset_imports[""] != opset:
        raise ExportError(f"the model cannot be converted to opset {opset}: use 18")

    model.opset_imports[DOMAIN] = 1
    passes.RemoveUnusedOpsetsPass()(model)
    needs_kernels = attach_bodies(model, opset)
    # Metadata may hold stack traces, and with them the paths of the exporting machine.
    passes.ClearMetadataAndDocStringPass()(model)
    number_checks(model)
    passes.NameFixPass()(model)
    return Captured(model, program, needs_kernels, untested_ops(program))


@contextmanager
def quiet() -> Iterator[None]:
    """Silence torch's warnings about its own internals. Verification finds what matters."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _refuse_racing_scatters(model: ir.Model) -> None:
    for node in model.graph.all_nodes():
        if (
            node.op_type == "ScatterND"
            and node.attributes.get_string("reduction", "none") != "none"
        ):
            raise ExportError(f"a ScatterND with a reduction races on a CPU{origin_of(node)}")
