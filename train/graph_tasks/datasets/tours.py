"""TSP: which of the edges to a city's 25 nearest are on the tour.

The published set was solved exactly. These tours come from fast-tsp's local search, which gets
nearly there. It is bounded in time and not repeatable, so each tour is kept in the user's cache.
"""

import hashlib
import os
from pathlib import Path

import fast_tsp
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from platformdirs import user_cache_path
from scipy.spatial.distance import cdist

from ....graphs import Graph
from . import Loader
from .blocks import generate
from .nearest import nearest_neighbours

_NEIGHBOURS = 25
_LONGEST = 60_000  # The solver takes 16-bit distances.
_SECONDS_A_CITY = 2e-4


def generated(source: str, root: Path | None, share: float) -> Loader:
    return generate(source, root, share, (10_000, 1_000, 1_000), instance)


def instance(random: Generator, number: int = 0) -> Graph:
    cities = random.random((random.integers(50, 501), 2))
    tour = _kept_tour(cities)
    following = np.empty_like(tour)
    following[tour] = np.roll(tour, -1)
    edge_index, lengths = nearest_neighbours(cities, _NEIGHBOURS)
    source, target = edge_index
    on_tour = (following[source] == target) | (following[target] == source)
    return Graph(cities, edge_index, lengths.reshape(-1, 1), y=on_tour.astype(np.int64))


def _kept_tour(cities: NDArray) -> NDArray[np.int64]:
    folder = user_cache_path("gnnserve") / "tours"
    path = folder / f"{hashlib.sha256(cities.tobytes()).hexdigest()}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(draft := folder / f"draft-{os.getpid()}.npy", short_tour(cities))
        draft.replace(path)
    return np.load(path)


def short_tour(cities: NDArray) -> NDArray[np.int64]:
    """The cities in the order of their visits."""
    distances = cdist(cities, cities)
    whole = np.rint(distances * (_LONGEST / distances.max())).astype(np.int64)
    return np.array(fast_tsp.find_tour(whole, _SECONDS_A_CITY * len(cities)))
