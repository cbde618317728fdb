import json
import logging
import threading

import networkx as nx
import numpy as np
import onnx
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from torch_geometric.data import Data

import dense
import single_ops
import toys
from gnnserve.graphs import Batch, Graph, TooLargeError
from gnnserve.graphs.records import Record
from gnnserve.runtime import Predictor, cuda, memory, native, open_session
from gnnserve.runtime.jobs.graph_answers import answer_records
from gnnserve.runtime.model import Model

GOOD = {
    "x": [[1, 3], [-1, 5], [1, 9]],
    "edge_index": [[0, 1], [1, 2]],
    "edge_attr": [[0.5], [0.25]],
}


@pytest.fixture(scope="module")
def predictor(trained):
    return Predictor(trained("nodes").model, "cpu", 1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", toys.TASKS)
def test_no_graph_depends_on_its_batch_mates(kind, trained):
    predictor, graphs = Predictor(trained(kind).model, "cpu"), toys.graphs(kind, 400, seed=7)
    together = predictor.predict(graphs, embeddings=True)
    assert [result.id for result in together] == [graph["id"] for graph in graphs]
    for graph, result in list(zip(graphs, together, strict=True))[::37]:
        (alone,) = predictor.predict(graph, embeddings=True)
        assert np.shape(graph["y"])[:1] == (
            np.shape(result.scores)[:-1] if kind != "values" else ()
        )
        for name in ("prediction" if kind == "values" else "scores", "embeddings"):
            dense.assert_close(getattr(result, name), getattr(alone, name), 1e-5)


@pytest.mark.slow
@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 3, 300]), st.sampled_from(range(7)))
def test_ready_arrays_get_the_answers_and_errors_of_lists(predictor, seed, count, fault):
    """The compiled check must change no answer and no message, in a call or in a job."""
    types = {"x": np.float32, "edge_index": np.int64, "edge_attr": np.float32}
    records = toys.graphs("nodes", count, seed=seed)
    graphs = [
        Graph(**{k: np.array(r[k], t) for k, t in types.items()}, id=r["id"]) for r in records
    ]
    bad = graphs[seed % count]
    faults = [(bad.edge_index, -1), (bad.edge_index, len(bad.x)), (bad.edge_index, 2**63 - 1)]
    faults += [(bad.x, np.nan), (bad.edge_attr, np.inf), (bad.x, 3e38)]
    for array, value in faults[fault : fault + 1]:
        array.flat[seed % array.size] = value

    def outcome(given):
        try:
            return [(result.id, result.scores.tolist()) for result in predictor.predict(given)]
        except ValueError as error:
            return str(error)

    plain = [{name: getattr(g, name).tolist() for name in types} | {"id": g.id} for g in graphs]
    assert outcome(graphs) == outcome(plain)
    assert isinstance(outcome(graphs), str) or fault >= 5
    assert outcome([Graph(**record) for record in plain]) == outcome(plain)

    def job(graphs):
        chunks = answer_records(predictor, (Record("in", graph) for graph in graphs), False)
        return [a.error or a.result.scores.tolist() for chunk in chunks for a in chunk]

    # Tuples always take the careful way.
    assert job(graphs) == job([Graph(**record | {"x": tuple(record["x"])}) for record in plain])


def test_threads_change_no_bit_and_a_replaced_file_changes_nothing(trained, tmp_path):
    graphs, path = toys.graphs("nodes", 3000), tmp_path / "m.onnx"
    path.write_bytes(trained("nodes").model.read_bytes())
    alone, shared, late = (Predictor(path, "cpu", threads) for threads in (1, 2, 2))
    wanted = [result.scores.tobytes() for result in alone.predict(graphs)]
    assert [result.scores.tobytes() for result in shared.predict(graphs)] == wanted
    path.write_bytes(trained("edges").model.read_bytes())
    assert [result.scores.tobytes() for result in late.predict(graphs)] == wanted
    graphs[1200]["x"][0][0] = 3e38
    with pytest.raises(ValueError, match=f"graph '{graphs[1200]['id']}': .* overflows"):
        shared.predict(graphs)


def test_batches_really_run_side_by_side(monkeypatch):
    predictor = Predictor(toys.ROOT / "tests/stored/2/graphs.onnx", "cpu", 2)
    if predictor.parallel_batches < 2:
        pytest.skip("this machine has one core")
    both_running, run, session_threads = threading.Barrier(2, timeout=30), Model.run, []

    def run_together(model, *arguments):
        session_threads.append(model.threads)
        both_running.wait()
        return run(model, *arguments)

    monkeypatch.setattr(Model, "run", run_together)
    assert len(predictor.predict([Graph([[1, 3]] * 100, [])] * 100)) == 100
    assert session_threads == [1, 1]


def test_io_binding_gives_what_a_plain_run_gives(predictor, trained):
    session = open_session(trained("nodes").model, "cpu")
    inputs = Batch([predictor.check(Graph(**GOOD))], predictor.schema).inputs
    inputs["edge_index"] = np.asfortranarray(inputs["edge_index"])
    names = list(predictor.schema.outputs)
    np.testing.assert_equal(
        cuda.run_bound(session, inputs, names, "cpu"), session.run(names, inputs)
    )


def test_edges_keep_the_callers_order(trained):
    predictor, (graph,) = Predictor(trained("edges").model, "cpu"), toys.graphs("edges", 1)
    turned = graph | {
        "edge_index": np.flip(graph["edge_index"], 1),
        "edge_attr": graph["edge_attr"][::-1],
    }
    forward, backward = predictor.predict([graph, turned])
    assert forward.prediction.tolist() == graph["y"] == backward.prediction.tolist()[::-1]


def test_graphs_of_other_libraries(predictor):
    net = nx.DiGraph()
    net.add_nodes_from((name, {"x": row}) for name, row in zip("cab", GOOD["x"], strict=True))
    net.add_edges_from([("c", "a", {"edge_attr": [0.5]}), ("a", "b", {"edge_attr": [0.25]})])
    data = Data(**{name: torch.tensor(value) for name, value in GOOD.items()})
    data.edge_attr.requires_grad_()
    (expected,) = predictor.predict(Graph(**GOOD))
    assert expected.prediction[1:].tolist() == ["plus", "minus"] and predictor.classes == [
        "minus",
        "plus",
    ]
    from_pandas = pa.Table.from_pylist([GOOD]).to_pandas().to_dict("records")[0]
    halves = Data(**data.to_dict() | {"x": data.x.bfloat16()})
    for graph in (net, data, from_pandas, halves, halves.to_dict(), Graph(**halves.to_dict())):
        np.testing.assert_array_equal(predictor.predict(graph)[0].scores, expected.scores)
    assert predictor.predict(GOOD | {"id": np.int64(3)})[0].to_json()["id"] == 3


def test_a_generator_may_reuse_its_arrays(predictor):
    def reusing():
        graph = Graph(np.float32(GOOD["x"]), np.int64(GOOD["edge_index"]), GOOD["edge_attr"])
        for step in range(3):
            graph.x[0, 0], graph.edge_index[0] = step, step
            yield graph

    alone = [predictor.predict(graph)[0].scores for graph in reusing()]
    dense.assert_close(np.array([r.scores for r in predictor.predict(reusing())]), np.array(alone))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"edge_index": [[0, 1], [1, 2], [2, 0]]}, "looks like a list of pairs"),
        ({"edge_index": np.array([[0, 2**64 - 1], [1, 0]], np.uint64)}, r"edge_index\[0\]\[1\]"),
        ({"edge_index": [[0, 10**30], [1, 0]]}, r"edge_index\[0\]\[1\]"),
        ({"x": [[np.nan, 3]] * 3}, r"x\[0\]\[0\] is nan"),
        ({"x": np.ma.masked_equal(np.float32(GOOD["x"]), 5)}, r"x\[1\]\[1\] is masked"),
        ({"x": torch.eye(3, 2).to_sparse()}, "x is a sparse matrix"),
        ({"x": csr_array(GOOD["x"])}, "x is a sparse matrix"),
        ({"x": list(torch.ones(3, 2, requires_grad=True))}, "x cannot be read as an array"),
        ({"edge_index": np.eye(2, dtype=bool)}, "edge_index holds true and false"),
        ({"edge_attr": None}, "edge_attr is missing"),
        ({"edge_attr": [[1]]}, r"which here is \[2, 1\]"),
    ],
)
def test_a_bad_graph_is_named(predictor, change, cause):
    with pytest.raises(ValueError, match=f"graph 'second': .*{cause}"):
        predictor.predict([GOOD, GOOD | change | {"id": "second"}])


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=1), inner, max_size=2)
    ),
)


@given(st.sampled_from([*GOOD, "id"]), JSON)
def test_anything_is_answered_or_refused_with_a_value_error(predictor, key, value):
    try:
        (result,) = predictor.predict(GOOD | {key: value})
    except ValueError as error:
        assert key in str(error) or "edge_attr" in str(error)
    else:
        assert np.isfinite(result.scores).all()


def test_a_batch_past_the_offset_limit_is_split_and_a_graph_is_refused(trained):
    predictor = Predictor(trained("nodes").model, "cpu")
    predictor.model.most_rows = predictor.batch_rows = 7
    assert len(predictor.predict([GOOD] * 10)) == 10
    with pytest.raises(TooLargeError, match=r"8 nodes .* 32-bit offsets"):
        predictor.predict(Graph([[1, 3]] * 8, []))


def test_a_graph_that_cannot_fit_says_how_much_it_needs(predictor, monkeypatch):
    edges = 8_000_000
    graph = Graph([[1, 3]], np.zeros((2, edges), np.int64), np.zeros((edges, 1), np.float32))
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**27)
    with pytest.raises(TooLargeError, match=r"needs about 0\.[3-9] GB of memory, but 0\.1 GB"):
        predictor.predict(graph)


def test_files_that_are_no_model_of_ours(trained, tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    (tmp_path / "foreign.onnx").write_bytes(single_ops.model_bytes("SegmentSum"))
    newer = onnx.load(trained("nodes").model)
    newer.metadata_props[0].value = json.dumps({"format_version": 99})
    onnx.save(newer, tmp_path / "newer.onnx")
    causes = {"text": "not an ONNX model", "foreign": "not one that gnnserve exported"}
    for name, cause in (
        causes | {"newer": "needs a newer gnnserve", "gone": "no such file"}
    ).items():
        with pytest.raises(ValueError, match=f"{name}.onnx: .*{cause}"):
            Predictor(tmp_path / f"{name}.onnx", "cpu")


@pytest.mark.parametrize("path", single_ops.PATHS)
def test_the_switch_decides_where_nodes_run(path, trained, monkeypatch):
    monkeypatch.setenv(native.SWITCH, path)
    by_switch = Predictor(trained("nodes").model, "cpu").model
    monkeypatch.setenv(native.SWITCH, "portable" if path == "off" else "off")
    by_argument = Model(trained("nodes").model, "cpu", kernels=path)
    runs_on = "standard ops" if path == "off" else "kernels"
    for about in (by_switch.describe(), by_argument.describe()):
        assert (about["kernels"], about["ops"]["GatedNodes"]["runs_on"]) == (path, runs_on)


def test_cuda_never_falls_back_silently(trained, caplog, monkeypatch):
    if cuda.obstacle() is None:
        pytest.skip("CUDA works here")
    with pytest.raises(ValueError, match="cannot use CUDA: "):
        open_session(trained("nodes").model, "cuda")
    with caplog.at_level(logging.INFO):
        open_session(trained("nodes").model, "auto")
    assert "device: cpu" in caplog.text and cuda.obstacle() in caplog.text
    assert "or use the CPU" not in caplog.text
    with pytest.raises(ValueError, match=r"; .*(or use the CPU|update the driver)$"):
        open_session(trained("nodes").model, "cuda")
    # Past our look at the driver, onnxruntime's own fallback must be caught as well.
    monkeypatch.setattr(cuda, "obstacle", lambda with_remedy=False: None)
    with pytest.raises(ValueError, match="cannot use CUDA: "):
        open_session(trained("nodes").model, "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("kind", toys.TASKS)
def test_cuda_agrees_with_the_cpu(kind, trained):
    graphs = toys.graphs(kind, 300)
    results = (
        Predictor(trained(kind).model, d).predict(graphs, embeddings=True) for d in ("cuda", "cpu")
    )
    for on_cuda, on_cpu in zip(*results, strict=True):
        dense.assert_close(on_cuda.embeddings, on_cpu.embeddings)
