"""Starts or resumes a run, and loads the model of a finished one."""

import ctypes
import json
import logging
import platform
from pathlib import Path

import torch
from torch import nn

from ..base.errors import InputError, ModelError
from . import plots
from .epoch_loop import Row, Task, Trainer
from .fields import training_data as field_extraction
from .graph_tasks import training_data as graph_task
from .graph_tasks.survey import Facts
from .recipe import Recipe
from .run_folder import Run

log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    data: Path | None,
    out: Path,
    *,
    resume: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> Row:
    """Train into the folder `out`, and return the validation metrics of the chosen epoch."""
    started = Run.is_taken(out)
    if started and not resume:
        raise InputError(f"{out} is not empty: choose another --out, or continue with --resume")
    if started and Run.open(out).recipe != recipe:
        raise InputError(
            f"{out} was started from another recipe: give {out / 'run.json'} as RECIPE"
        )
    where = set_up_torch(device, threads)
    task = _open_task(recipe, data, Run.open(out) if started else None)
    run = Run(out, recipe, json.loads(json.dumps(task.facts)))
    if started and Run.open(out).facts != run.facts:
        raise InputError(f"{out} was started on data with other features or classes")
    torch.manual_seed(recipe.training.seed)
    model = _build_model(run)
    task.prepare(model)
    trainer = Trainer(run, task, model.to(where))
    with run.claim():
        best = trainer.fit()
        if isinstance(task, field_extraction.FieldExtraction):
            task.conclude(run, load_model(run))
        _report(run, trainer)
    return best


def load_model(run: Run) -> nn.Module:
    """The run's best model, on the CPU and ready for inference."""
    return run.load_best(_build_model(run))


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
        raise ModelError(f"cannot use CUDA: torch {torch.__version__} {reason}")
    return torch.device(device)


def tune_process() -> None:
    """Settings for a process that does nothing but train."""
    # Weights that decay to nothing become denormal, and a CPU is many times slower on those.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # By default each freed tensor goes back to the system, and its successor faults in again.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def _open_task(recipe: Recipe, data: Path | None, resumed: Run | None) -> Task:
    if recipe.task != "field_extraction":
        if recipe.training.start_from or recipe.data.generated or recipe.data.kinds:
            raise InputError("start_from, generated and kinds are for field_extraction alone")
        return graph_task.GraphTask(recipe, data)
    return field_extraction.FieldExtraction(recipe, data, resumed)


def _build_model(run: Run) -> nn.Module:
    if run.recipe.task == "field_extraction":
        return field_extraction.build_model(run.recipe, run.facts)
    return graph_task.build_model(run.recipe, Facts.from_json(run.facts))


def _report(run: Run, trainer: Trainer) -> None:
    plots.draw_curves(trainer.history, trainer.metric, run.folder / "curves.png")
    if gates := plots.mean_gates(load_model(run)):
        (run.folder / "gates.json").write_text(json.dumps(gates, indent=2))
        plots.draw_gates(gates, run.folder / "gates.png")
        if len(gates["nodes"][0]) > 2 and not run.recipe.training.start_from:
            pair = ",".join(plots.best_two(gates))
            log.info("to train with the two norms that AGN weighs most: --set model.norm=%s", pair)
