"""Starts or resumes a run, and loads the model of a finished one."""

import logging
from pathlib import Path

import torch
from torch import nn

from ..receipts.features import FEATURE_VERSION
from .field_extraction import FieldExtraction, build_model
from .loop import Trainer
from .recipe import Recipe
from .run import Run
from .sroie import FIELDS

log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    data: Path,
    out: Path,
    *,
    resume: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> dict[str, float]:
    """Train into the folder `out`, and return the validation metrics of the chosen epoch."""
    run = Run(out, recipe, {"fields": FIELDS, "feature_version": FEATURE_VERSION})
    started = out.exists() and (not out.is_dir() or any(out.iterdir()))
    if started and not resume:
        raise ValueError(f"{out} is not empty: choose another --out, or continue with --resume")
    if started and Run.open(out) != run:
        raise ValueError(f"{out} was started from another recipe; {out / 'run.json'} shows it")
    where = set_up_torch(device, threads)
    task = FieldExtraction(recipe, data)
    torch.manual_seed(recipe.training.seed)
    model = build_model(recipe).to(where)
    if not started:
        run.create()
    return Trainer(run, task, model).fit()


def load_model(run: Run) -> nn.Module:
    """The run's best model, on the CPU and ready for inference."""
    return run.load_best(build_model(run.recipe))


def set_up_torch(device: str, threads: int | None) -> torch.device:
    """Apply `--threads`, and resolve `--device` for torch."""
    if threads is not None:
        torch.set_num_threads(threads)
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
        log.info("device: %s", device)
    elif device == "cuda" and not torch.cuda.is_available():
        built = torch.backends.cuda.is_built()
        reason = "finds no CUDA device" if built else "was built without CUDA"
        raise ValueError(f"cannot use CUDA: torch {torch.__version__} {reason}")
    return torch.device(device)
