"""Starts a field model from the weights of an earlier run."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ...base.errors import InputError
from ...receipts.decoding.confidence import Calibration
from ..recipe import Recipe
from ..run_folder import BEST, LAST, Run
from .calibration import read_calibration
from .spec import FieldSpec

log = logging.getLogger(__name__)

SHIPPED_RUN = Path(__file__).with_name("shipped_run")  # What receipts/model.onnx was exported from.
_KEYS_THAT_MUST_MATCH = ("layer", "norm", "layers", "width")
_SCORING_LAYER = ("score.1.weight", "score.1.bias")  # Three rows for each field.


class StartingPoint:
    """What a fine-tuning takes from the run that `training.start_from` names."""

    def __init__(self, run: Run) -> None:
        self.spec = FieldSpec.from_json(run.spec)
        self._weights, _ = run.load(BEST)
        self._calibration = read_calibration(run)

    def to_json(self) -> dict[str, Any]:
        """Return what the new run stores as `Run.inherited`."""
        digest = hashlib.sha256()
        for name in sorted(self._weights):
            digest.update(self._weights[name].numpy().tobytes())
        return {"weights_digest": digest.hexdigest(), "calibration": self._calibration}

    def copy_weights(self, model: nn.Module, spec: FieldSpec) -> None:
        """Give `model` the earlier weights.

        A field with a new name keeps its random scores, and so do tables that are new. A later
        feature version only adds features and characters, which start with no effect.
        """
        weights = model.state_dict()
        for key in (weights.keys() & self._weights.keys()).difference(_SCORING_LAYER):
            earlier = self._weights[key]
            weights[key] = torch.zeros_like(weights[key])
            weights[key][tuple(map(slice, earlier.shape))] = earlier
        earlier_fields = list(self.spec.fields)
        for key in _SCORING_LAYER:
            earlier_rows = self._weights[key].unflatten(0, (-1, 3))
            rows = weights[key].clone().unflatten(0, (-1, 3))
            for index, name in enumerate(spec.fields):
                if name in earlier_fields:
                    rows[index] = earlier_rows[earlier_fields.index(name)]
            weights[key] = rows.flatten(0, 1)
        model.load_state_dict(weights)


def starting_point(recipe: Recipe, resumed: Run | None) -> StartingPoint | None:
    """Return the weights to start from, unless there are none, or a checkpoint replaces them."""
    if resumed and resumed.has(LAST):
        return None
    run = starting_run(recipe)
    if run is None:
        return None
    start = StartingPoint(run)
    if resumed and resumed.inherited not in (None, start.to_json()):
        raise InputError(
            f"training.start_from: {recipe.training.start_from} has changed since "
            f"{resumed.folder} was started from it: choose another --out"
        )
    return start


def starting_run(recipe: Recipe) -> Run | None:
    """Return the run that `training.start_from` names, and check that it fits the recipe."""
    name = recipe.training.start_from
    if name is None:
        return None
    is_shipped = name == "shipped" or (name.lower() == "shipped" and not Path(name).exists())
    run = Run.open(SHIPPED_RUN if is_shipped else Path(name))
    if run.recipe.task != recipe.task:
        raise InputError(f"training.start_from: {name} is a run of {run.recipe.task}")
    for key in _KEYS_THAT_MUST_MATCH:
        required = getattr(run.recipe.model, key)
        if getattr(recipe.model, key) != required:
            raise InputError(f"to start from {name}, model.{key} must be {required!r}")
    return run


def inherited_calibration(run: Run) -> Calibration | None:
    """Return the calibration of the run that `run` was started from, if there was one."""
    if run.inherited:
        return run.inherited["calibration"]
    try:  # A run of format 1 did not store it.
        earlier = starting_run(run.recipe)
    except InputError as error:
        log.warning("warning: confidences are calibrated from scratch: %s", error)
        return None
    return read_calibration(earlier) if earlier else None
