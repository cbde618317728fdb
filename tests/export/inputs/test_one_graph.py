"""A module that loops over the graphs of a batch is exported for one graph at a time."""

import pytest
import torch
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.utils import unbatch

import dense
from gnnserve.export import ExportError, export_model
from gnnserve.graphs import InputError
from gnnserve.runtime import Predictor

pytestmark = pytest.mark.slow


def readout(rows):
    return (rows.softmax(0) * rows).sum(0)


def by_masks(data):
    graphs = int(data.batch.max()) + 1
    return torch.stack([readout(data.x[data.batch == i]) + data.u[i] for i in range(graphs)])


def by_unique(data):
    return torch.stack([readout(data.x[data.batch == i]) for i in data.batch.unique()])


def by_unbatch(data):
    return torch.cat([rows - readout(rows) for rows in unbatch(data.x, data.batch)])


def by_sizes(data):
    return torch.stack([readout(rows) for rows in data.x.split(data.batch.bincount().tolist())])


def by_ptr(data):
    ptr = data.ptr
    return torch.stack([readout(data.x[ptr[i] : ptr[i + 1]]) for i in range(data.num_graphs)])


class Looping(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, data):
        return self.function(data)


def graphs(*sizes):
    torch.manual_seed(sizes[0])
    return [Data(x=torch.randn(nodes, 4), u=torch.randn(1, 4)) for nodes in sizes]


@pytest.mark.parametrize("function", [by_masks, by_unique, by_unbatch, by_sizes, by_ptr])
def test_each_graph_gets_the_answer_that_it_has_in_torchs_batch(function, tmp_path):
    module, path = Looping(function), tmp_path / "m.onnx"
    report = export_model(module, Batch.from_data_list(graphs(5, 8, 6)), path)
    assert "takes one graph" in report.merge_obstacle
    assert not report.frozen

    unseen, predictor = graphs(9, 1, 30), Predictor(path, "cpu")
    outputs = [torch.tensor(result.outputs["output"]) for result in predictor.predict(unseen)]
    dense.assert_close(torch.cat(outputs), module(Batch.from_data_list(unseen)))
    with pytest.raises(InputError, match="batch"):
        predictor.predict([Batch.from_data_list(unseen).to_dict()])


def test_a_loop_over_nodes_is_still_refused(tmp_path):
    module = Looping(lambda data: torch.stack([row + data.batch.sum() for row in data.x]))
    with pytest.raises(ExportError, match="fixes a count, of nodes"):
        export_model(module, Batch.from_data_list(graphs(5, 8, 6)), tmp_path / "m.onnx")
