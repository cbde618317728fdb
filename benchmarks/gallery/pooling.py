"""Graph classifiers that pad graphs to one size, sort their nodes, or drop some."""

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import sort_edge_index, to_dense_adj, to_dense_batch

from . import random_graphs as draw
from .entry import Entry, Size, mlp

FEATURES = 21


def _proteins(size: Size, graphs: int) -> Data:
    return draw.batch_of(lambda: draw.protein(FEATURES), graphs)


def _protein_tensors(size: Size, graphs: int) -> dict[str, Tensor]:
    return draw.pick(_proteins(size, graphs), "x edge_index batch")


class GraphTransformer(nn.Module):
    """GraphGPS: each layer passes messages along bonds, and attends over the whole molecule."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(64, 16)
        self.atoms, self.bonds = nn.Embedding(119, width - 8), nn.Embedding(5, width)
        self.walks = nn.Sequential(nn.BatchNorm1d(20), nn.Linear(20, 8))
        self.layers = nn.ModuleList(
            pyg.GPSConv(width, pyg.GINEConv(mlp(width, width, width)), heads=4)
            for _ in range(size(10, 2))
        )
        self.head = mlp(width, width // 2, width // 4, 1)

    def forward(
        self, x: Tensor, pe: Tensor, edge_index: Tensor, edge_attr: Tensor, batch: Tensor
    ) -> Tensor:
        h = torch.cat([self.atoms(x.squeeze(-1)), self.walks(pe)], dim=1)
        bond = self.bonds(edge_attr)
        for layer in self.layers:
            h = layer(h, edge_index, batch, edge_attr=bond)
        return self.head(pyg.global_add_pool(h, batch))


def _with_random_walks(size: Size, graphs: int) -> dict[str, Tensor]:
    data = draw.batch_of(draw.molecule, graphs)
    data.x, data.edge_attr = data.x[:, :1].clone(), data.edge_attr[:, 0].clone()
    data.pe = torch.rand(data.num_nodes, 20)
    return draw.pick(data, "x pe edge_index edge_attr batch")


class DenseBlock(nn.Module):
    def __init__(self, width_in: int, width: int, width_out: int) -> None:
        super().__init__()
        self.first, self.second = (
            pyg.DenseSAGEConv(width_in, width),
            pyg.DenseSAGEConv(width, width_out),
        )
        self.norm = nn.BatchNorm1d(width)

    def forward(self, x: Tensor, adj: Tensor, mask: Tensor | None = None) -> Tensor:
        h = self.first(x, adj, mask).relu()
        graphs, nodes, width = h.size()
        h = self.norm(h.view(-1, width)).view(graphs, nodes, width)
        return self.second(h, adj, mask).relu()


class DiffPool(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        width, clusters = size(64, 8), [size(25, 5), size(7, 2)][: size(2, 1)]
        widths = [FEATURES, width][: len(clusters)]
        self.embed = nn.ModuleList(DenseBlock(before, width, width) for before in widths)
        self.assign = nn.ModuleList(
            DenseBlock(before, width, count) for before, count in zip(widths, clusters, strict=True)
        )
        self.last = DenseBlock(width, width, width)
        self.head = mlp(width, width, 6)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        x, mask = to_dense_batch(x, batch)
        adj = to_dense_adj(edge_index, batch)
        for embed, assign in zip(self.embed, self.assign, strict=True):
            x, adj, _, _ = pyg.dense_diff_pool(embed(x, adj, mask), adj, assign(x, adj, mask), mask)
            mask = None
        return F.log_softmax(self.head(self.last(x, adj).mean(dim=1)), dim=-1)


class SortPool(nn.Module):
    """Keeps each graph's 30 highest nodes in order, and reads them with 1-D convolutions."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(32, 8)
        widths = [FEATURES, *[width] * size(3, 1), 1]
        self.convs = nn.ModuleList(map(pyg.GCNConv, widths[:-1], widths[1:]))
        self.pool = pyg.SortAggregation(k=30)
        row = sum(widths[1:])
        self.read = nn.Sequential(
            nn.Conv1d(1, 16, row, row), nn.ReLU(), nn.MaxPool1d(2, 2), nn.Conv1d(16, 32, 5)
        )
        self.head = mlp(32 * 11, 128, 2)

    def forward(self, data: Data) -> Tensor:
        states = [data.x]
        for conv in self.convs:
            states.append(conv(states[-1], data.edge_index).tanh() + states[-1][:, :1] / 10)
        top = self.pool(torch.cat(states[1:], dim=-1), data.batch).unsqueeze(1)
        read = self.read(top).relu()
        return self.head(read.view(read.size(0), -1))


class TopKNet(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        width, depth = size(128, 8), size(3, 2)
        widths = [FEATURES, *[width] * depth]
        self.convs = nn.ModuleList(pyg.GraphConv(before, width, "mean") for before in widths[:-1])
        self.pools = nn.ModuleList(pyg.TopKPooling(width, ratio=0.8) for _ in range(depth))
        self.head = mlp(2 * width, width, 2)

    def forward(self, data: Data) -> Tensor:
        x, edge_index, batch = data.x, data.edge_index, data.batch
        summary = 0
        for conv, pool in zip(self.convs, self.pools, strict=True):
            x = F.elu(conv(x, edge_index))
            x, edge_index, _, batch, _, _ = pool(x, edge_index, None, batch)
            pooled = [pyg.global_max_pool(x, batch), pyg.global_mean_pool(x, batch)]
            summary = summary + torch.cat(pooled, dim=1)
        return F.log_softmax(self.head(summary), dim=-1)


class OrderedAggregations(nn.Module):
    """GraphSAGE with an LSTM over each node's neighbours, and a median over each graph."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(64, 8)
        self.first = pyg.SAGEConv(FEATURES, width, aggr="lstm")
        self.second = pyg.SAGEConv(width, width, aggr="median")
        self.readout = pyg.aggr.MedianAggregation()
        self.head = nn.Linear(width, 2)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        edge_index = sort_edge_index(edge_index, sort_by_row=False)
        h = self.second(self.first(x, edge_index).relu(), edge_index)
        return self.head(self.readout(h, batch))


MODELS = {
    "gps": Entry(GraphTransformer, _with_random_walks, fits_norms=True),
    "diffpool": Entry(DiffPool, _protein_tensors),
    "sortpool": Entry(SortPool, _proteins),
    "topk-pool": Entry(TopKNet, _proteins),
    "lstm-median": Entry(OrderedAggregations, _protein_tensors),
}
