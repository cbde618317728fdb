"""Fits the weights of `receipts.decoding.confidence` to which validation answers were right."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ...base.errors import ModelError
from ...receipts.decoding.choice import Choice
from ...receipts.decoding.confidence import UNCALIBRATED, Calibration, terms
from ..run_folder import Run

CALIBRATION = "calibration.json"

# The strength of the L2 penalty that holds a fit near its prior.
_PENALTY = 2.0
_PENALTY_WHEN_FINE_TUNING = 50.0
_MIN_OUTCOMES_TO_STAND_ALONE = 1000
# For each of the `terms`: more probability may only raise a confidence, and doubt only lower it.
# A sum that holds may only raise it.
_BOUNDS = [(None, None), (0.05, None), (None, 0), (0, None)]


@dataclass(frozen=True, slots=True)
class Outcome:
    """The model's choice for one field of one validation document, and whether it was right."""

    field: str
    choice: Choice
    right: bool
    weight: float = 1.0


def calibrate(
    outcomes: Iterable[Outcome], earlier: Calibration | None = None
) -> dict[str, list[float]]:
    """Return the weights of a logistic regression for each field.

    One field has few mistakes to learn from, so a fit to all fields is the prior of each. A few
    documents may hold no mistake at all, so that fit's prior is the `earlier` model's calibration.
    """
    by_field = defaultdict(list)
    for outcome in outcomes:
        by_field[outcome.field].append(outcome)
    if not by_field:
        return {}
    prior = np.array(UNCALIBRATED)
    if earlier:  # It may lack the last term.
        inherited = np.mean(list(earlier.values()), axis=0)
        prior[: len(inherited)] = inherited
    are_few = sum(map(len, by_field.values())) < _MIN_OUTCOMES_TO_STAND_ALONE
    penalty = _PENALTY_WHEN_FINE_TUNING if earlier and are_few else _PENALTY
    shared = _fit([outcome for own in by_field.values() for outcome in own], prior, penalty)
    return {name: _fit(own, shared, penalty).round(4).tolist() for name, own in by_field.items()}


def read_calibration(run: Run) -> dict[str, list[float]] | None:
    """Return a run's calibration. One that is unfinished, or of feature version 1, has none."""
    if not run.has(CALIBRATION):
        return None
    path = run.folder / CALIBRATION
    try:
        return json.loads(path.read_bytes())
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ModelError(f"{path}: the file is damaged ({error})") from None


def _fit(outcomes: list[Outcome], prior: np.ndarray, penalty: float) -> np.ndarray:
    choices = [outcome.choice for outcome in outcomes]
    x = np.array([terms(choice.probability, choice.doubt, choice.adds_up) for choice in choices])
    sign = np.array([1 if outcome.right else -1 for outcome in outcomes])
    sample_weights = np.array([outcome.weight for outcome in outcomes])

    def loss(weights: np.ndarray) -> float:
        log_losses = np.logaddexp(0, -sign * (x @ weights))
        return sample_weights @ log_losses + penalty / 2 * ((weights - prior) ** 2).sum()

    return minimize(loss, prior, bounds=_BOUNDS).x
