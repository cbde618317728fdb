"""Starts a field extraction model from the weights of an earlier run."""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from ...base.errors import InputError
from ..recipe import Recipe
from ..run_folder import BEST, Run

SHIPPED_RUN = Path(__file__).with_name("shipped_run")  # What receipts/model.onnx was exported from.
_SHAPE = ("layer", "norm", "layers", "width")


def starting_run(recipe: Recipe) -> Run | None:
    """The run that `training.start_from` names, if it fits the recipe."""
    name = recipe.training.start_from
    if name is None:
        return None
    run = Run.open(SHIPPED_RUN if name == "shipped" else Path(name))
    if run.recipe.task != recipe.task:
        raise InputError(f"training.start_from: {name} is a run of {run.recipe.task}")
    for key in _SHAPE:
        if (theirs := getattr(run.recipe.model, key)) != getattr(recipe.model, key):
            raise InputError(f"to start from {name}, model.{key} must be {theirs!r}")
    return run


def inherit(model: nn.Module, fields: Sequence[str], run: Run) -> None:
    """A field of the same name keeps its scoring rows, and a new one keeps its random ones."""
    weights, theirs = run.load(BEST)[0], list(run.facts["fields"])
    for key in ("score.1.weight", "score.1.bias"):
        rows = model.state_dict()[key].clone().unflatten(0, (len(fields), 3))
        for at, name in enumerate(fields):
            if name in theirs:
                rows[at] = weights[key].unflatten(0, (-1, 3))[theirs.index(name)]
        weights[key] = rows.flatten(0, 1)
    model.load_state_dict(weights)
