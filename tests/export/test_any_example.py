"""From examples of every shape to `Predictor`'s answer."""

import threading

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch_geometric.data import Data

import dense
from catalogue import Layer, make_batch
from gnnserve.export import ExportError, export_model, pipeline
from gnnserve.graphs import InputError
from gnnserve.runtime import Predictor

pytestmark = pytest.mark.slow


def graph(nodes, edges, seed=0, **more):
    parts = make_batch(1, nodes, edges, 4, seed)
    return {"x": parts["x"], "edge_index": parts["edge_index"], **more}


def answer(path, one_graph):
    return Predictor(path, "cpu").predict([one_graph])[0].outputs


class Seeds(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.SAGEConv(4, 3)

    def forward(self, data):
        return self.conv(data.x, data.edge_index)[: data.batch_size]


def test_a_loaders_batch_size_is_an_input(tmp_path):
    module, path = Seeds(), tmp_path / "m.onnx"
    report = export_model(module, Data(**graph(12, 30, batch_size=4)), path)
    assert not report.frozen and not report.mergeable
    nine = Data(**graph(15, 40, 1, batch_size=9))
    dense.assert_close(answer(path, nine)["output"], module(nine).detach())
    with pytest.raises(InputError, match="batch_size is missing"):
        answer(path, graph(15, 40))


def test_the_users_own_examples_are_checked(tmp_path):
    def differs_on_a_code(x, edge_index):
        return x.masked_fill(x == 12345, 0) if torch.compiler.is_exporting() else x + 0

    module, coded = Layer(differs_on_a_code), graph(5, 4) | {"x": torch.full((5, 4), 12345.0)}
    with pytest.raises(ExportError, match=r"with examples\[0\] .* is off by"):
        export_model(module, graph(9, 20), tmp_path / "m.onnx", examples=[coded])


def test_nan_as_a_missing_value(tmp_path):
    module, path = Layer(lambda x, w: x.nan_to_num(7) * w[:, None], "x w"), tmp_path / "m.onnx"
    export_model(module, {"x": torch.randn(6, 2), "w": torch.rand(6)}, path, allow_nan=["x"])
    assert answer(path, {"x": [[None, 1]], "w": [2]})["output"].tolist() == [[14, 2]]
    with pytest.raises(InputError, match=r"w\[0\] is nan"):
        answer(path, {"x": [[0, 1]], "w": [float("nan")]})


def test_a_returned_data_object_and_a_frozen_integer(tmp_path):
    class Step(nn.Module):
        def forward(self, data, times):
            data.x = data.x * times
            return data

    path, example = tmp_path / "m.onnx", {"data": Data(**graph(6, 9)), "times": 2}
    report = export_model(Step(), example, path)
    assert report.frozen == {"times": 2} and "times is frozen at 2" in str(report)
    outputs = answer(path, {"x": [[1, 2, 3, 4]], "edge_index": [[0], [0]]})
    assert outputs["output_x"].tolist() == [[2, 4, 6, 8]]


def test_a_cache_of_the_examples_edges_is_refused(tmp_path):
    class Caching(nn.Module):
        def forward(self, x, edge_index):
            self.degree = getattr(self, "degree", edge_index[1].bincount(minlength=len(x)))
            return x * self.degree[:, None]

    with pytest.raises(ExportError, match="has seen before"):
        export_model(Caching(), graph(6, 9), tmp_path / "m.onnx")


def test_no_other_exception_leaves(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "capture", lambda *arguments: {}["missing"])
    with pytest.raises(ExportError, match=r"a fault of its own .* KeyError"):
        export_model(Layer(torch.tanh, "x"), {"x": torch.ones(3, 2)}, tmp_path / "m.onnx")
    with pytest.raises(ExportError, match=r"must be a torch\.nn\.Module"):
        export_model(torch.tanh, {"x": torch.ones(3, 2)}, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_two_threads_may_export_at_once(tmp_path):
    def export(factor):
        module = Layer(lambda x: factor * x * len(x), "x")
        export_model(module, {"x": torch.randn(5, 2)}, tmp_path / f"{factor}.onnx")

    threads = [threading.Thread(target=export, args=(factor,)) for factor in (2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for factor in (2, 3):
        outputs = answer(tmp_path / f"{factor}.onnx", {"x": [[1, 2]]})
        assert outputs["output"].tolist() == [[factor, 2 * factor]]
