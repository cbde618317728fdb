"""Exports a field model."""

from pathlib import Path
from random import Random

import torch
from torch import nn

from ...export.inputs.signature import Tensors
from ...export.pipeline import ExportOptions, Report, export_with_options
from ...receipts import Box, Document
from ...receipts.encoding import features
from ...receipts.encoding.layout import lay_out
from ...runtime.details import ReceiptDetails
from ..run_folder import Run
from .calibration import read_calibration
from .spec import FieldSpec

_WORDS = ("TOTAL", "CASH", "JALAN 4/2,", "SHOP SDN BHD", "02/01/2018", "9.00", "RM 12.50", "é")
# The batches that the file is checked on, as the number of boxes in each of their receipts.
_TRIALS = {
    "one box": [1],
    "one receipt": [47],
    "several receipts": [31, 1, 9, 60],
    "enough work for several threads": [400, 250],
}


def export_field_model(run: Run, model: nn.Module, path: Path, opset: int) -> Report:
    """Write the model to `path`, with its fields and its calibration."""
    spec = FieldSpec.from_json(run.spec)
    details = ReceiptDetails(
        dict(spec.fields), spec.feature_version, read_calibration(run), spec.reads_tables or None
    )
    random = Random(0)
    samples = {name: _random_batch(sizes, spec, random) for name, sizes in _TRIALS.items()}
    example = _random_batch([5, 7], spec, random)
    options = ExportOptions(task=run.recipe.task, details=details, samples=samples)
    dims = {name: {0: "characters"} for name in ("characters", "character_box")}
    return export_with_options(options, model, example, path, opset, dims)


def _random_batch(box_counts: list[int], spec: FieldSpec, random: Random) -> Tensors:
    """Return the model's inputs for random receipts with these numbers of boxes."""
    receipts = []
    for count in box_counts:
        boxes = tuple(_random_box(15 * count, random) for _ in range(count))
        layout = lay_out(Document(boxes))
        assert layout is not None
        receipts.append(features.encode(layout, spec.feature_version))
    inputs = features.concatenate(receipts)
    return {name: torch.from_numpy(array) for name, array in inputs.items()}


def _random_box(page_height: float, random: Random) -> Box:
    left = random.uniform(0, 400)
    top = random.uniform(0, page_height)
    text = random.choice(_WORDS)
    return Box(text, (left, top, left + 11 * len(text), top + random.uniform(16, 24)))
