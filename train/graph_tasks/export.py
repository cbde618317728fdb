"""Exports the model of a graph task."""

from dataclasses import asdict
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from ...export.inputs.signature import Tensors
from ...export.pipeline import ExportOptions, Report, export_with_options
from ...graphs import Schema, TensorSpec
from ...model_zoo import GraphModel
from ...model_zoo.encoders import FeatureEncoder
from ...runtime.details import GraphTaskDetails
from ..run_folder import Run
from .spec import TaskSpec

_EXAMPLE_NODES = 256


def export_graph_model(run: Run, model: GraphModel, path: Path, opset: int) -> Report:
    """Write the model to `path`, with all that predicting and `evaluate` need to know of it."""
    spec = TaskSpec.from_json(run.spec)
    source = run.recipe.data.model_dump(include={"source", "share"})
    if spec.holdout:
        source["holdout"] = asdict(spec.holdout)
    details = GraphTaskDetails(spec.output, spec.size, spec.classes, source, spec.targets)
    options = ExportOptions(task=spec.task, details=details, schema=spec.schema)
    return export_with_options(options, model, _example_graph(spec.schema, model), path, opset, {})


def _example_graph(schema: Schema, model: GraphModel) -> Tensors:
    """Return a ring to trace and check the model on. It has as many edges as nodes."""
    random = Random(0)
    generator = torch.Generator().manual_seed(0)
    nodes = torch.arange(_EXAMPLE_NODES)
    example = {}
    for name, tensor in schema.inputs.items():
        if name == "batch":
            example[name] = torch.zeros_like(nodes)
        elif name in ("edge_index", "pairs"):
            example[name] = torch.stack([nodes, nodes.roll(1)])
        else:
            encoder = model.node_encoder if name == "x" else model.edge_encoder
            assert encoder is not None
            example[name] = _example_features(tensor, encoder, random, generator)
    return example


def _example_features(
    tensor: TensorSpec, encoder: FeatureEncoder, random: Random, generator: torch.Generator
) -> Tensor:
    """Return features with valid categories, and numbers of the size that training saw."""
    features = torch.zeros(_EXAMPLE_NODES, int(tensor.shape[1]))
    deviation = torch.where(encoder.gain > 0, 1 / encoder.gain, 1.0)
    noise = torch.randn(_EXAMPLE_NODES, len(encoder.numeric), generator=generator)
    features[:, encoder.numeric] = encoder.mean + noise * deviation
    for column, categories in tensor.categories.items():
        features[:, column] = torch.tensor(random.choices(categories, k=_EXAMPLE_NODES))
        if tensor.allow_unknown:
            features[1, column], features[2, column] = min(categories) - 3, max(categories) + 3
    return features
