"""Ids, additions and bad queries, with a model of an earlier release, which sees everything."""

import zlib

import numpy as np
import pytest

import dense
import toys
from gnnserve.graphs import InputError, TooLargeError
from gnnserve.runtime import Predictor, StoredGraph
from gnnserve.runtime.stored.ids import OwnIds, index_ids

PREDICTOR = Predictor(toys.ROOT / "tests/stored/2/graphs.onnx", "cpu", 1)
(GRAPH,) = toys.graphs("nodes", 1)
NEW = {"id": "new", "x": [1, 3]}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    nodes, _ = toys.write_tables(tmp_path_factory.mktemp("tables"), [GRAPH])
    return StoredGraph(PREDICTOR, nodes.parent, max_nodes=4, max_edges=3)


def test_nodes_are_looked_up_by_their_own_ids(stored):
    (expected,) = PREDICTOR.predict(GRAPH)
    answer = stored.query(["003", "000", "003"])
    assert list(answer) == ["nodes", "prediction", "scores"]
    assert answer.prediction.tolist() == expected.prediction[[3, 0, 3]].tolist()
    dense.assert_close(answer.scores, expected.scores[[3, 0, 3]])
    assert stored.query([], add={"nodes": [NEW]}).scores.shape == (0, 2)


def test_a_model_that_sees_everything_runs_whole_whatever_the_limits(stored):
    add = {
        "nodes": [NEW, {"id": "001", "x": [7, 9]}],
        "edges": [{"source": "001", "target": "new"}],
    }
    count = len(GRAPH["x"])
    x = [GRAPH["x"][0], [7, 9], *GRAPH["x"][2:], NEW["x"]]
    edge_index = np.append(GRAPH["edge_index"], [[1], [count]], axis=1)
    (expected,) = PREDICTOR.predict({"x": x, "edge_index": edge_index})
    answer = stored.query(["new", "002"], add=add, fanout=1)
    dense.assert_close(answer.scores, expected.scores[[count, 2]])
    assert answer.approximate is False


def test_a_files_ids_are_its_row_numbers(tmp_path):
    stored = StoredGraph(PREDICTOR, toys.write_lines(tmp_path / "g.jsonl", [GRAPH]))
    first, second = stored.query([2, "2"]).scores
    assert (first == second).all()
    for unknown in (-1, len(GRAPH["x"]), "02", "\N{SUPERSCRIPT TWO}", "2" * 5000, 2**70, ""):
        with pytest.raises(InputError, match=r"no node has that id; .* are their rows, from 0"):
            stored.query([unknown])


def test_ids_with_the_same_hash_are_told_apart():
    ids = ["plumless", "é", "buckeroo", "", 17]
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    index = OwnIds(index_ids(ids))
    assert [index.row_of(str(each)) for each in ids] == list(range(len(ids)))
    assert OwnIds(index_ids(ids[:1])).row_of("buckeroo") is None
    assert index.row_of("\ud800") is None and index.id_of(1) == "é"


def adding(*nodes, edges=()):
    return {"nodes": ["000"], "add": {"nodes": list(nodes), "edges": list(edges)}}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({}, "a query needs nodes or pairs"),
        ({"nodes": ["000", "nobody"]}, "nodes[1] is 'nobody', but no node has that id"),
        ({"nodes": [0]}, "nodes[0] is 0, but no node has that id"),
        ({"nodes": [10**5000]}, "nodes[0] has too many digits for an id"),
        ({"nodes": 10**5000}, "nodes must be a list, not a value with too many digits"),
        ({"nodes": [], "fanout": -(10**5000)}, "fanout must be an integer of 1 or more"),
        (adding({"id": 10**5000}), "add.nodes[0].id has too many digits for an id"),
        (adding(NEW | {"x": [None, 3]}), "add.nodes[0].x[0] is null, which is not a number"),
        ({"nodes": "000"}, "nodes must be a list, not '000'"),
        ({"nodes": [1.0]}, "nodes[0] must be a string or an integer, not 1.0"),
        ({"nodes": [True]}, "nodes[0] must be a string or an integer, not True"),
        ({"pairs": [["000", "001"]]}, "pairs: the model answers only for nodes"),
        ({"nodes": [], "fanout": 0}, "fanout must be an integer of 1 or more, not 0"),
        ({"nodes": [], "add": []}, "add must be an object with nodes, edges, not []"),
        ({"nodes": [], "add": {"node": []}}, "add has the key 'node', but takes only nodes, edges"),
        ({"nodes": [], "add": {"nodes": NEW}}, "add.nodes is one object, but must hold a list"),
        ({"nodes": [], "add": {"edges": {"source": "000"}}}, "add.edges is one object, but must"),
        (adding(NEW, NEW), "add.nodes[1] has the id 'new', but so has add.nodes[0]"),
        (adding({"x": [1, 3]}), "add.nodes[0].id is missing"),
        (adding({"id": "new"}), "add.nodes[0].x is missing"),
        (adding({"id": "000", "X": 1}), "add.nodes[0] has the key 'X', but takes only id, x"),
        (adding(NEW | {"x": [1, 3, 5]}), "add.nodes[0].x has 3 values, but the model takes 2"),
        (adding(NEW | {"x": [[1, 3]]}), "add.nodes[0].x has the shape [1, 2], but"),
        (adding(NEW | {"x": ["a", 3]}), "add.nodes[0].x[0] is 'a', which is not a number"),
        (adding(NEW | {"x": [1e39, 3]}), "add.nodes[0].x[0] is 1e+39, not a finite float32"),
        (adding(NEW | {"x": [1, 4]}), "add.nodes[0].x[1] is 4, not one of the 3 categories"),
        (adding(edges=[["000", "001"]]), "add.edges[0] must be an object with source, target"),
        (adding(edges=[{"source": "000"}]), "add.edges[0].target is missing"),
        (
            adding(edges=[{"source": "000", "target": "new"}]),
            "add.edges[0].target is 'new', but no node has that id",
        ),
    ],
)
def test_a_bad_query_names_the_place_and_the_cause(stored, query, message):
    with pytest.raises(InputError) as raised:
        stored.query(**query)
    assert str(raised.value).startswith(message) and not isinstance(raised.value, TooLargeError)


@pytest.mark.parametrize("query", [{"nodes": [0] * 5}, adding(*[0] * 5), adding(edges=[0] * 4)])
def test_a_long_list_is_refused_before_it_is_read(stored, query):
    with pytest.raises(TooLargeError, match="entries, past the limit of"):
        stored.query(**query)
