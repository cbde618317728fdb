"""`evaluate`: scores a run or an exported file on one split of a data set."""

import os
from dataclasses import replace
from pathlib import Path

from ..base.errors import InputError
from ..runtime.model import Model
from ..runtime.precision import Precision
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
    *,
    precision: Precision = "fp32",
) -> Evaluation:
    """Score a model on one split of `data`.

    `model` is a run folder, which is run by torch, or an exported file, which is run as served.
    `data` is as for `train`. With the `precision` "bf16", a file is scored in float32 as well.
    """
    model, data = Path(model), as_data_source(data)
    if split not in SPLITS:
        raise InputError(f"the split must be one of {', '.join(SPLITS)}, but is {split!r}")
    if model.is_dir():
        if precision != "fp32":
            raise InputError(f"a run is scored in fp32 only: for {precision}, export it first")
        run = Run.open(model)
        module = load_model(run).to(set_up_torch(device, threads))
        return choose_task(run.recipe.task).evaluate_run(run, module, data, split)
    exported = Model(model, device, threads, precision=precision)
    if exported.metadata.task is None:
        raise InputError(f"{model} was not trained by gnnserve, so it has no task to score")
    task = choose_task(exported.metadata.task)
    result = task.evaluate_file(exported, data, split)
    if exported.precision == "fp32":
        return result
    exact = task.evaluate_file(Model(model, exported.device, threads), data, split)
    return replace(result, fp32_metrics=exact.metrics)
