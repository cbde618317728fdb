"""Sparse matrices as arguments, as attributes, and made inside `forward`."""

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch_geometric.utils import spmm, to_torch_csr_tensor

import dense
from gnnserve.export import ExportError, export_model
from gnnserve.export.sparse import put_together, take_apart
from gnnserve.runtime import open_session

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def random_graph(nodes, edges):
    """Features, and weighted edges that repeat and are in no order."""
    torch.manual_seed(nodes)
    return torch.randn(nodes, 4), torch.randint(nodes, (2, edges)), torch.rand(edges) + 0.1


def matrix_of(kind, indices, values, nodes):
    if kind == "torch_sparse":
        pytest.importorskip("torch_sparse")
    return put_together(kind, indices, values, (nodes, nodes))


def assert_file_matches(path, feed, expected):
    session = open_session(path, "cpu", 1)
    actual = session.run(None, {name: tensor.numpy() for name, tensor in feed.items()})
    for got, wanted in zip(actual, expected, strict=True):
        dense.assert_close(got, wanted.detach())


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            [
                pyg.GCNConv(4, 3),
                pyg.SAGEConv(4, 3),
                pyg.SAGEConv(4, 3, aggr="max"),
                pyg.GINConv(nn.Linear(4, 3)),
            ]
        )

    def forward(self, x, adj_t):
        return *(layer(x, adj_t) for layer in self.layers), adj_t.t() @ x


@pytest.mark.parametrize("kind", ["coo", "csr", "csc", "torch_sparse"])
def test_taking_apart_sorts_the_entries_and_keeps_the_matrix(kind):
    _, indices, values = random_graph(5, 20)
    parts = take_apart(matrix_of(kind, indices, values, 5))
    assert (parts.kind, parts.shape) == (kind, (5, 5))
    assert (parts.indices[0] * 5 + parts.indices[1]).diff().min() >= 0
    expected = torch.zeros(5, 5).index_put(tuple(indices), values, accumulate=True)
    actual = torch.zeros(5, 5).index_put(tuple(parts.indices), parts.values, accumulate=True)
    torch.testing.assert_close(actual, expected)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["coo", "csr", "torch_sparse"])
def test_pyg_layers_take_a_sparse_argument_in_any_order(kind, tmp_path):
    x, indices, values = random_graph(9, 25)
    module, example = Layers(), {"x": x, "adj_t": matrix_of(kind, indices, values, 9)}
    report = export_model(module, example, tmp_path / "m.onnx")
    assert any("Neighbour" in name for name in report.ops)

    x, indices, values = random_graph(14, 90)
    feed = {"x": x, "adj_t.indices": indices, "adj_t.values": values}
    assert_file_matches(tmp_path / "m.onnx", feed, module(x, matrix_of(kind, indices, values, 14)))


class MadeInside(nn.Module):
    def forward(self, x, edge_index, edge_weight):
        size = (x.size(0), x.size(0))
        coo = torch.sparse_coo_tensor(edge_index, edge_weight, size)
        csr = to_torch_csr_tensor(edge_index, edge_weight, size)
        degree = torch.sparse.sum(coo, dim=1).to_dense() + 1
        tidy = coo.coalesce()
        return (
            torch.spmm(torch.sparse.FloatTensor(edge_index, edge_weight, torch.Size(size)), x),
            torch.addmm(x, coo * 0.5 + coo.t(), x, beta=2, alpha=3),
            (x.T @ coo).T,
            torch.sparse.mm(coo * degree.reciprocal()[:, None], x),
            torch.sparse.mm(coo, coo) @ x,
            torch.sparse.softmax(coo, 1) @ x,
            coo.pow(2).to_dense() @ x,
            (x @ x.T).relu().to_sparse() @ x,
            x.new_zeros(size[0]).index_add(0, tidy.indices()[0], tidy.values().square()),
            spmm(csr, x, "min"),
            csr.crow_indices().diff(),
            coo.mv(x[:, 0]),
        )


@pytest.mark.slow
def test_a_matrix_that_is_made_in_forward(tmp_path):
    names = ("x", "edge_index", "edge_weight")
    example = dict(zip(names, random_graph(9, 25), strict=True))
    export_model(MadeInside(), example, tmp_path / "m.onnx", merge=False)
    feed = dict(zip(names, random_graph(14, 90), strict=True))
    assert_file_matches(tmp_path / "m.onnx", feed, MadeInside()(**feed))


class Recommender(nn.Module):
    """LightGCN's way: the graph is part of the model, and the inputs name some of its nodes."""

    def __init__(self, kind):
        super().__init__()
        _, indices, values = random_graph(12, 40)
        self.table = nn.Embedding(12, 4)
        self.register_buffer("graph", torch.sparse_coo_tensor(indices, values, (12, 12)))
        self.other = matrix_of(kind, indices.flip(0), values, 12)

    def forward(self, users):
        hidden = torch.sparse.mm(self.graph, self.table.weight)
        return ((self.other.t() @ (self.other @ hidden))[users],)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["csr", "torch_sparse"])
def test_matrices_that_the_module_holds(kind, tmp_path):
    module = Recommender(kind)
    export_model(module, {"users": torch.tensor([3, 1, 7, 7, 0])}, tmp_path / "m.onnx")
    feed = {"users": torch.tensor([11, 2, 5])}
    assert_file_matches(tmp_path / "m.onnx", feed, module(**feed))
    assert module.graph.is_sparse and "graph" in module.state_dict()


class Unsupported(nn.Module):
    def forward(self, x, edge_index):
        matrix = torch.sparse_coo_tensor(edge_index, x[edge_index[0], 0], (x.size(0), x.size(0)))
        return matrix.sinh() @ x


@pytest.mark.slow
def test_another_function_is_refused_by_name_and_line(tmp_path):
    x, edge_index, _ = random_graph(9, 25)
    with pytest.raises(ExportError, match=r"(?s)`sinh` of a sparse tensor.*matrix\.sinh\(\)"):
        export_model(Unsupported(), {"x": x, "edge_index": edge_index}, tmp_path / "m.onnx")
