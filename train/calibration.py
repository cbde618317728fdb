"""Fits the weights of `receipts.confidence` to which validation answers were right."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ..receipts.confidence import UNCALIBRATED, terms
from ..receipts.spans import Choice

_PULL = 2.0


@dataclass(frozen=True, slots=True)
class Outcome:
    field: str
    choice: Choice
    right: bool
    weight: float = 1.0


def calibrate(outcomes: Iterable[Outcome]) -> dict[str, list[float]]:
    """One fit for all fields, and from there one for each, as a field has few mistakes to go by."""
    fields = defaultdict(list)
    for outcome in outcomes:
        fields[outcome.field].append(outcome)
    if not fields:
        return {}
    shared = _fit([outcome for own in fields.values() for outcome in own], np.array(UNCALIBRATED))
    return {name: _fit(own, shared).round(4).tolist() for name, own in fields.items()}


def _fit(outcomes: list[Outcome], prior: np.ndarray) -> np.ndarray:
    """More probability can only raise a confidence, and more doubt only lower it."""
    x = np.array([terms(outcome.choice.chance, outcome.choice.doubt) for outcome in outcomes])
    sign = np.array([1 if outcome.right else -1 for outcome in outcomes])
    weight = np.array([outcome.weight for outcome in outcomes])

    def loss(weights: np.ndarray) -> float:
        return (
            weight @ np.logaddexp(0, -sign * (x @ weights))
            + _PULL / 2 * ((weights - prior) ** 2).sum()
        )

    return minimize(loss, prior, bounds=[(None, None), (0.05, None), (None, 0)]).x
