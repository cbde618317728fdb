"""`train`: takes a recipe and its data to a finished run, whether the run is new or resumed."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path

import torch
from torch import nn

from ..base.errors import InputError
from . import plots
from .choose_task import choose_task
from .epoch_loop import EpochLoop
from .processes import Processes, joined_processes
from .recipe import Recipe, RecipeSource, changed_keys, load_recipe
from .run_folder import RECORD, Run, holds_files
from .task import DataSource, Metrics, Task, TrainingData, as_data_source
from .torch_setup import set_up_torch

log = logging.getLogger(__name__)


def train(
    recipe: Recipe | RecipeSource,
    data: DataSource,
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> Metrics:
    """Train a model into the folder `out`, and return the validation metrics of its best epoch.

    Under `torchrun`, every process must call it. They share each batch, and the first writes `out`.

    Args:
        recipe: A `Recipe`, or anything that `load_recipe` takes.
        data: A path, as for `--data`. A graph task also takes a PyG data set or a list of graphs,
            or a dict of those under "train", "val" and "test". `None` if the recipe generates it.
        resume: Whether to continue the run in `out`, if there is one.
        device: "auto", "cpu" or "cuda".
        threads: How many CPU threads torch uses.
    """
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe)
    data, out = as_data_source(data), Path(out)
    torch_device = set_up_torch(device, threads)
    task = choose_task(recipe.task)
    with joined_processes(torch_device) as processes, ExitStack() as claim:
        resumed = processes.on_first(lambda: _run_to_resume(out, recipe, resume))
        _warn_of_ignored_keys(task, recipe)
        # The first process fills the caches of scans and tours, for the others to read.
        training_data = processes.first_then_others(lambda: task.read_data(recipe, data, resumed))
        run = training_data.new_run(out)
        _check_processes_agree(processes, run)
        _warn_of_idle_processes(processes, training_data)
        if resumed:
            _check_same_data(resumed, run)
            run = resumed

        torch.manual_seed(recipe.training.seed)
        model = task.build_model(run)
        loop = EpochLoop(run, training_data, model.to(torch_device), processes)
        processes.on_first(lambda: claim.enter_context(run.claim(is_new=resumed is None)))
        best_epoch = loop.fit()
        processes.on_first(lambda: _finish(run, training_data, loop))
    return best_epoch


def load_model(run: Run) -> nn.Module:
    """Return the run's best model, on the CPU and ready for inference."""
    return run.load_best(choose_task(run.recipe.task).build_model(run))


def _finish(run: Run, training_data: TrainingData, loop: EpochLoop) -> None:
    best_model = load_model(run)
    training_data.finish(run, best_model)
    plots.write_plots(run, loop.history, loop.metric, best_model)


def _check_processes_agree(processes: Processes, run: Run) -> None:
    first, *others = processes.gather((run.recipe, run.data_digest))
    for rank, (recipe, digest) in enumerate(others, 1):
        if (recipe, digest) != first:
            what = "another recipe" if recipe != first[0] else "other data"
            raise InputError(f"process {rank} has {what} than process 0: all need the same")


def _warn_of_idle_processes(processes: Processes, training_data: TrainingData) -> None:
    if training_data.batch_size < processes.count:
        log.warning(
            "warning: a batch holds only %d, so some of the %d processes have nothing to do",
            training_data.batch_size,
            processes.count,
        )


def _run_to_resume(out: Path, recipe: Recipe, resume: bool) -> Run | None:
    """Return the run that is already in `out`, or `None` if there is none."""
    if not holds_files(out):
        return None
    if not resume:
        raise InputError(f"{out} is not empty: choose another --out, or continue with --resume")
    run = Run.open(out)
    if run.recipe != recipe:
        raise InputError(f"{out} was started from another recipe: give {out / RECORD} as RECIPE")
    return run


def _check_same_data(resumed: Run, run: Run) -> None:
    # A run of format 1 has no digest.
    if resumed.data_digest not in (None, run.data_digest):
        raise InputError(
            f"{resumed.folder} was started on other data: resume it with the data as it was, "
            "or choose another --out"
        )


def _warn_of_ignored_keys(task: Task, recipe: Recipe) -> None:
    ignored = task.ignored_keys(recipe)
    for key in changed_keys(recipe):
        if key in ignored:
            log.warning("warning: %s is ignored, as %s", key, ignored[key])
