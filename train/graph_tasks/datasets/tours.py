"""TSP: which of the edges to a city's 25 nearest are on the tour.

The published set was solved exactly. These tours come from fast-tsp's local search, whose tours
are nearly the shortest. It runs for a fixed time and is not repeatable, so each tour is cached.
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
_MAX_DISTANCE = 60_000  # The solver takes 16-bit distances.
_SECONDS_PER_CITY = 2e-4


def generated(source: str, root: Path | None, share: float) -> Loader:
    """Return the loader of the generated TSP graphs."""
    return generate(source, root, share, (10_000, 1_000, 1_000), instance)


def instance(random: Generator, number: int = 0) -> Graph:
    """Return a graph of random cities, whose edges are labelled 1 if they are on the tour."""
    cities = random.random((random.integers(50, 501), 2))
    tour = _cached_tour(cities)
    next_city = np.empty_like(tour)
    next_city[tour] = np.roll(tour, -1)
    edge_index, lengths = nearest_neighbours(cities, _NEIGHBOURS)
    source, target = edge_index
    on_tour = (next_city[source] == target) | (next_city[target] == source)
    return Graph(cities, edge_index, lengths.reshape(-1, 1), y=on_tour.astype(np.int64))


def _cached_tour(cities: NDArray) -> NDArray[np.int64]:
    folder = user_cache_path("gnnserve") / "tours"
    path = folder / f"{hashlib.sha256(cities.tobytes()).hexdigest()}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f"draft-{os.getpid()}.npy"
        np.save(draft, short_tour(cities))
        draft.replace(path)
    return np.load(path)


def short_tour(cities: NDArray) -> NDArray[np.int64]:
    """Return the cities' numbers in the order in which a short tour visits them."""
    distances = cdist(cities, cities)
    integer_distances = np.rint(distances * (_MAX_DISTANCE / distances.max())).astype(np.int64)
    return np.array(fast_tsp.find_tour(integer_distances, _SECONDS_PER_CITY * len(cities)))
