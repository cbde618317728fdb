"""Exports the model of a run."""

from pathlib import Path
from random import Random

import torch

from ..export.axes import PYG_NAMES, Tensors
from ..export.pipeline import DEFAULT_OPSET, Report, export_verified
from ..receipts import Box, Document, features
from ..receipts.extractor import TASK
from ..receipts.layout import lay_out
from .run import Run
from .training import load_model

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
    text = {name: {0: "characters"} for name in ("characters", "character_box")}
    example = _receipts([5, 7], random)
    samples = {case: _receipts(sizes, random) for case, sizes in _CASES.items()}
    dims = {name: {**PYG_NAMES, **text}[name] for name in example}
    return export_verified(load_model(run), example, samples, dims, path, opset, TASK, run.facts)


def _receipts(sizes: list[int], random: Random) -> Tensors:
    """A batch of random receipts with these numbers of boxes."""

    def box(size: int) -> Box:
        left, top, text = random.uniform(0, 400), random.uniform(0, 15 * size), random.choice(_WORDS)
        return Box(text, (left, top, left + 11 * len(text), top + random.uniform(16, 24)))

    layouts = [lay_out(Document(tuple(box(size) for _ in range(size)))) for size in sizes]
    inputs = features.concatenate([features.encode(layout) for layout in layouts if layout])
    return {name: torch.from_numpy(array) for name, array in inputs.items()}
