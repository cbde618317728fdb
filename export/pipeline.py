"""Capture, describe, verify, and only then put the file in place."""

import copy
import math
import os
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir
import torch
from torch import Tensor, nn

from ..graphs import Schema
from ..runtime import metadata
from .axes import Dims, Tensors, input_dims, input_spec, output_spec, sizes_of
from .builder import DOMAIN
from .capture import capture
from .errors import ExportError
from .samples import fresh_samples
from .verification import verify

DEFAULT_OPSET = 18
OPSETS = range(18, 24)


@dataclass(frozen=True)
class Report:
    path: Path
    opset: int
    ops: dict[str, int]  # The `gnnserve` nodes in the file.
    largest_error: float  # Against torch, as a share of the output's scale.

    def __str__(self) -> str:
        ops = ", ".join(f"{count} {name}" for name, count in self.ops.items()) or "none"
        return (
            f"{self.path}: opset {self.opset}, verified to {self.largest_error:.1e} of the "
            f"output's scale\ngnnserve nodes: {ops}"
        )


def export_model(
    module: nn.Module,
    example: Mapping[str, Tensor],
    path: str | os.PathLike[str],
    *,
    opset: int = DEFAULT_OPSET,
    dims: Dims | None = None,
) -> Report:
    """Write `module` to `path`, with free node, edge and graph counts.

    `example` holds `forward`'s keyword arguments, which name the file's inputs. For any that does
    not have one of PyG's names, `dims` says what its axes count: `{"h": {0: "nodes"}}`.

    The file is run against the module on graphs of other sizes. A mismatch raises `ExportError`
    and writes nothing. The module is left as it was.
    """
    example = {name: tensor.detach().cpu() for name, tensor in example.items()}
    dims = input_dims(example, dims or {})
    return export_verified(module, example, fresh_samples(example, dims), dims, Path(path), opset)


def export_verified(
    module: nn.Module,
    example: Tensors,
    samples: Mapping[str, Tensors],
    dims: Dims,
    path: Path,
    opset: int,
    task: str | None = None,
    details: dict[str, Any] | None = None,
) -> Report:
    """Trace on `example`, and verify on `samples`, whose keys describe them."""
    if opset not in OPSETS:
        raise ExportError(f"opset must be from {OPSETS[0]} to {OPSETS[-1]}, but is {opset}")
    if path.is_dir() or not path.parent.is_dir():
        raise ExportError(f"{path}: {'is a folder' if path.is_dir() else 'no such folder'}")
    module = copy.deepcopy(module).cpu().eval()
    with torch.no_grad():
        expected = {case: _named(module(**inputs)) for case, inputs in samples.items()}
    sizes = [sizes_of(inputs, dims) for inputs in samples.values()]
    schema = Schema(
        {name: input_spec(tensor, dims[name]) for name, tensor in example.items()},
        {
            name: output_spec([outputs[name] for outputs in expected.values()], sizes)
            for name in next(iter(expected.values()))
        },
    )
    model = capture(module, example, dims, list(schema.outputs), opset)
    ops = dict(Counter(node.op_type for node in model.graph.all_nodes() if node.domain == DOMAIN))
    described = metadata.Metadata(task, schema, opset, ops, _widest_row(model), details or {})
    model.metadata_props[metadata.KEY] = described.to_json()
    _name_axes(model, schema)

    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".gnnserve-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(ir.to_proto(model).SerializeToString())
        onnx.checker.check_model(draft)
        largest_error = verify(draft, samples, expected)
        draft.replace(path)
    return Report(path, opset, ops, largest_error)


def _named(result: Tensor | tuple[Tensor, ...]) -> Tensors:
    if isinstance(result, Tensor):
        return {"output": result}
    return {f"output_{number}": tensor for number, tensor in enumerate(result)}


def _widest_row(model: ir.Model) -> int:
    values = [*model.graph.inputs, *(v for node in model.graph.all_nodes() for v in node.outputs)]
    shapes = [value.shape for value in values if value.shape and value.shape.is_dynamic()]
    return max((math.prod(d for d in shape if isinstance(d, int)) for shape in shapes), default=1)


def _name_axes(model: ir.Model, schema: Schema) -> None:
    specs = schema.inputs | schema.outputs
    for value in [*model.graph.inputs, *model.graph.outputs]:
        value.shape = ir.Shape([None if d == "any" else d for d in specs[str(value.name)].shape])
