"""Fits the weights of `receipts.confidence` to which validation answers were right."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ...receipts.decoding.confidence import UNCALIBRATED, Calibration, terms
from ...receipts.decoding.spans import Choice

_PULL, _PULL_TO_EARLIER = 2.0, 50.0  # How hard a fit is held to where it starts.


@dataclass(frozen=True, slots=True)
class Outcome:
    field: str
    choice: Choice
    right: bool
    weight: float = 1.0


def calibrate(
    outcomes: Iterable[Outcome], earlier: Calibration | None = None
) -> dict[str, list[float]]:
    """One fit for all fields, and from there one for each, as a field has few mistakes to go by.

    A few documents may hold no mistake at all, so the fit starts from an `earlier` model's.
    """
    fields = defaultdict(list)
    for outcome in outcomes:
        fields[outcome.field].append(outcome)
    if not fields:
        return {}
    prior = np.mean(list(earlier.values()) if earlier else [UNCALIBRATED], axis=0)
    pull = _PULL_TO_EARLIER if earlier else _PULL
    shared = _fit([outcome for own in fields.values() for outcome in own], prior, pull)
    return {name: _fit(own, shared, pull).round(4).tolist() for name, own in fields.items()}


def _fit(outcomes: list[Outcome], prior: np.ndarray, pull: float) -> np.ndarray:
    """More probability can only raise a confidence, and more doubt only lower it."""
    x = np.array([terms(outcome.choice.chance, outcome.choice.doubt) for outcome in outcomes])
    sign = np.array([1 if outcome.right else -1 for outcome in outcomes])
    weight = np.array([outcome.weight for outcome in outcomes])

    def loss(weights: np.ndarray) -> float:
        return (
            weight @ np.logaddexp(0, -sign * (x @ weights))
            + pull / 2 * ((weights - prior) ** 2).sum()
        )

    return minimize(loss, prior, bounds=[(None, None), (0.05, None), (None, 0)]).x
