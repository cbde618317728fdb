"""From the model's probability to the chance that a field is right."""

import math
from collections.abc import Mapping, Sequence

Calibration = Mapping[str, Sequence[float]]  # For each field, a weight for each of the `terms`.

UNCALIBRATED = (0.0, 1.0, 0.0)
_NEAREST = 1e-3  # Closer than this to 0 or 1, the model's probability says nothing more.


def terms(chance: float, doubt: float) -> tuple[float, float, float]:
    """A constant, the model's log odds, and what the OCR engine doubts of the text."""
    chance = min(max(chance, _NEAREST), 1 - _NEAREST)
    return 1.0, math.log(chance / (1 - chance)), math.log1p(doubt)


def confidence(weights: Sequence[float] | None, chance: float, doubt: float) -> float:
    """A logistic regression on the `terms`, if the model has one.

    It never passes the model's own probability: validation holds too few of its doubts to
    overrule them.
    """
    if weights is None:
        return chance
    odds = sum(weight * term for weight, term in zip(weights, terms(chance, doubt), strict=True))
    return min(0.5 + 0.5 * math.tanh(odds / 2), chance)
