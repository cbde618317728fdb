"""The compiled search and NumPy's, against each other and against a search with sets."""

import os
from importlib.util import module_from_spec, spec_from_file_location

import numpy as np
import pytest

from gnnserve.graphs import quick
from gnnserve.graphs.neighbourhood import (
    Adjacency,
    find_neighbourhood,
    group_added_edges,
    group_edges,
)

COMPILED = quick._COMPILED
if path := os.environ.get("COMPILED_UNDER_TEST"):  # A build with sanitizers.
    COMPILED = module_from_spec(spec_from_file_location("_compiled", path))


@pytest.fixture(params=["compiled", "numpy"])
def search(request, monkeypatch):
    assert COMPILED
    monkeypatch.setattr(quick, "_COMPILED", COMPILED if request.param == "compiled" else None)
    return find_neighbourhood


def adjacency_of(near, far, stored, node_count, types=(0, 0, 0)):
    """The first `stored` edges are stored, and the others added."""
    near, far = np.asarray(near, np.int64), np.asarray(far, np.int64)
    grouped = group_edges(near[:stored], far[:stored], node_count)
    return Adjacency(*types, *grouped, group_added_edges(near[stored:], far[stored:], stored))


def random_problem(seed):
    """Seeds, adjacencies, and each adjacency's near and far ends. Each type has 2 new nodes."""
    random = np.random.default_rng(seed)
    counts = random.integers(1, 30, random.integers(1, 4))
    adjacencies, ends = [], []
    for edge_type in range(random.integers(1, 4)):
        types = random.integers(len(counts), size=2)
        stored, added = random.integers(40), random.integers(6)
        index = [
            np.append(random.integers(n, size=stored), random.integers(n + 2, size=added))
            for n in counts[types]
        ]
        for near, far in [[(0, 1)], [(1, 0)], [(0, 1), (1, 0)]][seed % 3]:
            numbers = (edge_type, int(types[near]), int(types[far]))
            count = counts[types[near]]
            adjacencies.append(adjacency_of(index[near], index[far], stored, count, numbers))
            ends.append((index[near], index[far]))
    seeds = [random.choice(n + 2, random.integers(3), replace=False) for n in counts]
    return seeds, adjacencies, ends


@pytest.mark.parametrize("hops", range(4))
def test_it_finds_what_a_search_with_sets_finds(search, hops):
    for seed in range(45):
        seeds, adjacencies, ends = random_problem(seed)
        nodes = {(kind, row) for kind, rows in enumerate(seeds) for row in rows}
        edges = set()
        for _ in range(hops):
            reached = set(nodes)
            for each, (near, far) in zip(adjacencies, ends, strict=True):
                for edge in range(len(near)):
                    if (each.near_type, near[edge]) in reached:
                        edges.add((each.edge_type, edge))
                        nodes.add((each.far_type, far[edge]))

        found = search(seeds, adjacencies, hops)
        assert found.is_complete and not found.is_sampled
        listed = [(kind, row) for kind, rows in enumerate(found.nodes) for row in rows]
        assert sorted(listed) == sorted(nodes)
        for rows, first in zip(found.nodes, seeds, strict=True):
            assert rows[: len(first)].tolist() == first.tolist()
        listed = []
        for each, (near, far), taken in zip(adjacencies, ends, found.edges, strict=True):
            listed += [(each.edge_type, edge) for edge in taken[:, 0]]
            assert (found.nodes[each.near_type][taken[:, 1]] == near[taken[:, 0]]).all()
            assert (found.nodes[each.far_type][taken[:, 2]] == far[taken[:, 0]]).all()
        assert sorted(listed) == sorted(edges)

        assert search(seeds, adjacencies, hops, 99, len(nodes), len(edges)).is_complete
        assert not search(seeds, adjacencies, hops, max_nodes=len(nodes) - 1).is_complete
        if edges:
            assert not search(seeds, adjacencies, hops, max_edges=len(edges) - 1).is_complete


def test_both_take_the_same_sample_in_the_same_order(monkeypatch):
    def as_lists(compiled, seed):
        monkeypatch.setattr(quick, "_COMPILED", compiled)
        found = find_neighbourhood(*random_problem(seed)[:2], hops=3, fanout=1 + seed % 2)
        return [rows.tolist() for rows in (*found.nodes, *found.edges)], found[2:]

    for seed in range(60):
        assert as_lists(COMPILED, seed) == as_lists(None, seed)


def test_a_sample_has_distinct_edges_and_favours_none(search):
    nodes, degree, fanout = 2000, 10, 3
    near = np.tile(np.arange(nodes), degree)
    adjacency = adjacency_of(near, near, nodes * 7, nodes)
    found = search([np.arange(nodes)], [adjacency], 1, fanout)
    edges = found.edges[0][:, 0]
    assert found.is_sampled and len(set(edges)) == len(edges)
    assert (np.bincount(near[edges]) == fanout).all()
    assert np.bincount(edges // nodes) / nodes == pytest.approx(fanout / degree, abs=0.04)


def test_it_stops_at_a_hub_and_names_it(search):
    near = [0, *[1] * 5000]
    adjacency = adjacency_of(near, np.arange(1, 5002), 5001, 5002)
    found = search([np.array([0])], [adjacency], 2, max_edges=10)
    assert not found.is_complete and found.hub == (0, 1, 5000)
    assert len(found.edges[0]) <= 11


@pytest.mark.parametrize(
    "damage",
    [
        {"offsets": np.array([0, 9, 9])},
        {"offsets": np.array([-1, 1, 2])},
        {"offsets": np.array([2, 1, 2])},
        {"edges": np.zeros(2, np.int64)},
        {"neighbours": np.zeros(1, np.int32)},
        {"neighbours": np.int32([-5, 0])},
        {"added": np.zeros((2, 1), np.int64)},
        {"far_type": 1},
    ],
)
def test_compiled_code_reads_nothing_outside_its_arrays(damage, monkeypatch):
    monkeypatch.setattr(quick, "_COMPILED", COMPILED)
    adjacency = adjacency_of([0, 1], [1, 0], 2, 2)._replace(**damage)
    with pytest.raises(IndexError):
        find_neighbourhood([np.array([0])], [adjacency], 2)
