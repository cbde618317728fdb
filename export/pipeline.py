"""Trace, rewrite, verify, and only then put the file in place."""

import os
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir
import torch
from torch import nn

from ..graphs import Schema
from ..runtime import metadata
from . import footprint
from .errors import ExportError
from .inputs.axes import Dims, Tensors, input_dims, input_spec, output_spec, sizes_of
from .inputs.calling import Caller
from .inputs.samples import CASES
from .inputs.trials import make_trials
from .ops.builder import DOMAIN
from .tracing.torch_export import trace
from .translation.to_onnx import capture, quiet
from .verification.batch_independence import can_merge
from .verification.comparing import Mismatch, Trial, verify
from .verification.diagnosis import locate

DEFAULT_OPSET = 18
OPSETS = range(17, 24)
_MOST_BYTES = 2**31 - 2**20


@dataclass(frozen=True)
class Report:
    path: Path
    opset: int
    ops: dict[str, int]  # The `gnnserve` nodes that the module was rewritten to.
    largest_error: float  # Against torch, as a share of the output's scale.
    needs_kernels: list[str]  # Ops with no standard form at this opset.
    mergeable: bool  # Whether graphs may share a batch.
    skipped: list[str]  # Cases that the module itself cannot run.
    counts: dict[str, str]  # Integer arguments that were taken for counts, and of what.

    def __str__(self) -> str:
        lines = [
            f"{self.path}: opset {self.opset}, largest error {self.largest_error:.1e} of the scale",
            "rewritten to: " + (", ".join(f"{n} {op}" for op, n in self.ops.items()) or "nothing"),
            "needs the kernel library for: " + (", ".join(self.needs_kernels) or "nothing"),
        ]
        lines += [f"{name} follows the number of {what}" for name, what in self.counts.items()]
        if not self.mergeable:
            lines.append(
                "graphs run one at a time: they cannot be shown to give the same in a batch"
            )
        if self.skipped:
            lines.append(
                f"not verified, as the module itself fails, with: {'; '.join(self.skipped)}"
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class ExportOptions:
    """What is known of a model beyond its code. One that was trained here has a `task`."""

    merge: bool = True
    task: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    schema: Schema | None = None  # With its column names, categories and limits.
    samples: Mapping[str, Tensors] | None = None  # For inputs that are more than a graph.


def export_model(
    module: nn.Module,
    example: Any,
    path: str | os.PathLike[str],
    *,
    opset: int = DEFAULT_OPSET,
    dims: Dims | None = None,
    merge: bool = True,
) -> Report:
    """Write `module` to `path`, with free node, edge and graph counts.

    `example` holds `forward`'s keyword arguments, which name the file's inputs, or is the PyG
    `Data` or `Batch` that `forward` takes. Where names and sizes do not show what a tensor's axes
    count, `dims` says so: `{"h": {0: "nodes"}}`. With `merge=False`, graphs always run alone.

    The file is run against the module on graphs of other sizes. A mismatch raises `ExportError`
    and writes nothing. The module is left as it was.
    """
    return export_with_options(
        ExportOptions(merge=merge), module, example, Path(path), opset, dims or {}
    )


def export_with_options(
    options: ExportOptions, module: nn.Module, example: Any, path: Path, opset: int, dims: Dims
) -> Report:
    if opset not in OPSETS:
        raise ExportError(f"opset must be from {OPSETS[0]} to {OPSETS[-1]}, but is {opset}")
    if path.is_dir() or not path.parent.is_dir():
        raise ExportError(
            f"{path} is a folder" if path.is_dir() else f"{path.parent}: no such folder"
        )
    weights = (tensor for tensor in module.parameters() if not nn.parameter.is_lazy(tensor))
    if sum(tensor.nbytes for tensor in weights) > _MOST_BYTES:
        raise ExportError("the weights are past the 2 GB that one ONNX file can hold")
    with quiet(), torch.random.fork_rng([]):
        caller = Caller(module, example)
        dims = input_dims(caller.example, dims)
        if options.samples is None:
            traced, trials, noise = make_trials(caller, dims)
        else:
            traced, noise = caller.example, False
            trials = {case: Trial(s, caller.answer(s)) for case, s in options.samples.items()}
        schema = _schema(caller.example, dims, list(trials.values()), options.schema)
        captured = capture(trace(caller, traced, dims), [*schema.inputs], [*schema.outputs], opset)
        mergeable = options.merge and can_merge(caller, dims, schema, noise)

    model, needs_kernels = captured.model, captured.needs_kernels
    ops = dict(Counter(node.op_type for node in model.graph.all_nodes() if node.domain == DOMAIN))
    sizes = (footprint.widest_row(model), footprint.live_bytes(model, schema))
    model.metadata_props[metadata.KEY] = metadata.Metadata(
        options.task, schema, opset, ops, needs_kernels, *sizes, mergeable, options.details
    ).to_json()
    _name_axes(model, schema)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".gnnserve-") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(ir.to_proto(model).SerializeToString())
        try:
            onnx.checker.check_model(draft)
            error = verify(
                draft, trials, bool(needs_kernels), caller.answer, caller.answer_in_doubles
            )
        except onnx.checker.ValidationError as invalid:
            raise ExportError(f"the file is not valid ONNX: {invalid}") from None
        except Mismatch as mismatch:
            raise ExportError(f"{mismatch}{locate(mismatch, captured, draft)}") from None
        draft.replace(path)
    skipped = [] if options.samples else [case for case in CASES if case not in trials]
    mergeable |= bool(options.samples)  # Such a model's own code does the merging.
    return Report(path, opset, ops, error, needs_kernels, mergeable, skipped, caller.counts)


def _schema(example: Tensors, dims: Dims, trials: list[Trial], known: Schema | None) -> Schema:
    sizes = [sizes_of(trial.inputs, dims) for trial in trials]
    outputs = {
        name: output_spec([trial.expected[name] for trial in trials], sizes)
        for name in trials[0].expected
    }
    if clash := outputs.keys() & example.keys():
        raise ExportError(f"{min(clash)} names both an input and an output: rename the output")
    inputs = {name: input_spec(tensor, dims[name]) for name, tensor in example.items()}
    return Schema(inputs, outputs) if known is None else replace(known, outputs=outputs)


def _name_axes(model: ir.Model, schema: Schema) -> None:
    specs = schema.inputs | schema.outputs
    for value in [*model.graph.inputs, *model.graph.outputs]:
        value.shape = ir.Shape([None if d == "any" else d for d in specs[str(value.name)].shape])
