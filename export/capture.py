"""From a module to an ONNX graph in which our operators are single nodes."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import onnx_ir as ir
import onnxscript.optimizer
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass, NameFixPass
from torch import Tensor, nn

from .axes import Dims
from .bodies import function
from .builder import DOMAIN
from .errors import ExportError
from .fusion import fuse
from .translations import translation_table


def capture(
    module: nn.Module, example: Mapping[str, Tensor], dims: Dims, outputs: list[str], opset: int
) -> ir.Model:
    free = {name: dict.fromkeys(dims[name], torch.export.Dim.DYNAMIC) for name in example}
    try:
        with _quiet():
            program = torch.onnx.export(
                module,
                kwargs=dict(example),
                dynamic_shapes=free,
                output_names=outputs,
                opset_version=opset,
                custom_translation_table=translation_table(),
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise ExportError(f"torch cannot export the module: {cause}") from error
    assert program is not None
    model = program.model
    model.opset_imports[DOMAIN] = 1
    with _quiet():
        onnxscript.optimizer.optimize(model)
    if model.opset_imports[""] != opset:
        raise ExportError(f"torch wrote opset {model.opset_imports['']}, not the {opset} asked for")
    fuse(model.graph)
    for name in sorted({node.op_type for node in model.graph.all_nodes() if node.domain == DOMAIN}):
        body = function(name, opset)
        model.functions[body.identifier()] = body
    # Node metadata holds stack traces, and with them the paths of the exporting machine.
    ClearMetadataAndDocStringPass()(model)
    NameFixPass()(model)
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals. What matters, verification finds."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
