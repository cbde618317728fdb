"""Builds the `GraphModel` of a recipe, and runs it on examples."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...graphs import Batch
from ...model_zoo import Columns, GraphModel, Problem
from ...model_zoo.fused import fused_steps
from ..recipe import Recipe
from .examples import FEATURE_MATRICES, Example
from .spec import LEVELS, TaskSpec

_ROWS_PER_EVALUATION_BATCH = 50_000  # Nodes and edges together.


def build_model(recipe: Recipe, spec: TaskSpec) -> GraphModel:
    """Return the model, with random weights."""
    columns = {
        name: Columns(int(tensor.shape[1]), tensor.categories, tensor.allow_unknown)
        for name, tensor in spec.schema.inputs.items()
        if name in FEATURE_MATRICES
    }
    problem = Problem(
        level=LEVELS[spec.task],
        output=spec.output,
        size=spec.size,
        nodes=columns["x"],
        edges=columns.get("edge_attr"),
        scaling=recipe.data.scaling,
        self_loops=recipe.data.self_loops,
        random_walk=recipe.data.random_walk,
        pooling=recipe.model.pooling,
    )
    return GraphModel(problem, recipe.model.architecture())


@torch.no_grad()
def predict_all(model: nn.Module, spec: TaskSpec, examples: Sequence[Example]) -> list[NDArray]:
    """Return each example's probabilities or values. The model must be in evaluation mode."""
    rows = sum(len(e.arrays["x"]) + e.arrays["edge_index"].shape[1] for e in examples)
    batch_size = max(_ROWS_PER_EVALUATION_BATCH * len(examples) // max(rows, 1), 1)
    predictions = []
    for start in range(0, len(examples), batch_size):
        batch = examples[start : start + batch_size]
        with fused_steps():
            outputs = model(**model_inputs(model, spec, batch))
        merged = outputs["values" if spec.output == "value" else "scores"].cpu().numpy()
        boundaries = list(accumulate(len(example.mask) for example in batch))
        predictions += np.split(merged, boundaries[:-1])
    return predictions


def model_inputs(
    model: nn.Module, spec: TaskSpec, examples: Sequence[Example]
) -> dict[str, Tensor]:
    """Merge the examples into one batch of tensors, on the model's device."""
    arrays = Batch([example.arrays for example in examples], spec.schema).inputs
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    if examples[0].sparse:  # Only an example that is alone in its split is ever sparse.
        tensors["x"] = _sparse_features(examples[0])
    device = next(model.parameters()).device
    return {name: tensor.to(device) for name, tensor in tensors.items()}


@lru_cache(maxsize=2)  # One graph for training, and one for validation.
def _sparse_features(example: Example) -> Tensor:
    return torch.from_numpy(example.arrays["x"]).to_sparse()
