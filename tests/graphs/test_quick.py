"""The compiled check and merge, held against `GraphCheck` and plain NumPy."""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gnnserve.graphs import Batch, quick
from gnnserve.graphs.checking import GraphCheck, SizeLimits
from gnnserve.graphs.schema import Schema, TensorSpec

if path := os.environ.get("COMPILED_UNDER_TEST"):  # A build with sanitizers.
    quick._COMPILED = module_from_spec(spec_from_file_location("_compiled", path))

SCHEMA = Schema(
    {
        "edge_attr": TensorSpec("int64", ("edges", 2), categories={0: [2**53 + 1, -4, 1]}),
        "x": TensorSpec("float32", ("nodes", 3), categories={2: [1, 7, 2**24 + 1]}),
        "edge_index": TensorSpec("int64", (2, "edges")),
        "edge_weight": TensorSpec("float32", ("edges",)),
        "batch": TensorSpec("int64", ("nodes",)),
    },
    {},
    most_nodes=40,
)


def quick_check(schema):
    return quick.quick_check(schema.inputs, schema.axes, schema.most_nodes)


CHECK = quick_check(SCHEMA)


def record(random, nodes, edges):
    x = random.standard_normal((nodes, 3), np.float32)
    x[:, 2] = random.choice([1, 7], nodes)
    return {
        "x": x,
        "edge_index": random.integers(max(nodes, 1), size=(2, edges)),
        "edge_attr": random.choice([2**53 + 1, -4, 1], (edges, 2)),
        "edge_weight": random.random(edges, np.float32),
    }


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


SAME = [
    lambda a: a,
    np.ndarray.tolist,
    np.asfortranarray,
    misaligned,
    lambda a: a[::-1].copy()[::-1],
    lambda a: a.astype(a.dtype.newbyteorder()),
    lambda a: a.astype(np.float64) if a.dtype.kind == "f" else a,
]
OTHER = [
    *(lambda a, t=t: a.astype(t) for t in "?iQefdFOU"),
    *(lambda a: a[1:], lambda a: a[..., 1:], lambda a: a[None], lambda a: a[..., None]),
    *(np.transpose, np.ravel, np.ndarray.tobytes, np.ma.masked_invalid, lambda a: None),
    *(lambda a: np.zeros((), a.dtype), lambda a: np.zeros(a.shape, "M8[s]")),
    lambda a: [*a.tolist(), [0] * 99],
]
VALUES = [-1, 0, 2, 2**24, 2**53, 2**63 - 1, -(2**63), 0.5, 3e38, 1e39, np.nan, -np.inf]


def assert_same(found, careful):
    assert found.keys() == careful.keys()
    for name, array in found.items():
        assert array.flags.aligned and array.flags.c_contiguous
        np.testing.assert_array_equal(array, careful[name], strict=True)


@given(st.integers(0, 2**32 - 1), st.integers(1, 40), st.integers(1, 70))
def test_a_good_graph_passes_however_it_is_held(seed, nodes, edges):
    random = np.random.default_rng(seed)
    arrays = record(random, nodes, edges)
    graph = {name: random.choice(SAME)(array) for name, array in arrays.items()}
    assert_same(CHECK(graph), arrays)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.slow
@settings(max_examples=1500)
@given(st.integers(0, 2**32 - 1))
def test_it_passes_nothing_that_the_careful_check_refuses(seed):
    random = np.random.default_rng(seed)
    nodes = random.choice([0, 1, 2, 3, 17, 40, 41])
    arrays = record(random, nodes, random.choice([0, 1, 2, 3, 33]))
    array = arrays[name := random.choice(list(arrays))]
    if array.size and random.random() < 0.7:
        value = [*VALUES, nodes][random.integers(len(VALUES) + 1)]
        array = array.astype(np.float64) if isinstance(value, float) else array
        array.flat[random.integers(array.size)] = value
    graph = arrays | {name: random.choice(random.permutation(SAME * 3 + OTHER))(array)}
    if (found := CHECK(graph)) is not None:
        assert_same(found, GraphCheck(SCHEMA.inputs, SCHEMA.axes, [], SizeLimits(40)).run(graph))


@pytest.mark.parametrize(("name", "value"), [("x", np.inf), ("edge_index", 150_000)])
def test_the_last_value_of_a_large_graph_is_read(name, value):
    check = quick_check(Schema(SCHEMA.inputs | {"x": TensorSpec("float32", ("nodes", 3))}, {}))
    arrays = record(np.random.default_rng(0), 150_000, 150_001)
    assert_same(check(arrays), arrays)
    arrays[name][-1, -1] = value
    assert check(arrays) is None


def test_it_holds_on_to_nothing():
    arrays = record(np.random.default_rng(0), 3, 4)
    graphs = [arrays, arrays | {"edge_weight": [1, 2, 3, np.nan]}, arrays | {"x": None}]
    held = [*arrays.values(), *graphs]
    before = [*map(sys.getrefcount, held)]
    assert [CHECK(graph) is None for graph in graphs] == [False, True, True]
    assert [*map(sys.getrefcount, held)] == before


def test_pairs_are_checked_too_and_an_install_with_no_compiler_has_no_quick_check(monkeypatch):
    graph = record(np.random.default_rng(0), 3, 4)
    linked = Schema(SCHEMA.inputs | {"pairs": TensorSpec("int64", (2, "pairs"))}, {})
    assert quick_check(linked)(graph | {"pairs": [[0], [2]]}) is not None
    assert quick_check(linked)(graph | {"pairs": [[0], [3]]}) is None
    monkeypatch.setattr(quick, "_COMPILED", None)
    assert quick_check(SCHEMA) is None


@pytest.mark.parametrize("built", [True, False])
@given(st.integers(0, 2**32 - 1), st.integers(2, 9), st.sampled_from([None, *SAME[2:]]))
def test_a_merged_batch_holds_each_graph(built, seed, count, held_as):
    random = np.random.default_rng(seed)
    graphs = [record(random, random.integers(1, 6), random.integers(4)) for _ in range(count)]
    if held_as:
        graphs[seed % count] = {name: held_as(a) for name, a in graphs[seed % count].items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quick, "_COMPILED", built and quick._COMPILED)
        merged = Batch(graphs, SCHEMA).inputs
    for number, graph in enumerate(graphs):
        nodes = np.flatnonzero(merged["batch"] == number)
        edges = merged["batch"][merged["edge_index"][0]] == number
        np.testing.assert_array_equal(merged["x"][nodes], graph["x"])
        np.testing.assert_array_equal(merged["edge_index"][:, edges], nodes[graph["edge_index"]])
        for name in ("edge_attr", "edge_weight"):
            np.testing.assert_array_equal(merged[name][edges], graph[name])


@example([1, 3], [2, 3], [3, 3], False)
@example([2, 1], [2, 2], [2, 3], True)
@example([2, 2], [2, 2], [2, 3], True)
@given(*[st.lists(st.integers(0, 3), max_size=3)] * 3, st.booleans())
def test_merging_fills_an_array_only_if_the_parts_fit_it(first, second, shape, ends):
    parts, merged = [np.ones(first, np.int64), np.ones(second, np.int64)], np.zeros(shape, np.int64)
    try:
        wanted = np.concatenate(parts, axis=int(ends))
        fits = wanted.shape == merged.shape
    except ValueError:
        fits = False
    graphs = [{"a": part} for part in parts]
    shifts = np.zeros((1, 2), np.int64) if ends else None
    assert quick._COMPILED.merge(graphs, "a", merged, int(ends), shifts) == fits
    assert merged.all() or not fits
