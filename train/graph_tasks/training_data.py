"""The batches, the loss and the validation of the graph tasks."""

import hashlib
import logging
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...base.errors import InputError
from ...model_zoo import GraphModel
from ..processes import Processes
from ..recipe import Recipe
from ..run_folder import Run
from ..task import DataSource, Metrics
from .categories import hide_categories
from .examples import Example, digest_of, digest_of_graph
from .metrics import default_metric, graph_metrics
from .model import model_inputs, predict_all
from .scaling import fit_scaling
from .single_graph import shortcut
from .spec import TaskSpec
from .survey import survey

log = logging.getLogger(__name__)

_MIN_CLASS_WEIGHT = 1e-3  # Without it, a batch that is all of one class would weigh nothing.


class GraphTrainingData:
    """The `TrainingData` of the graph tasks. All of it is held in memory."""

    def __init__(self, recipe: Recipe, data: DataSource, resumed: Run | None = None) -> None:
        self._recipe = recipe
        surveyed = (
            recipe.with_data(unknown_share=0.0) if resumed and _lacks_slot(resumed) else recipe
        )
        self.spec, self._training, self._validation = survey(surveyed, data)
        if resumed and TaskSpec.from_json(resumed.spec) != self.spec:
            raise InputError(f"{resumed.folder} was started on data with other features or classes")
        self._digest = _digest_of_splits(self._training, self._validation)
        for examples in (self._training, self._validation):
            if len(examples) == 1:
                examples[0] = shortcut(examples[0], recipe)
        self.default_metric = default_metric(self.spec, self._validation, recipe.training.loss)
        self.batch_size = min(recipe.training.batch_size, len(self._training))

        # A link model takes several steps on one batch of graphs, if they have many pairs.
        batches = math.ceil(len(self._training) / recipe.training.batch_size)
        self._steps_per_batch = 1
        if recipe.task == "link_prediction":
            pairs = sum(len(example.y) for example in self._training)
            self._steps_per_batch = math.ceil(pairs / batches / recipe.training.pairs_per_step)
        self.steps_per_epoch = batches * self._steps_per_batch

        if recipe.training.balance and self.spec.output == "labels":
            log.warning("warning: training.balance is ignored, as y holds lists and not classes")
        counts = len(self._training), len(self._validation)
        log.info("graphs to train on: %d; to validate on: %d", *counts)

    def new_run(self, folder: Path) -> Run:
        return Run(folder, self._recipe, self.spec.to_json(), self._digest)

    def initialise(self, model: nn.Module) -> None:
        assert isinstance(model, GraphModel)
        fit_scaling(model, self.spec, self._training)

    def batches(self, random: Random) -> Iterator[list[Example]]:
        shuffled = random.sample(self._training, len(self._training))
        generator = np.random.default_rng(random.getrandbits(63))
        batch_size = self._recipe.training.batch_size
        unknown_share = self._recipe.data.unknown_share
        for start in range(0, len(shuffled), batch_size):
            batch = [
                hide_categories(example, self.spec.schema, unknown_share, generator)
                for example in shuffled[start : start + batch_size]
            ]
            if self.spec.task == "link_prediction":
                parts = [_divide_pairs(e, self._steps_per_batch, generator) for e in batch]
                yield from map(list, zip(*parts, strict=True))
            else:
                yield batch

    def loss(self, model: nn.Module, batch: list[Example], processes: Processes) -> Tensor:
        assert isinstance(model, GraphModel)
        share = processes.share(batch)
        outputs, _ = model.unscaled(**model_inputs(model, self.spec, share or batch[:1]))
        if not any(len(example.y) for example in share):
            return 0 * outputs.sum()  # Zero, but with a gradient.
        mask = np.concatenate([example.mask for example in share])
        if not mask.all():
            outputs = outputs[torch.from_numpy(mask).to(outputs.device)]
        y, all_y = _labels(share, outputs.device), _labels(batch, outputs.device)
        if self.spec.output == "class":
            weights = self._class_weights(all_y)
            part = (
                len(y) / len(all_y) if weights is None else weights[y].sum() / weights[all_y].sum()
            )
            return part * functional.cross_entropy(outputs, y, weights)

        is_given = ~y.isnan()
        part = is_given.sum() / (~all_y.isnan()).sum()
        if self.spec.output == "labels":
            error = functional.binary_cross_entropy_with_logits
        else:
            y = (y.float() - model.target_mean) / model.target_deviation
            error = (
                functional.l1_loss if self._recipe.training.loss == "mae" else functional.mse_loss
            )
        return part * error(outputs[is_given], y[is_given])

    def validate(self, model: nn.Module, processes: Processes) -> Metrics:
        predictions = processes.map(partial(predict_all, model, self.spec), self._validation)
        return graph_metrics(self.spec, self._validation, predictions)

    def finish(self, run: Run, model: nn.Module) -> None:
        """Do nothing: a graph model has no files of its own."""

    def _class_weights(self, y: Tensor) -> Tensor | None:
        """Return 1 minus each class's share of the batch, if the recipe balances the classes."""
        if not self._recipe.training.balance:
            return None
        shares = y.bincount(minlength=self.spec.size) / len(y)
        return (1 - shares).clamp(min=_MIN_CLASS_WEIGHT)


def _labels(examples: Sequence[Example], device: torch.device) -> Tensor:
    return torch.from_numpy(np.concatenate([example.y for example in examples])).to(device)


def _lacks_slot(run: Run) -> bool:
    """Return whether a run's model refuses unknown categories, as all of format 1 do."""
    inputs = TaskSpec.from_json(run.spec).schema.inputs
    return not any(tensor.allow_unknown for tensor in inputs.values())


def _digest_of_splits(*splits: list[Example]) -> str:
    digest = hashlib.sha256()
    for examples in splits:
        digest.update(str(len(examples)).encode())
        for example in examples:
            digest.update(digest_of_graph(example) + digest_of([example.mask, example.y]))
    return digest.hexdigest()


def _divide_pairs(example: Example, parts: int, random: np.random.Generator) -> Iterator[Example]:
    """Yield the graph once for each part of its pairs.

    If all of its pairs are links, as many random pairs are added as negatives.
    """
    pairs = example.arrays["pairs"][:, example.mask]
    for part in np.array_split(random.permutation(len(example.y)), parts):
        chosen, y = pairs[:, part], example.y[part]
        if example.y.all():
            negatives = random.integers(len(example.arrays["x"]), size=chosen.shape)
            chosen = np.hstack([chosen, negatives])
            y = np.concatenate([y, np.zeros_like(y)])
        yield Example(example.place, example.arrays | {"pairs": chosen}, np.ones(len(y), bool), y)
