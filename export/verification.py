"""Runs a file against the module's own answers, on every CPU path."""

import itertools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..runtime import native
from ..runtime.model import Model
from .axes import Tensors
from .errors import ExportError

TOLERANCE = 1e-4


def verify(path: Path, samples: Mapping[str, Tensors], expected: Mapping[str, Tensors]) -> float:
    """The largest error as a share of the output's scale. Past `TOLERANCE`, an `ExportError`."""
    worst = 0.0
    paths = [*native.usable_instruction_sets(), native.OFF]
    for kernels, threads in itertools.product(paths, (1, 2)):
        with native.forcing_kernels(kernels):
            model = Model(path, "cpu", threads)
        for case, inputs in samples.items():
            where = f"with {case} (kernels: {kernels}, threads: {threads})"
            try:
                outputs = model.run({name: tensor.numpy() for name, tensor in inputs.items()})
            except ValueError as error:
                raise ExportError(f"{where}, {error}") from None
            for name, tensor in expected[case].items():
                error = relative_error(outputs[name], tensor.numpy())
                if not error <= TOLERANCE:
                    raise ExportError(
                        f"{where}, {name} differs from torch's by {error:.2g} of its scale; "
                        f"the limit is {TOLERANCE:g}"
                    )
                worst = max(worst, error)
    return worst


def relative_error(actual: NDArray, expected: NDArray) -> float:
    """The largest difference over the largest expected magnitude.

    It is infinite if the shapes differ, or if a NaN or an infinity is not matched.
    """
    finite = np.isfinite(expected)
    if actual.shape != expected.shape or not (
        np.array_equal(np.isfinite(actual), finite)
        and np.array_equal(actual[~finite], expected[~finite], equal_nan=True)
    ):
        return np.inf
    wanted = expected[finite].astype(np.float64)
    difference = np.abs(actual[finite] - wanted).max(initial=0)
    return float(difference / (np.abs(wanted).max(initial=0) or 1))
