"""Fits a model's scaling to the training data, so that it takes and gives raw numbers."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from ...model_zoo import GraphModel
from .examples import Example
from .spec import TaskSpec

log = logging.getLogger(__name__)

# A column whose deviation is fewer steps of float32 than this has lost much of its detail.
_MIN_FLOAT32_STEPS = 100


def fit_scaling(model: GraphModel, spec: TaskSpec, examples: Sequence[Example]) -> None:
    """Give the model the mean and the deviation of each feature, and of each regression target."""
    for name, encoder in (("x", model.node_encoder), ("edge_attr", model.edge_encoder)):
        if encoder and encoder.scaling == "standard":
            mean, deviation = _column_moments([example.arrays[name] for example in examples])
            _warn_of_lost_detail(name, spec.schema.inputs[name].columns, mean, deviation)
            encoder.fit(torch.from_numpy(mean), torch.from_numpy(deviation))
    if spec.output == "value":
        mean, deviation = _column_moments([example.y for example in examples])
        _warn_of_lost_detail("y", None, mean, deviation)
        varies = deviation > _float32_step(mean) / 2
        model.target_mean.copy_(torch.from_numpy(mean))
        model.target_deviation.copy_(torch.from_numpy(np.where(varies, deviation, 1.0)))


def _column_moments(matrices: Sequence[NDArray]) -> tuple[NDArray, NDArray]:
    """Return each column's mean and standard deviation over all matrices, leaving out NaN."""
    counts = np.sum([(~np.isnan(matrix)).sum(axis=0) for matrix in matrices], axis=0).clip(min=1)
    sums = [np.nansum(matrix, axis=0, dtype=np.float64) for matrix in matrices]
    mean = np.sum(sums, axis=0) / counts
    squares = [np.nansum(np.square(matrix - mean), axis=0) for matrix in matrices]
    return mean, np.sqrt(np.sum(squares, axis=0) / counts)


def _float32_step(values: NDArray) -> NDArray:
    """Return the distance from each value to the next that float32 can hold."""
    return np.spacing(np.abs(values).astype(np.float32)).astype(np.float64)


def _warn_of_lost_detail(
    name: str, column_names: Sequence[str] | None, mean: NDArray, deviation: NDArray
) -> None:
    """Warn of columns like the Unix times of one hour, which float32 rounds to 128 seconds."""
    step = _float32_step(mean)
    # A small constant is just a constant. A huge one may be what rounding has left of a column.
    may_vary = (deviation > step / 2) | (step > 1)
    for column in np.flatnonzero(may_vary & (deviation < _MIN_FLOAT32_STEPS * step)):
        log.warning(
            "warning: column %s of %s lies near %.10g, where float32 rounds to steps of %g, "
            "and has a deviation of only %.3g: subtract an offset to keep its detail",
            column_names[int(column)] if column_names else column,
            name,
            mean[column],
            step[column],
            deviation[column],
        )
