"""Stochastic block models: CLUSTER and PATTERN, made as Dwivedi et al. describe them, and a
multi-label set of overlapping communities that stands in for PPI."""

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
    source: str, root: Path | None, share: float, sizes: tuple[int, ...], make: Callable[..., Graph]
) -> Loader:
    """Graph i of a split is `make(its own random generator, i)`, whatever `share` is."""
    if root is not None:
        wanted = "graph files" if source == "communities" else expected(source)
        raise InputError(f"{root} does not hold {wanted}; leave --data out to generate the graphs")

    def load(split: str) -> Iterator[Record]:
        part = SPLITS.index(split)
        for at in range(math.ceil(share * sizes[part])):
            yield Record(f"generated {split} graph {at}", make(default_rng([part, at]), at))

    return load


def generated(source: str, root: Path | None, share: float) -> Loader:
    sizes, make = {
        "cluster": ((10_000, 1_000, 1_000), cluster),
        "pattern": ((10_000, 2_000, 2_000), pattern),
        "communities": ((200, 40, 40), communities),
    }[source]
    return generate(source, root, share, sizes, make)


def cluster(random: Generator, number: int = 0) -> Graph:
    """Name each node's block, given one node of each."""
    sizes = random.integers(5, 35, 6)
    block = np.repeat(np.arange(6), sizes)
    x = np.zeros(len(block))
    x[np.cumsum(sizes) - sizes] = np.arange(1, 7)
    return _shuffled(random, x, _draw(random, np.where(block == block[:, None], 0.55, 0.25)), block)


def pattern(random: Generator, number: int = 0) -> Graph:
    """Find one of 100 fixed subgraphs in a host of five blocks."""
    fixed = default_rng([len(SPLITS), number % _PATTERNS])
    size = fixed.integers(5, 35)
    block = np.repeat(np.arange(6), [size, *random.integers(5, 35, 5)])
    planted = block == 0
    dense = (block == block[:, None]) | planted | planted[:, None]
    adjacency = _draw(random, np.where(dense, 0.5, 0.35))
    adjacency[:size, :size] = _draw(fixed, np.full((size, size), 0.5))
    x = np.concatenate([fixed.integers(0, 3, size), random.integers(0, 3, len(block) - size)])
    return _shuffled(random, x, adjacency, planted.astype(np.int64))


def communities(random: Generator, number: int = 0) -> Graph:
    """Name all of a node's communities. Its own features hint at them, under heavy noise."""
    member = (random.random((random.integers(150, 250), 12)) < 0.15).astype(np.int64)
    adjacency = _draw(random, 1 - 0.995 * 0.75 ** (member @ member.T))
    return _shuffled(random, member + random.normal(size=member.shape), adjacency, member)


def _draw(random: Generator, chances: NDArray) -> NDArray[np.bool_]:
    upper = np.triu(random.random(chances.shape) < chances, 1)
    return upper | upper.T


def _shuffled(random: Generator, x: NDArray, adjacency: NDArray, y: NDArray) -> Graph:
    order = random.permutation(len(x))
    target, source = adjacency[order][:, order].nonzero()
    return Graph(x[order].reshape(len(x), -1), np.stack([source, target]), y=y[order])
