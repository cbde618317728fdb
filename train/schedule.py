"""The learning rate and the early stop, as functions of the history, so resuming needs no state."""

import math
from collections.abc import Sequence

from .recipe import Training

_WARM_UP = 0.04
_LOWEST_RATE = 1e-5
_PLATEAU_PATIENCE = 10


class Schedule:
    """`scores` holds each finished epoch's validation score, where higher is better."""

    def __init__(self, settings: Training, steps_per_epoch: int, scores: Sequence[float]) -> None:
        self._settings, self._steps = settings, settings.epochs * steps_per_epoch
        self._rate, best, waited = settings.learning_rate, -math.inf, 0
        for score in scores:
            best, waited = (score, 0) if score > best else (best, waited + 1)
            if settings.schedule == "plateau" and waited > (settings.patience or _PLATEAU_PATIENCE):
                self._rate, waited = self._rate / 2, 0
        if settings.schedule == "plateau":
            stalled = self._rate < min(_LOWEST_RATE, settings.learning_rate)
        else:
            stalled = settings.patience is not None and waited >= settings.patience
        self.finished = stalled or len(scores) >= settings.epochs

    def learning_rate(self, step: int) -> float:
        if self._settings.schedule != "cosine":
            return self._rate
        done = (step - 0.5) / self._steps
        return self._rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
