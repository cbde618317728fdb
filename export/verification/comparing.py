"""Runs a file against the module's own answers, on every CPU path."""

import itertools
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ...runtime import native
from ...runtime.model import Model
from ..errors import ExportError
from ..inputs.axes import Tensors

TOLERANCE = 1e-4
_MOST_ROUNDING = 1e-2
_TIMES_TORCH = 8  # On some processors, torch sums a long row in an order that rounds less.
_TRIES = 8

Answer = Callable[[Tensors], Tensors]


@dataclass(frozen=True)
class Trial:
    inputs: Tensors
    expected: Tensors


class Mismatch(ExportError):
    def __init__(self, message: str, trial: Trial, kernels: str) -> None:
        super().__init__(message)
        self.trial, self.kernels = trial, kernels


def verify(
    path: Path,
    trials: Mapping[str, Trial],
    needs_kernels: bool,
    answer: Answer,
    in_doubles: Answer,
) -> float:
    """The largest error as a share of the output's scale. Past `TOLERANCE`, a `Mismatch`.

    A norm of nearly equal rows magnifies rounding. Where torch's own float32 answer is shown to be
    that far from its float64 one, the file may be a few times as far.
    """
    # Where an output is 0 by its maths, as for a norm of one node, it has no scale of its own.
    floors = {
        name: 0.1 * statistics.median(_scale(t.expected[name].numpy()) for t in trials.values())
        for name in next(iter(trials.values())).expected
    }
    paths = [*native.usable_instruction_sets(), *([] if needs_kernels else [native.OFF])]
    if not paths:
        raise ExportError("at this opset the file needs the kernel library, which is not installed")
    worst = 0.0
    for kernels, threads in itertools.product(paths, (1, 2)):
        model = None
        for case, trial in trials.items():
            where = f"with {case} (kernels: {kernels}, threads: {threads})"
            try:
                with native.forcing_kernels(kernels):
                    model = model or Model(path, "cpu", threads)
                outputs = model.run({name: tensor.numpy() for name, tensor in trial.inputs.items()})
            except ValueError as error:
                cause = str(error).removeprefix(f"{path}: ")
                raise Mismatch(f"{where}, {cause}", trial, kernels) from None
            for name, tensor in trial.expected.items():
                actual, expected = outputs[name], tensor.numpy()
                error = relative_error(actual, expected, floors[name])
                if error > TOLERANCE and not _is_rounding(error, trial, name, answer, in_doubles):
                    how = f"is off by {error:.2g} of its scale, past the limit of {TOLERANCE:g}"
                    if actual.shape != expected.shape:
                        how = f"has the shape {list(actual.shape)}, not {list(expected.shape)}"
                    raise Mismatch(f"{where}, the file's {name} {how}", trial, kernels)
                worst = max(worst, error)
    return worst


def _is_rounding(error: float, trial: Trial, name: str, answer: Answer, in_doubles: Answer) -> bool:
    """Torch's own error is luck that moves tenfold with the inputs' last bits, so it has tries."""
    generator, inputs = torch.Generator().manual_seed(0), trial.inputs
    for _ in range(_TRIES if error < _MOST_ROUNDING else 0):
        try:
            rounded, exact = answer(inputs)[name], in_doubles(inputs)[name]
        except Exception:  # Not every module runs in float64, or on other floats.
            return False
        if error / _TIMES_TORCH <= relative_error(rounded.numpy(), exact.numpy()) < _MOST_ROUNDING:
            return True
        inputs = {
            key: t * (1 + 2**-23 * torch.randn(t.shape, generator=generator))
            if t.is_floating_point()
            else t
            for key, t in trial.inputs.items()
        }
    return False


def relative_error(actual: NDArray, expected: NDArray, floor: float = 0.0) -> float:
    """The largest difference over the largest expected magnitude, or over `floor` if that is more.

    It is infinite if the shapes differ, or if a NaN, an infinity or an integer is not matched.
    """
    rounded = np.isfinite(expected) & (expected.dtype.kind == "f")
    if actual.shape != expected.shape or not (
        np.isfinite(actual[rounded]).all()
        and np.array_equal(actual[~rounded], expected[~rounded], equal_nan=True)
    ):
        return np.inf
    difference = np.abs(actual[rounded] - expected[rounded].astype(np.float64)).max(initial=0)
    return float(difference / (max(_scale(expected), floor) or 1))


def _scale(array: NDArray) -> float:
    return float(np.abs(array[np.isfinite(array)].astype(np.float64)).max(initial=0))
