"""`export --graph`, which writes a published data set's one graph as a file."""

import json
import shutil

import numpy as np
import pytest

import toys
from gnnserve.graphs import InputError
from gnnserve.graphs.records import Record
from gnnserve.runtime import Predictor, StoredGraph
from gnnserve.train.graph_tasks import graph_file

SAMPLE = toys.ROOT / "tests/stored/2"
GRAPHS = toys.graphs("nodes", 2)


@pytest.fixture
def run(tmp_path):
    """A run that claims to be of Pubmed."""
    folder = shutil.copytree(SAMPLE / "run", tmp_path / "run")
    record = json.loads((folder / "run.json").read_text())
    record["recipe"]["data"]["source"] = "pubmed"
    (folder / "run.json").write_text(json.dumps(record))
    return folder


def publish(monkeypatch, graphs):
    records = [Record.of("", graph) for graph in graphs]
    monkeypatch.setattr(graph_file, "open_data", lambda *_, **__: lambda split: records)


def test_the_file_can_be_served_and_has_no_labels(run, tmp_path, monkeypatch):
    publish(monkeypatch, GRAPHS[:1])
    graph_file.write_graph_file(run, None, tmp_path / "g.npz")
    predictor = Predictor(SAMPLE / "graphs.onnx", "cpu", 1)
    answer = StoredGraph(predictor, tmp_path / "g.npz").query(range(len(GRAPHS[0]["x"])))
    assert np.array_equal(answer.scores, predictor.predict(GRAPHS[0])[0].scores)
    assert set(np.load(tmp_path / "g.npz")) == {"x", "edge_index"}


def test_what_is_not_one_published_graph_is_refused(run, tmp_path, monkeypatch):
    publish(monkeypatch, GRAPHS)
    for data, name, reason in [
        (None, "g.npz", "pubmed has many graphs"),
        (None, "g.json", "must end in .npz"),
        (SAMPLE / "data", "g.npz", "give this graph's own file or tables"),
    ]:
        with pytest.raises(InputError, match=reason):
            graph_file.write_graph_file(run, data, tmp_path / name)
        assert not (tmp_path / name).exists()
