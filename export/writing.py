"""Describes a model in its own metadata, and writes it out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from ..graphs import Schema
from ..runtime import metadata
from . import footprint
from .errors import ExportError
from .inputs.outputs import ANY, output_spec
from .inputs.trials import Trials
from .ops.builder import DOMAIN
from .translation.to_onnx import Captured


def schema_of(trials: Trials, known: Schema | None) -> Schema:
    """Return the file's schema. What its outputs' axes count is read from the trials."""
    signature = trials.plan.signature
    cases = list(trials.cases.values())
    if len({tuple(trial.expected) for trial in cases}) > 1:
        raise ExportError(
            "the module returns other outputs for other graphs, as with a list that has an entry "
            "for each graph; return one tensor with a row for each in its place"
        )
    sizes = [signature.sizes_of(trial.inputs) for trial in cases]
    outputs = {
        name: output_spec([trial.expected[name] for trial in cases], sizes)
        for name in cases[0].expected
    }
    if known is not None:
        return replace(known, outputs=outputs)
    frozen = {n: v for n, v in frozen_arguments(trials).items() if isinstance(v, int | float | str)}
    return Schema(signature.specs, outputs, frozen=frozen)


def frozen_arguments(trials: Trials) -> dict[str, Any]:
    """Return the arguments that are built into the file."""
    arguments, signature = trials.plan.caller.arguments, trials.plan.signature
    sparse_shapes = tuple(f"{matrix}.shape." for matrix in arguments.sparse_matrices)
    integers = {
        name: value
        for name, value in arguments.integers.items()
        if name not in signature.specs | signature.counts | signature.implied
        and not name.startswith(sparse_shapes)
    }
    return integers | arguments.constants


def describe(
    captured: Captured, schema: Schema, task: str | None, details: Mapping[str, Any]
) -> metadata.Metadata:
    """Return a model's metadata. Until merging is shown to be sound, graphs run alone."""
    model = captured.model
    ops = Counter(node.op_type for node in model.graph.all_nodes() if node.domain == DOMAIN)
    return metadata.Metadata(
        task=task,
        schema=schema,
        opset=model.opset_imports[""],
        ops=dict(ops),
        needs_kernels=captured.needs_kernels,
        widest_row=footprint.widest_row(model),
        live_bytes=footprint.live_bytes(model, schema),
        mergeable=False,
        details=details,
    )


def write(model: ir.Model, about: metadata.Metadata, path: Path) -> None:
    """Write `model` with its metadata, and with its axes named as in the schema."""
    model.metadata_props[metadata.KEY] = about.to_json()
    specs = about.schema.inputs | about.schema.outputs
    for value in [*model.graph.inputs, *model.graph.outputs]:
        shape = specs[str(value.name)].shape
        value.shape = ir.Shape([None if axis == ANY else axis for axis in shape])
    path.write_bytes(ir.to_proto(model).SerializeToString())
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError as invalid:
        raise ExportError(f"the file is not valid ONNX: {invalid}") from None
