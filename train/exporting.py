"""Exports the model of a run."""

from collections.abc import Mapping
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from ..base.errors import InputError
from ..export.inputs.axes import Tensors
from ..export.pipeline import DEFAULT_OPSET, ExportOptions, Report, export_with_options
from ..graphs import Schema
from ..graphs.schema import NODE_INDICES
from ..receipts import Box, Document
from ..receipts.encoding import features
from ..receipts.encoding.layout import lay_out
from ..receipts.extractor import TASK
from .fields.training_data import exported_details
from .graph_tasks.survey import Facts
from .run_folder import BEST, Run
from .training import load_model

_RING = 256
_WORDS = ("TOTAL", "CASH", "JALAN 4/2,", "SHOP SDN BHD", "02/01/2018", "9.00", "RM 12.50", "é")
_CASES = {
    "one box": [1],
    "one receipt": [47],
    "several receipts": [31, 1, 9, 60],
    "enough work for several threads": [400, 250],
}


def export_run(folder: Path, path: Path, opset: int = DEFAULT_OPSET) -> Report:
    """Write the best checkpoint of the run in `folder` as a verified ONNX file."""
    run, random = Run.open(folder), Random(0)
    if path.resolve().parent == folder.resolve() and path.suffix != ".onnx":
        raise InputError(f"{path}: inside a run folder, the name must end in .onnx")
    if run.recipe.task == TASK:
        version = run.facts["feature_version"]
        samples = {case: _receipts(sizes, version, random) for case, sizes in _CASES.items()}
        options, example = (
            ExportOptions(task=TASK, details=exported_details(run), samples=samples),
            _receipts([5, 7], version, random),
        )
        dims = {name: {0: "characters"} for name in ("characters", "character_box")}
    else:
        facts = Facts.from_json(run.facts)
        details = {key: run.facts[key] for key in ("output", "size", "classes")}
        details["data"] = run.recipe.data.model_dump(include={"source", "share"})
        options, dims = ExportOptions(task=facts.task, details=details, schema=facts.schema), {}
        example = _graph(facts.schema, run.load(BEST)[0], random)
    return export_with_options(options, load_model(run), example, path, opset, dims)


def _graph(schema: Schema, weights: Mapping[str, Tensor], random: Random) -> Tensors:
    """A ring, with valid categories, and with numbers of the size that the model was trained on."""
    generator, ring = torch.Generator().manual_seed(0), torch.arange(_RING)
    example = {"batch": torch.zeros_like(ring)}
    for name, spec in schema.inputs.items():
        if name in NODE_INDICES:
            example[name] = torch.stack([ring, ring.roll(1)])
        elif name != "batch":
            encoder = "node_encoder" if name == "x" else "edge_encoder"
            mean, gain = weights[f"{encoder}.mean"], weights[f"{encoder}.gain"]
            numeric = [at for at in range(int(spec.shape[1])) if at not in spec.categories]
            example[name] = matrix = torch.zeros(_RING, int(spec.shape[1]))
            matrix[:, numeric] = mean + torch.randn(_RING, len(numeric), generator=generator) / gain
            for column, allowed in spec.categories.items():
                matrix[:, column] = torch.tensor(random.choices(allowed, k=_RING))
    return {name: example[name] for name in schema.inputs}


def _receipts(sizes: list[int], version: int, random: Random) -> Tensors:
    """A batch of random receipts with these numbers of boxes."""

    def box(size: int) -> Box:
        left, top, text = (
            random.uniform(0, 400),
            random.uniform(0, 15 * size),
            random.choice(_WORDS),
        )
        return Box(text, (left, top, left + 11 * len(text), top + random.uniform(16, 24)))

    layouts = [lay_out(Document(tuple(box(size) for _ in range(size)))) for size in sizes]
    inputs = features.concatenate(
        [features.encode(layout, version) for layout in layouts if layout]
    )
    return {name: torch.from_numpy(array) for name, array in inputs.items()}
