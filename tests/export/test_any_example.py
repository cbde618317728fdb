"""From examples of every shape to `Predictor`'s answer."""

import threading
from types import SimpleNamespace

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch_geometric.data import Data
from torch_geometric.utils import degree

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


def test_infinity_in_the_example_is_taken_from_then_on(tmp_path):
    module = Layer(lambda x, bias: (x + bias).softmax(1), "x bias")
    example = {"x": torch.randn(6, 2), "bias": torch.tensor([[0, -torch.inf]]).repeat(6, 1)}
    export_model(module, example, path := tmp_path / "m.onnx")
    assert answer(path, {"x": [[1, 2]], "bias": [[-1e39, 0]]})["output"].tolist() == [[0, 1]]
    with pytest.raises(InputError, match=r"x\[0\]\[1\] is inf"):
        answer(path, {"x": [[1, torch.inf]], "bias": [[0, 0]]})


def test_a_float_in_a_list_of_timestamps_rounds_none_of_them(tmp_path):
    export_model(Layer(lambda t: t + 1, "t"), {"t": torch.arange(9)}, path := tmp_path / "m.onnx")
    assert answer(path, {"t": [2**60 + 1, 5.0]})["output"].tolist() == [2**60 + 2, 6]


def test_an_attribute_that_is_never_read_is_not_frozen(tmp_path):
    module = Layer(lambda mol: mol.atoms * mol.scale, "mol")
    example = SimpleNamespace(atoms=torch.randn(6, 2), scale=2.0, name="water")
    assert export_model(module, {"mol": example}, tmp_path / "m.onnx").frozen == {"mol.scale": 2.0}


def test_an_answer_that_usually_hangs_on_ties_is_refused_with_advice_that_works(tmp_path):
    def by_degree(stable):
        return Layer(lambda x, e: x[degree(e[1], len(x)).argsort(stable=stable)])

    for example in (graph(9, 9), graph(60, 60)):  # torch's sort keeps the order of a few values.
        with pytest.raises(ExportError, match=r"use sort\(stable=True\)"):
            export_model(by_degree(stable=False), example, tmp_path / "m.onnx")
    assert not export_model(by_degree(stable=True), example, tmp_path / "m.onnx").unsettled


def test_a_padded_batch_of_dense_graphs_is_checked_at_a_small_cost(tmp_path):
    def dense_graphs(graphs, nodes):
        return {"x": torch.randn(graphs, nodes, 4), "adj": torch.rand(graphs, nodes, nodes)}

    layer, sizes = pyg.DenseGCNConv(4, 3), []
    layer.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[1].numel()))
    export_model(Layer(layer, "x adj"), dense_graphs(3, 7), path := tmp_path / "m.onnx")
    assert max(size for size in sizes if isinstance(size, int)) < 10**7
    unseen = dense_graphs(1, 12)
    dense.assert_close(answer(path, unseen)["output"], layer(*unseen.values()).detach())


def test_a_search_in_float64_keeps_the_metres_of_map_coordinates(tmp_path):
    def lengths(pos):
        source, target = pyg.radius_graph(pos, 1.0, max_num_neighbors=99)
        return pos.new_zeros(len(pos)).index_add(0, target, (pos[source] - pos[target]).norm(dim=1))

    pos = torch.randn(30, 2, dtype=torch.float64)
    report = export_model(Layer(lengths, "pos"), {"pos": pos}, path := tmp_path / "m.onnx")
    assert "max_num_neighbors" in str(report)
    distances = torch.cdist(pos, pos)
    expected = distances.masked_fill(distances >= 1, 0).sum(1)
    dense.assert_close(answer(path, {"pos": pos + 5.4e6})["output"], expected)


def test_a_compiled_op_with_no_onnx_form_is_named(tmp_path):
    fps = pytest.importorskip("torch_cluster").fps
    with pytest.raises(ExportError, match=r"fps has no ONNX form.*\n.*test_any_example"):
        export_model(Layer(lambda x, e: x[fps(x)]), graph(12, 9), tmp_path / "m.onnx")
