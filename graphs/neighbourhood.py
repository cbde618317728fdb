"""Finds the nodes and edges within some hops of a few nodes, in a graph of any number of types.

Compiled code does the search. Where that was not built, NumPy finds the same, in the same order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import quick

NO_LIMIT = 2**62
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class Adjacency(NamedTuple):
    """The edges of one type, grouped by their near end. A search goes from that to the far end.

    An edge type that is followed both ways has two of these.

    Attributes:
        edge_type, near_type, far_type: The types' numbers, from 0.
        offsets: int64 [nodes + 1], where each near node's edges start. Later nodes have none.
        edges, neighbours: int32 [edges], each edge's row and the row of its far end.
        added: int64 [3, n], further edges: their near ends in order, far ends and own rows.
    """

    edge_type: int
    near_type: int
    far_type: int
    offsets: NDArray[np.int64]
    edges: NDArray[np.int32]
    neighbours: NDArray[np.int32]
    added: NDArray[np.int64]


class Hub(NamedTuple):
    """The node with the most edges of one adjacency, among those that a search went through."""

    node_type: int
    row: int
    degree: int


class Neighbourhood(NamedTuple):
    """What a search found.

    Attributes:
        nodes: For each node type, the nodes' rows. The seeds come first.
        edges: For each adjacency, [edges, 3]: each edge's row, and the positions in `nodes` of
            its near and its far end. No edge is listed twice.
        is_complete: False if the search stopped at a limit.
        is_sampled: Whether the fanout left any edge out.
    """

    nodes: list[NDArray[np.int64]]
    edges: list[NDArray[np.int64]]
    is_complete: bool
    is_sampled: bool
    hub: Hub


def group_edges(near: NDArray, far: NDArray, node_count: int) -> tuple[NDArray, NDArray, NDArray]:
    """Return the `offsets`, `edges` and `neighbours` of an `Adjacency`. Edges keep their order."""
    offsets = np.zeros(node_count + 1, np.int64)
    np.cumsum(np.bincount(near, minlength=node_count), out=offsets[1:])
    # Sorting one number that holds both is several times quicker than a stable argsort.
    keys = near.astype(np.int64) << 32
    keys |= np.arange(len(near))
    keys.sort()
    edges = keys.astype(np.int32)
    return offsets, edges, far.astype(np.int32, copy=False)[edges]


def group_added_edges(near: NDArray, far: NDArray, first_row: int) -> NDArray[np.int64]:
    """Return the `added` of an `Adjacency`, for edges whose rows go on from `first_row`."""
    order = near.argsort(kind="stable")
    return np.array([near[order], far[order], order + first_row], np.int64)


def find_neighbourhood(
    seeds: list[NDArray[np.int64]],
    adjacencies: list[Adjacency],
    hops: int,
    fanout: int = NO_LIMIT,
    max_nodes: int = NO_LIMIT,
    max_edges: int = NO_LIMIT,
) -> Neighbourhood:
    """Return the edges of every node that is fewer than `hops` from a seed, and their ends.

    Args:
        seeds: For each node type, distinct rows.
        fanout: The most edges that a node takes from each adjacency. They are evenly spaced, from
            a start that is a hash of the node's row. So each edge is as likely as any other, and a
            node takes the same ones every time.

    Raises:
        IndexError: The arrays of an adjacency do not fit together.
    """
    limits = [min(limit, NO_LIMIT) for limit in (fanout, max_nodes, max_edges)]
    if not quick._COMPILED:
        return _NumpySearch(seeds, adjacencies, *limits).run(hops)
    found = quick._COMPILED.neighbourhood(seeds, adjacencies, hops, *limits)
    nodes, edges, is_complete, is_sampled, hub = found
    return Neighbourhood(
        [np.frombuffer(rows, np.int64) for rows in nodes],
        [np.frombuffer(rows, np.int64).reshape(-1, 3) for rows in edges],
        is_complete,
        is_sampled,
        Hub(*hub),
    )


class _NumpySearch:
    def __init__(
        self,
        seeds: list[NDArray[np.int64]],
        adjacencies: list[Adjacency],
        fanout: int,
        max_nodes: int,
        max_edges: int,
    ) -> None:
        self._adjacencies = adjacencies
        self._fanout, self._max_nodes, self._max_edges = fanout, max_nodes, max_edges
        self._nodes = list(seeds)
        self._edges = [np.empty((0, 3), np.int64) for _ in adjacencies]
        self._is_sampled = False
        self._hub = Hub(0, 0, 0)

    def run(self, hops: int) -> Neighbourhood:
        is_complete = self._is_within_limits() and self._search(hops)
        return Neighbourhood(self._nodes, self._edges, is_complete, self._is_sampled, self._hub)

    def _search(self, hops: int) -> bool:
        ends = [0] * len(self._nodes)
        for _ in range(hops):
            begins, ends = ends, [len(rows) for rows in self._nodes]
            for at, adjacency in enumerate(self._adjacencies):
                frontier = np.arange(begins[adjacency.near_type], ends[adjacency.near_type])
                if len(frontier) and not self._expand(at, frontier):
                    return False
        return True

    def _is_within_limits(self) -> bool:
        node_count, edge_count = sum(map(len, self._nodes)), sum(map(len, self._edges))
        return node_count <= self._max_nodes and edge_count <= self._max_edges

    def _expand(self, at: int, frontier: NDArray) -> bool:
        """Take the edges of the nodes at the positions `frontier`. Return whether they fit."""
        adjacency = self._adjacencies[at]
        rows = self._nodes[adjacency.near_type][frontier]
        starts = adjacency.offsets.take(rows, mode="clip")
        stored = adjacency.offsets.take(rows + 1, mode="clip") - starts
        first_added = adjacency.added[0].searchsorted(rows)
        degrees = stored + adjacency.added[0].searchsorted(rows, "right") - first_added
        if degrees.max() > self._hub.degree:
            self._hub = Hub(adjacency.near_type, int(rows[degrees.argmax()]), int(degrees.max()))
        taken = np.minimum(degrees, self._fanout)
        self._is_sampled |= bool((taken < degrees).any())
        if taken.sum() > self._max_edges:
            return False

        owner, position = _evenly_spaced(rows, degrees, taken)
        is_stored = position < stored[owner]
        in_stored = (starts[owner] + position)[is_stored]
        in_added = (first_added[owner] + position - stored[owner])[~is_stored]
        found = np.empty((len(owner), 3), np.int64)
        found[:, 1] = frontier[owner]
        found[is_stored, 0] = adjacency.edges[in_stored]
        found[is_stored, 2] = adjacency.neighbours[in_stored]
        found[~is_stored, 0] = adjacency.added[2, in_added]
        found[~is_stored, 2] = adjacency.added[1, in_added]

        for other, earlier in zip(self._adjacencies, self._edges, strict=True):
            if other is not adjacency and other.edge_type == adjacency.edge_type:
                found = found[~np.isin(found[:, 0], earlier[:, 0])]
        found[:, 2] = self._positions_of(adjacency.far_type, found[:, 2])
        self._edges[at] = np.concatenate([self._edges[at], found])
        return self._is_within_limits()

    def _positions_of(self, node_type: int, rows: NDArray) -> NDArray:
        """Return the positions of `rows` among the nodes, after appending those that are new."""
        known = self._nodes[node_type]
        distinct, firsts, inverse = np.unique(
            np.concatenate([known, rows]), return_index=True, return_inverse=True
        )
        order = firsts.argsort()
        self._nodes[node_type] = distinct[order]
        return order.argsort()[inverse[len(known) :]]


def _evenly_spaced(rows: NDArray, degrees: NDArray, taken: NDArray) -> tuple[NDArray, NDArray]:
    """For each edge taken, return which of `rows` takes it, and which of its edges it is."""
    owner = np.arange(len(rows)).repeat(taken)
    step = np.arange(len(owner)) - (taken.cumsum() - taken)[owner]
    hashes = ((rows.astype(np.uint64) * _HASH_FACTOR) >> np.uint64(32)).astype(np.int64)
    return owner, (step * degrees[owner] + hashes[owner] % degrees[owner]) // taken[owner]
