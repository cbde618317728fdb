"""Calibrates the model's probability into the probability that a field is right."""

import math
from collections.abc import Mapping, Sequence

Calibration = Mapping[str, Sequence[float]]  # For each field, a weight for each of the `terms`.

UNCALIBRATED = (0.0, 1.0, 0.0, 0.0)
_MIN_PROBABILITY = 1e-3  # Closer than this to 0 or 1, the model's probability says nothing more.


def terms(probability: float, doubt: float, adds_up: bool = False) -> tuple[float, ...]:
    """Return the regression's inputs.

    They are a constant, the model's log odds, the OCR's doubt, and whether the value is part of a
    sum that holds.
    """
    probability = min(max(probability, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
    return 1.0, math.log(probability / (1 - probability)), math.log1p(doubt), float(adds_up)


def confidence(
    weights: Sequence[float] | None, probability: float, doubt: float, adds_up: bool = False
) -> float:
    """Return a logistic regression on the `terms`, or the probability if there are no `weights`.

    Unless a sum bears the value out, the result is never above the model's own probability. The
    validation data holds too few cases in which the model was unsure to trust it more there.
    """
    if weights is None:
        return probability
    # A model from before the sums were checked has no weight for the last term.
    inputs = zip(weights, terms(probability, doubt, adds_up), strict=False)
    log_odds = sum(weight * term for weight, term in inputs)
    calibrated = 0.5 + 0.5 * math.tanh(log_odds / 2)  # A sigmoid that cannot overflow.
    return calibrated if adds_up else min(calibrated, probability)
