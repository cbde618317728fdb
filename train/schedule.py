"""The learning rate and early stopping. Both follow from the history, so nothing is stored."""

import math
from collections.abc import Sequence

from .recipe import Training

_WARM_UP_SHARE = 0.04  # Of all steps, under the cosine schedule.
_MIN_LEARNING_RATE = 1e-5  # The plateau schedule stops below it.
_DEFAULT_PLATEAU_PATIENCE = 10


class Schedule:
    """The learning rates of the next epoch, and whether training has `finished` before it.

    `scores` holds the validation score of each finished epoch, where higher is better.
    """

    def __init__(self, settings: Training, steps_per_epoch: int, scores: Sequence[float]) -> None:
        self._settings = settings
        self._total_steps = settings.epochs * steps_per_epoch
        self._rate = settings.learning_rate

        halves_on_plateau = settings.schedule == "plateau"
        plateau_patience = settings.patience or _DEFAULT_PLATEAU_PATIENCE
        best_score = -math.inf
        epochs_waited = 0
        for score in scores:
            epochs_waited = 0 if score > best_score else epochs_waited + 1
            best_score = max(best_score, score)
            if halves_on_plateau and epochs_waited > plateau_patience:
                self._rate /= 2
                epochs_waited = 0

        if halves_on_plateau:
            stalled = self._rate < min(_MIN_LEARNING_RATE, settings.learning_rate)
        else:
            stalled = settings.patience is not None and epochs_waited >= settings.patience
        self.finished = stalled or len(scores) >= settings.epochs

    def learning_rate(self, step: int) -> float:
        """Return the rate for a step, which is counted from 1 across all epochs."""
        if self._settings.schedule != "cosine":
            return self._rate
        progress = (step - 0.5) / self._total_steps
        warm_up = progress / _WARM_UP_SHARE
        cosine = (1 + math.cos(math.pi * progress)) / 2
        return self._rate * min(warm_up, cosine)
