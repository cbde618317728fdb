"""Models of graphs that change with time: streams of events, and traffic on roads."""

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator
from torch_geometric.utils import dense_to_sparse, to_dense_adj, to_undirected

from . import random_graphs as draw
from .entry import Entry, Size, mlp

MESSAGE_WIDTH = 172
NOW = 1_700_000_000  # Times are in seconds, as int64.


class TemporalLinks(nn.Module):
    """TGN: it looks nodes up in PyG's `TGNMemory`, and attends over their latest events."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, nodes = size(100, 8), size(9227, 200)
        message = IdentityMessage(MESSAGE_WIDTH, width, width)
        self.memory = pyg.TGNMemory(nodes, MESSAGE_WIDTH, width, width, message, LastAggregator())
        self.memory.eval()
        self.memory.memory.normal_()
        self.memory.last_update.copy_(NOW + torch.randint(100, (nodes,)))
        self.conv = pyg.TransformerConv(width, width // 2, 2, edge_dim=MESSAGE_WIDTH + width)
        self.score = mlp(2 * width, width, 1)

    def forward(
        self, n_id: Tensor, edge_index: Tensor, t: Tensor, msg: Tensor, src: Tensor, dst: Tensor
    ) -> Tensor:
        state, last_update = self.memory(n_id)
        age = (last_update[edge_index[0]] - t).to(state.dtype)
        z = self.conv(state, edge_index, torch.cat([self.memory.time_enc(age), msg], dim=-1))
        return self.score(torch.cat([z[src], z[dst]], dim=-1)).sigmoid()


def _events(size: Size, graphs: int) -> dict[str, Tensor]:
    nodes, queries = draw.about(size(600, 40)), draw.about(size(200, 9))
    edge_index = draw.links(nodes, nodes, 4 * nodes)
    events = edge_index.size(1)
    return {
        "n_id": torch.randperm(size(9227, 200))[:nodes].sort().values,
        "edge_index": edge_index,
        "t": NOW - torch.randint(100, (events,)),
        "msg": torch.randn(events, MESSAGE_WIDTH),
        "src": torch.randint(nodes, (queries,)),
        "dst": torch.randint(nodes, (queries,)),
    }


class TGCN(nn.Module):
    """A GRU whose gates are graph convolutions, unrolled over the last axis of `X`."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.width, self.periods = size(32, 8), size(12, 2)
        self.convs = nn.ModuleList(pyg.GCNConv(2, self.width) for _ in range(3))
        self.gates = nn.ModuleList(nn.Linear(2 * self.width, self.width) for _ in range(3))
        self.head = nn.Linear(self.width, 12)

    def forward(
        self, X: Tensor, edge_index: Tensor, edge_weight: Tensor, H: Tensor | None = None
    ) -> Tensor:
        if H is None:
            H = torch.zeros(X.shape[0], self.width).to(X.device)
        for period in range(self.periods):
            keep, reset, new = (c(X[:, :, period], edge_index, edge_weight) for c in self.convs)
            keep = self.gates[0](torch.cat([keep, H], axis=1)).sigmoid()
            reset = self.gates[1](torch.cat([reset, H], axis=1)).sigmoid()
            new = self.gates[2](torch.cat([new, reset * H], axis=1)).tanh()
            H = keep * H + (1 - keep) * new
        return self.head(H.relu())


class Diffusion(pyg.MessagePassing):
    """Random walks both ways. It goes through a dense matrix, so edges must not repeat."""

    def __init__(self, width_in: int, width: int, hops: int) -> None:
        super().__init__(aggr="add")
        self.weight = nn.Parameter(torch.randn(2, hops, width_in, width) / width_in)

    def forward(self, X: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        dense = to_dense_adj(edge_index, edge_attr=edge_weight)
        dense = dense.reshape(dense.size(1), dense.size(2))
        leaving = (dense @ torch.ones(size=(dense.size(0), 1))).flatten().reciprocal()
        arriving = (torch.ones(size=(1, dense.size(0))) @ dense).flatten().reciprocal()
        backwards, _ = dense_to_sparse(dense.transpose(0, 1))
        out = 0
        for way, (edges, share) in enumerate([(edge_index, leaving), (backwards, arriving)]):
            walked = X
            out = out + walked @ self.weight[way][0]
            for hop in range(1, self.weight.size(1)):
                walked = self.propagate(edges, x=walked, share=share[edge_index[0]], size=None)
                out = out + walked @ self.weight[way][hop]
        return out

    def message(self, x_j: Tensor, share: Tensor) -> Tensor:
        return x_j * share.view(-1, 1)


class DCRNN(nn.Module):
    """One step of a GRU whose gates are diffusion convolutions. The caller keeps the state."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(64, 8)
        self.keep, self.reset, self.new = (
            Diffusion(2 + width, width, size(3, 2)) for _ in range(3)
        )
        self.head = nn.Linear(width, 1)

    def forward(
        self, X: Tensor, edge_index: Tensor, edge_weight: Tensor, H: Tensor
    ) -> tuple[Tensor, Tensor]:
        both = torch.cat([X, H], dim=1)
        keep = self.keep(both, edge_index, edge_weight).sigmoid()
        reset = self.reset(both, edge_index, edge_weight).sigmoid()
        new = self.new(torch.cat([X, reset * H], dim=1), edge_index, edge_weight).tanh()
        H = keep * H + (1 - keep) * new
        return self.head(H), H


def _roads(size: Size) -> tuple[int, dict[str, Tensor]]:
    sensors = draw.about(size(207, 20))
    targets = draw.nearest(torch.rand(sensors, 2), 4).flatten()
    edge_index = to_undirected(torch.stack([torch.arange(sensors).repeat_interleave(4), targets]))
    return sensors, {"edge_index": edge_index, "edge_weight": 0.1 + torch.rand(edge_index.size(1))}


def _traffic_history(size: Size, graphs: int) -> dict[str, Tensor]:
    sensors, roads = _roads(size)
    return {"X": torch.randn(sensors, 2, size(12, 2)), **roads}


def _traffic_now(size: Size, graphs: int) -> dict[str, Tensor]:
    sensors, roads = _roads(size)
    return {"X": torch.randn(sensors, 2), **roads, "H": torch.randn(sensors, size(64, 8)).tanh()}


MODELS = {
    "tgn": Entry(TemporalLinks, _events),
    "t-gcn": Entry(TGCN, _traffic_history),
    "dcrnn": Entry(DCRNN, _traffic_now),
}
