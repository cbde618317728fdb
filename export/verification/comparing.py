"""Measures how far a file's output is from the module's."""

import math

import numpy as np
from numpy.typing import NDArray

from ...graphs import TensorSpec

TOLERANCE = 1e-4


def relative_error(actual: NDArray, expected: NDArray, floor: float = 0.0) -> float:
    """Return the largest difference over the largest expected magnitude, or `floor` if more.

    It is infinite if the shapes differ, or if a NaN, an infinity or an integer is not matched.
    """
    if actual.shape != expected.shape:
        return math.inf
    difference = float(differences(actual, expected).max(initial=0))
    if difference and expected.dtype.kind != "f":
        return math.inf
    return difference / (max(float(magnitudes(expected.reshape(-1, 1))[0]), floor) or 1)


def differences(actual: NDArray, expected: NDArray) -> NDArray[np.float64]:
    """Return each element's distance. It is infinite for a NaN or an infinity that is unmatched."""
    same = (actual == expected) | ((actual != actual) & (expected != expected))
    with np.errstate(invalid="ignore", over="ignore"):
        distance = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
    if expected.dtype.kind != "f":
        distance = np.maximum(distance, 1)  # Past 2⁵³, unequal integers may be equal doubles.
    return np.where(same, 0.0, np.nan_to_num(distance, nan=math.inf, posinf=math.inf))


def as_columns(array: NDArray, spec: TensorSpec) -> NDArray:
    """Return an output as a matrix, with a row for each node, edge or other counted item."""
    counted = [at for at, axis in enumerate(spec.shape) if isinstance(axis, str)]
    if not counted and array.ndim > 1:
        counted = [0]
    rows = math.prod(array.shape[at] for at in counted)
    width = math.prod(length for at, length in enumerate(array.shape) if at not in counted)
    return np.moveaxis(array, counted, range(len(counted))).reshape(rows, width)


def magnitudes(matrix: NDArray) -> NDArray[np.float64]:
    """Return the largest finite magnitude in each column."""
    values = matrix.astype(np.float64)
    return np.abs(values).max(0, initial=0, where=np.isfinite(values))


def spreads(matrix: NDArray) -> NDArray[np.float64]:
    """Return how far apart the finite values of each column are, which no offset changes."""
    values = matrix.astype(np.float64)
    finite = np.isfinite(values)
    highest = values.max(0, initial=-math.inf, where=finite)
    lowest = values.min(0, initial=math.inf, where=finite)
    return np.maximum(highest - lowest, 0)
