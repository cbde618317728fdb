"""What every task provides. Training, evaluation and export know a task by these two protocols."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Protocol

from torch import Tensor, nn

from ..export.pipeline import Report
from ..runtime.model import Model
from .processes import Processes
from .recipe import Recipe
from .run_folder import Run

# A path, or for a graph task the graphs themselves, or `None` if the recipe generates its data.
DataSource = Any
Metrics = dict[str, float]
LOWER_IS_BETTER = ("loss", "mae", "rmse")  # For every other metric, higher is better.


def as_data_source(data: Any) -> DataSource:
    """Return `data` with any kind of path as a `Path`."""
    return Path(data) if isinstance(data, str | os.PathLike) else data


@dataclass(frozen=True)
class Evaluation:
    """A model's metrics on one split, which held `count` graphs or documents.

    If the model was run in a lower precision, `fp32_metrics` are those that it has in float32.
    """

    split: str
    count: int
    metrics: Metrics
    fp32_metrics: Metrics | None = None


class TrainingData(Protocol):
    """A task's training and validation examples, with the loss and the metrics on them."""

    steps_per_epoch: int
    batch_size: int  # The graphs or documents of a full batch, over all processes.
    default_metric: str  # It chooses the checkpoint, unless the recipe names another metric.

    def new_run(self, folder: Path) -> Run:
        """Describe a run on this data. Nothing is written yet."""
        ...

    def initialise(self, model: nn.Module) -> None:
        """Set whatever does not start at random, before the first epoch."""
        ...

    def batches(self, random: Random) -> Iterator[Any]:
        """Yield one epoch's batches. All of their randomness must come from `random`."""
        ...

    def loss(self, model: nn.Module, batch: Any, processes: Processes) -> Tensor:
        """Return this process's part of the loss on one batch. The parts add up to the loss.

        It must run the model even if its share of the batch is empty, as the others wait for its
        gradients.
        """
        ...

    def validate(self, model: nn.Module, processes: Processes) -> Metrics:
        """Return the metrics on the whole validation split, of which each process runs a share."""
        ...

    def finish(self, run: Run, model: nn.Module) -> None:
        """Write the task's own files into the run, once the best model has been chosen."""
        ...


class Task(Protocol):
    """One kind of problem: it builds its model, gives its data, evaluates and exports."""

    def ignored_keys(self, recipe: Recipe) -> dict[str, str]:
        """Return the recipe keys that would have no effect, each with the reason."""
        ...

    def build_model(self, run: Run) -> nn.Module:
        """Return the run's model, with random weights."""
        ...

    def read_data(self, recipe: Recipe, data: DataSource, resumed: Run | None) -> TrainingData:
        """Read and check the data. It must suit the `resumed` run, if there is one."""
        ...

    def evaluate_run(self, run: Run, model: nn.Module, data: DataSource, split: str) -> Evaluation:
        """Score the run's torch model."""
        ...

    def evaluate_file(self, model: Model, data: DataSource, split: str) -> Evaluation:
        """Score an exported model, run as it would be served."""
        ...

    def export(self, run: Run, model: nn.Module, path: Path, opset: int) -> Report:
        """Write the run's model to `path` as a checked ONNX file."""
        ...
