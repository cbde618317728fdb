"""The five graph tasks: what the loop needs to train a `GraphModel`."""

import logging
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ...graphs import Batch
from ...graphs.schema import PAIRS
from ...model_zoo import Columns, GraphModel, Problem
from ..recipe import Recipe
from .labels import LEVELS, Example
from .metrics import default_metric, graph_metrics
from .single_graph import shortcut
from .survey import Facts, column_moments, survey

log = logging.getLogger(__name__)

_EVALUATION_ROWS = 50_000


def build_model(recipe: Recipe, facts: Facts) -> GraphModel:
    columns = {
        name: Columns(int(spec.shape[1]), spec.categories)
        for name, spec in facts.schema.inputs.items()
        if name in ("x", "edge_attr")
    }
    problem = Problem(
        level=cast(Any, LEVELS[facts.task]),
        output=cast(Any, facts.output),
        size=facts.size,
        nodes=columns["x"],
        edges=columns.get("edge_attr"),
        pooling=recipe.model.pooling,
        **recipe.data.model_dump(include={"scaling", "self_loops", "random_walk"}),
    )
    return GraphModel(problem, recipe.model.architecture())


class GraphTask:
    def __init__(self, recipe: Recipe, root: Path | None) -> None:
        self._settings = recipe.training
        self._facts, self._examples, self._validation = survey(recipe, root)
        for examples in (self._examples, self._validation):
            if len(examples) == 1:
                examples[0] = shortcut(examples[0], recipe)
        self.facts = self._facts.to_json()
        self.metric = default_metric(self._facts)
        self._links = LEVELS[recipe.task] == PAIRS
        groups = math.ceil(len(self._examples) / self._settings.batch_size)
        pairs = sum(len(example.y) for example in self._examples) if self._links else 1
        self._steps_per_group = math.ceil(pairs / groups / self._settings.pairs_per_step)
        self.steps_per_epoch = groups * self._steps_per_group
        log.info(
            "graphs to train on: %d; to validate on: %d", len(self._examples), len(self._validation)
        )

    def prepare(self, model: nn.Module) -> None:
        """Give the model the training data's moments, so that it takes and gives raw numbers."""
        assert isinstance(model, GraphModel)
        for name, encoder in (("x", model.node_encoder), ("edge_attr", model.edge_encoder)):
            if encoder and encoder.scaling == "standard":
                moments = column_moments([example.arrays[name] for example in self._examples])
                encoder.fit(*map(torch.from_numpy, moments))
        if self._facts.output == "value":
            mean, deviation = map(torch.from_numpy, column_moments([e.y for e in self._examples]))
            model.target_mean.copy_(mean)
            model.target_deviation.copy_(deviation.where(deviation > 0, 1.0))

    def batches(self, random: Random) -> Iterator[list[Example]]:
        order, size = random.sample(self._examples, len(self._examples)), self._settings.batch_size
        generator = np.random.default_rng(random.getrandbits(63))
        for start in range(0, len(order), size):
            group = order[start : start + size]
            if self._links:
                parts = [_link_steps(e, self._steps_per_group, generator) for e in group]
                yield from map(list, zip(*parts, strict=True))
            else:
                yield group

    def loss(self, model: nn.Module, batch: list[Example]) -> Tensor:
        assert isinstance(model, GraphModel)
        raw, _ = model.unscaled(**_tensors(model, self._facts, batch))
        mask = np.concatenate([example.mask for example in batch])
        raw = raw if mask.all() else raw[torch.from_numpy(mask).to(raw.device)]
        y = torch.from_numpy(np.concatenate([example.y for example in batch])).to(raw.device)
        if not len(y):
            return raw.sum()
        if self._facts.output == "value":
            return functional.l1_loss(raw, (y - model.target_mean) / model.target_deviation)
        if self._facts.output == "labels":
            return functional.binary_cross_entropy_with_logits(raw, y.float())
        weight = None
        if self._settings.balance:  # The floor is for a batch that is all of one class.
            weight = (1 - y.bincount(minlength=self._facts.size) / len(y)).clamp(min=1e-3)
        return functional.cross_entropy(raw, y, weight)

    def validate(self, model: nn.Module) -> dict[str, float]:
        outputs = predict_all(model, self._facts, self._validation)
        return graph_metrics(self._facts, self._validation, outputs)


@torch.no_grad()
def predict_all(model: nn.Module, facts: Facts, examples: Sequence[Example]) -> list[NDArray]:
    """Each example's probabilities or values, from a torch model in evaluation mode."""
    rows = sum(len(e.arrays["x"]) + e.arrays["edge_index"].shape[1] for e in examples)
    size, outputs = max(_EVALUATION_ROWS * len(examples) // rows, 1), []
    for start in range(0, len(examples), size):
        group = examples[start : start + size]
        result = next(iter(model(**_tensors(model, facts, group)).values())).cpu().numpy()
        outputs += np.split(result, list(accumulate(len(example.mask) for example in group))[:-1])
    return outputs


def _link_steps(example: Example, steps: int, random: np.random.Generator) -> Iterator[Example]:
    """The graph with a part of its pairs. If all are links, each gets a random pair to beat."""
    pairs = example.arrays["pairs"][:, example.mask]
    for part in np.array_split(random.permutation(len(example.y)), steps):
        chosen, y = pairs[:, part], example.y[part]
        if example.y.all():
            others = random.integers(len(example.arrays["x"]), size=chosen.shape)
            chosen, y = np.hstack([chosen, others]), np.concatenate([y, np.zeros_like(y)])
        yield Example(example.place, example.arrays | {"pairs": chosen}, np.ones(len(y), bool), y)


def _tensors(model: nn.Module, facts: Facts, examples: Sequence[Example]) -> dict[str, Tensor]:
    inputs = Batch([example.arrays for example in examples], facts.schema).inputs
    tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
    if examples[0].sparse:
        tensors["x"] = _sparse_features(examples[0])
    return {name: tensor.to(next(model.parameters()).device) for name, tensor in tensors.items()}


@lru_cache(maxsize=2)
def _sparse_features(example: Example) -> Tensor:
    return torch.from_numpy(example.arrays["x"]).to_sparse()
