"""Reading a graph, storing it, finding it again, and clearing out what is outdated."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dense
import toys
from gnnserve.graphs import InputError, TooLargeError
from gnnserve.runtime import ModelError, Predictor, StoredGraph, memory
from gnnserve.runtime.stored import cache, store_file, tables

SAMPLES = toys.ROOT / "tests/stored"
PREDICTOR = Predictor(SAMPLES / "2/graphs.onnx", "cpu", 1)
GRAPH, OTHER = toys.graphs("nodes", 2)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


def stores_in(folder):
    return set(folder.glob(f"*{store_file.SUFFIX}"))


def assert_holds(stored, graph, ids=None):
    answer = stored.query(ids or list(range(len(graph["x"]))))
    dense.assert_close(answer.scores, stored.predictor.predict(graph)[0].scores)


def test_a_restart_maps_the_store_and_reads_nothing_else(folder, tmp_path, monkeypatch):
    path = toys.write_lines(tmp_path / "g.jsonl", [GRAPH])
    StoredGraph(PREDICTOR, path)
    monkeypatch.delattr(cache, "build_arrays")
    stored = StoredGraph(PREDICTOR, path)
    assert_holds(stored, GRAPH)
    assert not any(array.flags.writeable for array in stored.contents.store.arrays.values())
    path.unlink()
    assert_holds(StoredGraph(PREDICTOR, stored.store_path), GRAPH)


def test_a_changed_graph_or_model_is_stored_anew(folder, tmp_path):
    path = toys.write_lines(tmp_path / "g.jsonl", [GRAPH])
    in_use = StoredGraph(PREDICTOR, path)
    outdated = StoredGraph(PREDICTOR, toys.write_lines(path, [OTHER])).store_path
    assert stores_in(folder) == {in_use.store_path, outdated}

    changed = StoredGraph(PREDICTOR, toys.write_lines(path, [OTHER | {"id": "again"}]))
    assert stores_in(folder) == {in_use.store_path, changed.store_path}
    assert_holds(in_use, GRAPH)
    assert_holds(changed, OTHER)

    older = Predictor(SAMPLES / "1/graphs.onnx", "cpu", 1)
    assert_holds(StoredGraph(older, path), OTHER)
    with pytest.raises(InputError, match="it holds the scores of another model file"):
        StoredGraph(older, changed.store_path)


def test_the_store_of_a_graph_that_is_gone_is_removed(folder, tmp_path):
    StoredGraph(PREDICTOR, toys.write_lines(tmp_path / "a.jsonl", [GRAPH]))
    kept = StoredGraph(PREDICTOR, toys.write_lines(tmp_path / "b.jsonl", [GRAPH])).store_path
    (tmp_path / "a.jsonl").unlink()
    new = StoredGraph(PREDICTOR, toys.write_lines(tmp_path / "c.jsonl", [GRAPH])).store_path
    assert stores_in(folder) == {kept, new}


@pytest.mark.parametrize("length", [0, 20, 300, -1])
def test_a_damaged_store_is_refused_by_name_and_rebuilt_in_the_cache(length, folder, tmp_path):
    path = toys.write_lines(tmp_path / "g.jsonl", [GRAPH])
    store = StoredGraph(PREDICTOR, path).store_path
    store.write_bytes(store.read_bytes()[:length])
    with pytest.raises(InputError, match=r"is damaged|not a graph that gnnserve stored"):
        StoredGraph(PREDICTOR, store)
    assert_holds(StoredGraph(PREDICTOR, path), GRAPH)


def test_a_newer_format_says_so(tmp_path):
    store_file.write_store(tmp_path / "g.gnngraph", {"format_version": 2}, [])
    with pytest.raises(InputError, match="stored graph format 2 needs a newer gnnserve"):
        StoredGraph(PREDICTOR, tmp_path / "g.gnngraph")


@pytest.mark.parametrize(
    "sample", sorted((SAMPLES / "graph_store").iterdir()), ids=lambda p: p.name
)
def test_each_released_format_answers_as_it_did(sample):
    stored = StoredGraph(Predictor(sample / "model.onnx", "cpu", 1), sample / "graph.gnngraph")
    for line in toys.read_lines((sample / "queries.jsonl").read_text()):
        answer = stored.query(**line["query"])
        dense.assert_close(answer.outputs["output"], line["output"])


def test_integer_ids_in_parquet_and_networkx_ids(tmp_path):
    x, ends = np.array(GRAPH["x"]), np.array(GRAPH["edge_index"])
    ids = 2**60 - np.arange(len(x))
    pq.write_table(pa.table({"id": ids, "a": x[:, 0], "b": x[:, 1]}), tmp_path / "Nodes.parquet")
    edges = {"source": ids[ends[0]], "target": ids[ends[1]]}
    pq.write_table(pa.table(edges), tmp_path / "edges.parquet")
    assert_holds(StoredGraph(PREDICTOR, tmp_path), GRAPH, ids.tolist())

    node_link = {
        "directed": True,
        "nodes": [{"id": f"n{at}", "x": row} for at, row in enumerate(GRAPH["x"])],
        "links": [{"source": f"n{u}", "target": f"n{v}"} for u, v in ends.T],
    }
    (tmp_path / "g.json").write_text(json.dumps(node_link))
    names = [node["id"] for node in node_link["nodes"]]
    assert_holds(StoredGraph(PREDICTOR, tmp_path / "g.json"), GRAPH, names)


@pytest.mark.parametrize(
    ("files", "given", "reason"),
    [
        ({}, "g.npz", "g.npz: no such file or folder"),
        ({"g.jsonl": ""}, "g.jsonl", "it holds no graph"),
        ({"g.json": json.dumps([GRAPH, OTHER])}, "g.json", "it holds several graphs"),
        ({"g.json": '{"x": [[1]], "edge_index": []}'}, "g.json", r"g.json: x has the shape \[1, 1"),
        ({"nodes.csv": "id,a,b\n"}, "nodes.csv", "give the folder that holds"),
        ({"nodes.csv": "id,a,b\n"}, "", "found no table edges.csv"),
        ({"nodes.parquet": "id", "edges.csv": ""}, "", "nodes.parquet: it cannot be read as"),
        (
            {"nodes.csv": "id,a,b\nu,1,3\n", "edges.csv": "source,target\nu,v\n"},
            "",
            "edges.csv:2: the target, 'v', is not a node",
        ),
    ],
)
def test_a_bad_graph_is_refused_and_leaves_no_store(files, given, reason, folder, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=reason):
        StoredGraph(PREDICTOR, tmp_path / given)
    assert {path.name for path in folder.glob("*")} <= {"building.lock"}


def test_a_graph_past_the_free_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "available_bytes", lambda: 10)
    with pytest.raises(TooLargeError, match="its tables need over"):
        StoredGraph(PREDICTOR, toys.write_tables(tmp_path, [GRAPH])[0].parent)
    monkeypatch.setattr(memory, "available_bytes", lambda: 10)
    monkeypatch.setattr(memory, "_ALWAYS_FREE_BYTES", 0)
    predictor = Predictor(PREDICTOR.model)
    with pytest.raises(TooLargeError, match=r"g\.jsonl: the graph needs about"):
        StoredGraph(predictor, toys.write_lines(tmp_path / "g.jsonl", [GRAPH]))


def test_a_cache_that_cannot_be_written_names_the_way_out(folder, tmp_path):
    folder.touch()
    with pytest.raises(ModelError, match=f"cannot store it in .*{cache.CACHE_VARIABLE}"):
        StoredGraph(PREDICTOR, toys.write_lines(tmp_path / "g.jsonl", [GRAPH]))


def test_scores_are_never_filed_under_a_model_that_replaced_theirs(tmp_path):
    predictor = Predictor(shutil.copy(SAMPLES / "2/graphs.onnx", tmp_path), "cpu", 1)
    shutil.copy(SAMPLES / "1/graphs.onnx", tmp_path)
    with pytest.raises(InputError, match="has changed since it was loaded"):
        StoredGraph(predictor, toys.write_lines(tmp_path / "g.jsonl", [GRAPH]))
