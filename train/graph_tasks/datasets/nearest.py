"""The k-nearest-neighbour graph of a few hundred points."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist


def nearest_neighbours(points: NDArray, k: int) -> tuple[NDArray[np.int64], NDArray]:
    """Return the edges into each point from its `k` nearest, and their lengths `[points, k]`."""
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    source = distances.argsort(axis=1, kind="stable")[:, : min(k, len(points) - 1)]
    target = np.arange(len(points)).repeat(source.shape[1])
    return np.stack([source.ravel(), target]), np.take_along_axis(distances, source, axis=1)
