"""TSP: which of the edges to a city's 25 nearest are on the tour.

The published set was solved exactly. These tours come from PyVRP's local search, which is seeded
and bounded in iterations, so they are the same on every run but a little longer than the best.
"""

from pathlib import Path

import numpy as np
import pyvrp
from numpy.random import Generator
from numpy.typing import NDArray
from pyvrp.stop import MaxIterations
from scipy.spatial.distance import cdist

from ...graphs import Graph
from . import Loader
from .blocks import generate
from .nearest import nearest_neighbours

_NEIGHBOURS = 25
_ITERATIONS = 150


def generated(source: str, root: Path | None, share: float) -> Loader:
    return generate(source, root, share, (10_000, 1_000, 1_000), instance)


def instance(random: Generator, number: int = 0) -> Graph:
    cities = random.random((random.integers(50, 501), 2))
    tour = short_tour(cities)
    following = np.empty_like(tour)
    following[tour] = np.roll(tour, -1)
    edge_index, lengths = nearest_neighbours(cities, _NEIGHBOURS)
    source, target = edge_index
    on_tour = (following[source] == target) | (following[target] == source)
    return Graph(cities, edge_index, lengths.reshape(-1, 1), y=on_tour.astype(np.int64))


def short_tour(cities: NDArray) -> NDArray[np.int64]:
    """The cities in the order of their visits."""
    distances = cdist(cities, cities)
    whole = np.rint(distances * (1e6 / distances.max())).astype(np.int64)
    data = pyvrp.ProblemData(
        [pyvrp.Location(x, y) for x, y in cities.tolist()],
        [pyvrp.Client(city) for city in range(1, len(cities))],
        [pyvrp.Depot(0)],
        [pyvrp.VehicleType()],
        [whole],
        [np.zeros_like(whole)],
    )
    best = pyvrp.solve(data, MaxIterations(_ITERATIONS), collect_stats=False, display=False).best
    return np.array([0, *(stop.idx + 1 for stop in best.routes()[0] if stop.is_client())])
