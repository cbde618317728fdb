"""Decides whether a file's outputs are the module's, up to rounding.

Each column of each output is judged on its own scale: the spread of its values. So a large column
cannot hide an error in a small one, and an offset cannot hide an error at all.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from ...graphs import TensorSpec
from ..inputs.signature import Tensors
from ..inputs.trials import Trial, Trials
from .comparing import TOLERANCE, as_columns, differences, magnitudes, spreads
from .rounding import RoundingNoise

_LAST_BITS_FREE = 8  # Units of a column's last place in which any two implementations may differ.
_NOISE_IN_EACH_RERUN = (1, 1, 2, 2, *[4] * 8)  # In units of rounding error.
_TIMES_NOISE = 4  # How much further than the module's reruns a file may be.
_UNSETTLED = 1e-2  # Of a column's scale. Where rounding moves it more, a trial shows little.


@dataclass
class _Reruns:
    """The module's answers to one trial, with rounding noise."""

    answers: list[Tensors] = field(default_factory=list)
    overflowed: bool = False


class Judge:
    """Holds outputs against the trials.

    Attributes:
        unsettled: The cases that a file only passed because rounding moves the module's own answer
            by much, or because that answer is NaN or overflows.
    """

    def __init__(self, trials: Trials, specs: Mapping[str, TensorSpec]) -> None:
        self.unsettled: set[str] = set()
        self._trials = trials
        self._specs = specs
        self._reruns: dict[str, _Reruns] = {}
        # One row has no spread of its own, so the ordinary trials together give a lower bound.
        ordinary = [trial for trial in trials.cases.values() if not trial.is_hard]
        self._usual_spreads = {
            name: spreads(np.concatenate([self._columns(t.expected[name], name) for t in ordinary]))
            for name in specs
        }

    def objection(self, case: str, outputs: Mapping[str, NDArray]) -> str | None:
        """Return how the outputs differ from those of the trial `case`, or None if they match."""
        for name, actual in outputs.items():
            if objection := self._objection_to(case, name, actual):
                return f"{name} {objection}"
        return None

    def _objection_to(self, case: str, name: str, actual: NDArray) -> str | None:
        trial = self._trials.cases[case]
        shape = trial.expected[name].shape
        if actual.shape != shape:
            if any(answer[name].shape != shape for answer in self._noisy_answers(case)):
                self.unsettled.add(case)
                return None
            return f"has the shape {list(actual.shape)}, not {list(shape)}"

        expected = self._columns(trial.expected[name], name)
        errors = differences(as_columns(actual, self._specs[name]), expected).max(0, initial=0)
        scales, allowed = self._scales_and_limits(trial, name, expected)
        if (errors <= allowed).all():
            return None
        for noise in self._noise_so_far(case, name, expected):
            if (errors <= allowed + _TIMES_NOISE * noise).all():
                if np.mean(errors > allowed + _UNSETTLED * scales) > 0.5:
                    self.unsettled.add(case)
                return None
        if trial.is_hard and (not np.isfinite(expected).all() or self._reruns[case].overflowed):
            self.unsettled.add(case)
            return None
        return _describe(errors, allowed, scales, expected)

    def _scales_and_limits(
        self, trial: Trial, name: str, expected: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Return each column's scale, and the error that it may have without further question."""
        if expected.dtype.kind != "f":
            return np.ones(expected.shape[1]), np.zeros(expected.shape[1])
        precision = np.finfo(expected.dtype)
        usual = self._usual_spreads[name]
        scales = np.maximum(spreads(expected), 0 if trial.is_small else 0.1 * usual)
        last_bits = precision.eps * (_LAST_BITS_FREE * magnitudes(expected) + usual)
        return scales, TOLERANCE * scales + last_bits + 1e3 * float(precision.tiny)

    def _noise_so_far(self, case: str, name: str, expected: NDArray) -> Iterator[NDArray]:
        """Yield how far rounding has moved each column, after each further rerun."""
        noise = np.zeros(expected.shape[1])
        for answer in self._noisy_answers(case):
            rerun = self._columns(answer[name], name)
            if rerun.shape == expected.shape:
                noise = np.maximum(noise, differences(rerun, expected).max(0, initial=0))
                yield noise
            else:
                yield np.full_like(noise, np.inf)

    def _noisy_answers(self, case: str) -> Iterator[Tensors]:
        """Yield the module's answers with rounding noise. Each is computed when first needed."""
        reruns = self._reruns.setdefault(case, _Reruns())
        for number, last_bits in enumerate(_NOISE_IN_EACH_RERUN):
            if number == len(reruns.answers):
                reruns.answers.append(self._rerun(case, RoundingNoise(last_bits, number), reruns))
            yield reruns.answers[number]

    def _rerun(self, case: str, noise: RoundingNoise, reruns: _Reruns) -> Tensors:
        trial, random_state = self._trials.cases[case], torch.get_rng_state()
        try:
            with noise:
                answer = self._trials.plan.caller.answer(trial.inputs)
        except Exception:  # An assertion in the module may notice the noise.
            return trial.expected
        if not torch.equal(torch.get_rng_state(), random_state):
            return trial.expected  # A module that draws random numbers varies for another reason.
        reruns.overflowed |= noise.overflowed
        return answer

    def _columns(self, tensor: torch.Tensor, name: str) -> NDArray:
        return as_columns(tensor.numpy(), self._specs[name])


def _describe(errors: NDArray, allowed: NDArray, scales: NDArray, expected: NDArray) -> str:
    column = int(np.argmax(errors / np.maximum(allowed, np.finfo(float).tiny ** 0.5)))
    where = f" in column {column}" if len(errors) > 1 else ""
    if expected.dtype.kind != "f":
        return f"is off by {errors[column]:.3g}{where}, but must be exact"
    if np.isinf(errors[column]):
        return f"and torch's disagree on which values are NaN or infinite{where}"
    scale = scales[column] or magnitudes(expected)[column] or 1
    share = errors[column] / scale
    return f"is off by {share:.2g} of its scale{where}, past the limit of {TOLERANCE:g}"
