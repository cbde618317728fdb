"""`evaluate`: scores a run or an exported file on one split of a data set."""

import os
from pathlib import Path

from ..base.errors import InputError
from ..runtime.model import Model
from ..runtime.session import Device
from .choose_task import choose_task
from .graph_tasks.datasets import SPLITS
from .run_folder import Run
from .task import DataSource, Evaluation, as_data_source
from .torch_setup import set_up_torch
from .training import load_model


def evaluate(
    model: str | os.PathLike[str],
    data: DataSource = None,
    split: str = "test",
    device: Device = "auto",
    threads: int | None = None,
) -> Evaluation:
    """Score a model on one split of `data`.

    `model` is a run folder, which is run by torch, or an exported file, which is run as served.
    `data` is as for `train`.
    """
    model, data = Path(model), as_data_source(data)
    if split not in SPLITS:
        raise InputError(f"the split must be one of {', '.join(SPLITS)}, but is {split!r}")
    if model.is_dir():
        run = Run.open(model)
        module = load_model(run).to(set_up_torch(device, threads))
        return choose_task(run.recipe.task).evaluate_run(run, module, data, split)
    exported = Model(model, device, threads)
    if exported.metadata.task is None:
        raise InputError(f"{model} was not trained by gnnserve, so it has no task to score")
    return choose_task(exported.metadata.task).evaluate_file(exported, data, split)
