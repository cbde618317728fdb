"""Generated data sets of stochastic block models.

CLUSTER and PATTERN are made as Dwivedi et al. describe them. A multi-label set of overlapping
communities stands in for PPI.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from ....base.errors import InputError
from ....graphs import Graph
from ....graphs.records import Record
from . import SPLITS, Loader
from .published import expected

_PATTERNS = 100


def generate(
    source: str,
    root: Path | None,
    share: float,
    sizes: tuple[int, ...],
    make_graph: Callable[..., Graph],
) -> Loader:
    """Return a loader of generated graphs. `sizes` counts them for each of the `SPLITS`.

    Graph i is `make_graph(its own random generator, i)`, so it is the same whatever `share` is.
    """
    if root is not None:
        wanted = "graph files" if source == "communities" else expected(source)
        raise InputError(f"{root} does not hold {wanted}; leave --data out to generate the graphs")

    def load(split: str) -> Iterator[Record]:
        split_number = SPLITS.index(split)
        for index in range(math.ceil(share * sizes[split_number])):
            graph = make_graph(default_rng([split_number, index]), index)
            yield Record(f"generated {split} graph {index}", graph)

    return load


def generated(source: str, root: Path | None, share: float) -> Loader:
    """Return the loader of one of the three data sets."""
    sizes, make_graph = {
        "cluster": ((10_000, 1_000, 1_000), cluster),
        "pattern": ((10_000, 2_000, 2_000), pattern),
        "communities": ((200, 40, 40), communities),
    }[source]
    return generate(source, root, share, sizes, make_graph)


def cluster(random: Generator, number: int = 0) -> Graph:
    """Return a graph of six blocks, labelled by block. One node of each block shows its label."""
    sizes = random.integers(5, 35, 6)
    block = np.repeat(np.arange(6), sizes)
    x = np.zeros(len(block))
    x[np.cumsum(sizes) - sizes] = np.arange(1, 7)
    adjacency = _random_adjacency(random, np.where(block == block[:, None], 0.55, 0.25))
    return _shuffled(random, x, adjacency, block)


def pattern(random: Generator, number: int = 0) -> Graph:
    """Return a graph of five blocks and one of 100 fixed subgraphs, whose nodes are labelled 1."""
    pattern_random = default_rng([len(SPLITS), number % _PATTERNS])
    size = pattern_random.integers(5, 35)
    block = np.repeat(np.arange(6), [size, *random.integers(5, 35, 5)])
    planted = block == 0
    dense = (block == block[:, None]) | planted | planted[:, None]
    adjacency = _random_adjacency(random, np.where(dense, 0.5, 0.35))
    adjacency[:size, :size] = _random_adjacency(pattern_random, np.full((size, size), 0.5))
    pattern_features = pattern_random.integers(0, 3, size)
    x = np.concatenate([pattern_features, random.integers(0, 3, len(block) - size)])
    return _shuffled(random, x, adjacency, planted.astype(np.int64))


def communities(random: Generator, number: int = 0) -> Graph:
    """Return a graph whose nodes are labelled with their communities, and show them under noise."""
    member = (random.random((random.integers(150, 250), 12)) < 0.15).astype(np.int64)
    adjacency = _random_adjacency(random, 1 - 0.995 * 0.75 ** (member @ member.T))
    return _shuffled(random, member + random.normal(size=member.shape), adjacency, member)


def _random_adjacency(random: Generator, probabilities: NDArray) -> NDArray[np.bool_]:
    """Draw an undirected graph, given the probability of each edge."""
    upper = np.triu(random.random(probabilities.shape) < probabilities, 1)
    return upper | upper.T


def _shuffled(random: Generator, x: NDArray, adjacency: NDArray, y: NDArray) -> Graph:
    """Return the graph with its nodes in a random order."""
    order = random.permutation(len(x))
    target, source = adjacency[order][:, order].nonzero()
    return Graph(x[order].reshape(len(x), -1), np.stack([source, target]), y=y[order])
