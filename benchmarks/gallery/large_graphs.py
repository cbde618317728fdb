"""Models of the nodes or links of one large graph, whole or sampled."""

from typing import Any

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from . import random_graphs as draw
from .entry import Entry, Size


def _citations(size: Size, graphs: int) -> dict[str, Tensor]:
    papers = draw.about(size(2708, 40))
    words = (torch.rand(papers, size(1433, 24)) < 0.1).float()
    return {"x": F.normalize(words, p=1), "edge_index": draw.social_network(papers, 4)}


def _normalised_adjacency(edge_index: Tensor, nodes: int, self_loops: bool) -> Tensor:
    indices, values = gcn_norm(edge_index, num_nodes=nodes, add_self_loops=self_loops)
    return torch.sparse_coo_tensor(indices, values, (nodes, nodes), check_invariants=True)


class KipfGCN(nn.Module):
    """The first GCN, which multiplies by a sparse COO matrix."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(size(1433, 24), 16))
        self.second = nn.Parameter(torch.randn(16, 7))
        self.bias = nn.Parameter(torch.randn(16) / 10)

    def forward(self, x: Tensor, adj: Tensor) -> Tensor:
        h = F.relu(torch.spmm(adj, torch.mm(x, self.first)) + self.bias)
        h = F.dropout(h, 0.5, training=self.training)
        return F.log_softmax(torch.spmm(adj, torch.mm(h, self.second)), dim=1)


def _with_coo(size: Size, graphs: int) -> dict[str, Tensor]:
    x, edge_index = _citations(size, graphs).values()
    return {"x": x, "adj": _normalised_adjacency(edge_index, len(x), self_loops=True)}


class SparseSAGE(nn.Module):
    """In the style of OGB's arxiv baseline, on a transposed CSR adjacency matrix."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(256, 8)
        widths = [(128, width), (width, width), (width, 40)]
        self.convs = nn.ModuleList(pyg.SAGEConv(*pair) for pair in widths)
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(2))

    def forward(self, x: Tensor, adj_t: Tensor) -> Tensor:
        for conv, norm in zip(self.convs[:-1], self.norms, strict=True):
            x = F.dropout(norm(conv(x, adj_t)).relu(), 0.5, self.training)
        return self.convs[-1](x, adj_t).log_softmax(dim=-1)


def _with_csr(size: Size, graphs: int) -> dict[str, Tensor]:
    papers = draw.about(size(10_000, 40))
    adj_t = to_torch_csr_tensor(draw.social_network(papers, size(14, 4)), size=(papers, papers))
    return {"x": torch.randn(papers, 128), "adj_t": adj_t}


class StoredLightGCN(nn.Module):
    """LightGCN as first published: the graph is a sparse attribute, and the inputs are ids."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.counts = users, items = size(3000, 30), size(4000, 50)
        self.users, self.items = nn.Embedding(users, size(64, 8)), nn.Embedding(items, size(64, 8))
        bought = draw.links(users, items, 20 * users) + torch.tensor([[0], [users]])
        graph = _normalised_adjacency(to_undirected(bought), users + items, self_loops=False)
        self.graph = graph.coalesce()

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        layers = [torch.cat([self.users.weight, self.items.weight])]
        for _ in range(3):
            layers.append(torch.sparse.mm(self.graph, layers[-1]))
        of_users, of_items = torch.split(torch.stack(layers, dim=1).mean(dim=1), self.counts)
        return torch.mul(of_users[users.long()], of_items[items.long()]).sum(dim=1)


def _user_item_pairs(size: Size, graphs: int) -> dict[str, Tensor]:
    pairs = (draw.about(size(2048, 20)),)
    return {
        "users": torch.randint(size(3000, 30), pairs),
        "items": torch.randint(size(4000, 50), pairs),
    }


def _purchases(size: Size, graphs: int) -> dict[str, Tensor]:
    nodes = size(7000, 80)
    return {
        "edge_index": draw.social_network(nodes, draw.about(10)),
        "edge_label_index": draw.links(nodes, nodes, draw.about(size(2048, 20))),
    }


class SampledSAGE(nn.Module):
    """PyG's `GraphSAGE` on a `NeighborLoader`'s batch, which `trim_to_layer` cuts at each layer."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.gnn = pyg.GraphSAGE(100, size(256, 8), num_layers=3, out_channels=47)

    def forward(self, batch: Data) -> Tensor:
        out = self.gnn(
            batch.x,
            batch.edge_index,
            num_sampled_nodes_per_hop=batch.num_sampled_nodes,
            num_sampled_edges_per_hop=batch.num_sampled_edges,
        )
        return out[: batch.batch_size]


def _sampled_neighbourhood(size: Size, graphs: int) -> Data:
    """Lay nodes and edges out hop by hop, as `NeighborLoader` does."""
    nodes_per_hop, hops = [draw.about(size(64, 6))], []
    for fan_out in (size(10, 3), size(5, 2), size(5, 2)):
        known, frontier = sum(nodes_per_hop), nodes_per_hop[-1]
        targets = torch.arange(known - frontier, known).repeat_interleave(fan_out)
        nodes_per_hop.append(draw.about(len(targets) * 2 // 3))
        sources = known + torch.arange(len(targets)) % nodes_per_hop[-1]
        hops.append(torch.stack([sources, targets]))
    return Data(
        torch.randn(sum(nodes_per_hop), 100),
        torch.cat(hops, dim=1),
        batch_size=nodes_per_hop[0],
        num_sampled_nodes=nodes_per_hop,
        num_sampled_edges=[edges.size(1) for edges in hops],
    )


class LinkPredictor(nn.Module):
    """PyG's graph autoencoder, on edges that the model first makes undirected."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.gae = pyg.GAE(pyg.GCN(size(1433, 24), size(32, 8), 2, size(16, 8)))

    def forward(self, x: Tensor, edge_index: Tensor, edge_label_index: Tensor) -> Tensor:
        assert not torch.isnan(x).any(), "the features hold NaN"
        z = self.gae.encode(x, to_undirected(edge_index, num_nodes=x.size(0)))
        return self.gae.decode(z, edge_label_index, sigmoid=False)


def _with_candidates(size: Size, graphs: int) -> dict[str, Any]:
    x = _citations(size, graphs)["x"]
    cites, candidates = (draw.links(len(x), len(x), count) for count in (2 * len(x), len(x) // 2))
    return {"x": x, "edge_index": cites, "edge_label_index": candidates}


MODELS = {
    "kipf-gcn": Entry(KipfGCN, _with_coo),
    "sparse-sage": Entry(SparseSAGE, _with_csr),
    "lightgcn-stored": Entry(StoredLightGCN, _user_item_pairs),
    "lightgcn": Entry(lambda size: pyg.LightGCN(size(7000, 80), size(64, 8), 3), _purchases),
    "gat": Entry(
        lambda size: pyg.GAT(size(1433, 24), size(64, 8), 2, 7, v2=True, heads=size(8, 2)),
        _citations,
    ),
    "neighbor-loader": Entry(SampledSAGE, _sampled_neighbourhood, more_examples=2),
    "gae": Entry(LinkPredictor, _with_candidates),
}
