"""Learned simulators, which move particles or the nodes of a mesh one step on."""

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import grid, remove_self_loops

from . import random_graphs as draw
from .entry import Entry, Size, mlp


class EquivariantLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = mlp(2 * width + 3, width, width, activation=nn.SiLU)
        self.push = mlp(width, width, 1, activation=nn.SiLU)
        self.update = mlp(2 * width, width, width, activation=nn.SiLU)

    def forward(
        self, h: Tensor, x: Tensor, edges: list[Tensor], edge_attr: Tensor
    ) -> tuple[Tensor, Tensor]:
        row, col = edges
        offset = x[row] - x[col]
        squared = (offset**2).sum(1).unsqueeze(1)
        direction = offset / (squared.sqrt().detach() + 1e-8)
        message = F.silu(self.message(torch.cat([h[row], h[col], squared, edge_attr], dim=1)))
        moves = direction * self.push(message)
        neighbours = self.add_up(torch.ones_like(moves), row, x.size(0))
        x += self.add_up(moves, row, x.size(0)) / neighbours.clamp(min=1)
        return h + self.update(torch.cat([h, self.add_up(message, row, h.size(0))], dim=1)), x

    @staticmethod
    def add_up(rows: Tensor, owner: Tensor, count: int) -> Tensor:
        total = rows.new_full((count, rows.size(1)), 0)
        total.scatter_add_(0, owner.unsqueeze(-1).expand(-1, rows.size(1)), rows)
        return total


class EGNN(nn.Module):
    """Takes its edges as a list of two vectors, and moves the positions `x` in place."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(64, 8)
        self.embed, self.out = nn.Linear(2, width), nn.Linear(width, 1)
        self.depth = size(4, 2)
        for layer in range(self.depth):
            self.add_module(f"layer_{layer}", EquivariantLayer(width))

    def forward(
        self, h: Tensor, x: Tensor, edges: list[Tensor], edge_attr: Tensor
    ) -> tuple[Tensor, Tensor]:
        h = self.embed(h)
        for layer in range(self.depth):
            h, x = self._modules[f"layer_{layer}"](h, x, edges, edge_attr)
        return self.out(h), x


def _charged_bodies(size: Size, graphs: int) -> dict[str, object]:
    bodies = draw.about(12)
    x = torch.randn(bodies, 3)
    row, col = draw.pairs_within(x, torch.inf)
    edge_attr = torch.randn(len(row), 2)
    return {"h": torch.rand(bodies, 2), "x": x, "edges": [row, col], "edge_attr": edge_attr}


def _normed_mlp(width_in: int, width: int) -> nn.Module:
    return nn.Sequential(mlp(width_in, width, width, width), nn.LayerNorm(width))


class Interaction(pyg.MessagePassing):
    def __init__(self, width: int) -> None:
        super().__init__(aggr="add")
        self.edge_net, self.node_net = _normed_mlp(3 * width, width), _normed_mlp(2 * width, width)

    def forward(self, x: Tensor, edge_index: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        change = self.edge_updater(edge_index, x=x, e=e)
        received = self.propagate(edge_index, change=change, size=(x.size(0), x.size(0)))
        return x + self.node_net(torch.cat([received, x], dim=-1)), e + change

    def edge_update(self, x_i: Tensor, x_j: Tensor, e: Tensor) -> Tensor:
        return self.edge_net(torch.cat([x_i, x_j, e], dim=-1))

    def message(self, change: Tensor) -> Tensor:
        return change


class EncodeProcessDecode(nn.Module):
    def __init__(self, node_width: int, width: int, steps: int) -> None:
        super().__init__()
        self.nodes, self.edges = _normed_mlp(node_width, width), _normed_mlp(3, width)
        self.steps = nn.ModuleList(Interaction(width) for _ in range(steps))
        self.decode = mlp(width, width, width, 2)

    def forward(self, nodes: Tensor, edge_index: Tensor, edges: Tensor) -> Tensor:
        x, e = self.nodes(nodes), self.edges(edges)
        for step in self.steps:
            x, e = step(x, edge_index, e)
        return self.decode(x)


class ParticleSimulator(nn.Module):
    """In the style of GNS: it finds its own edges, and builds `batch` from a list of counts."""

    radius = 0.08

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.materials = nn.Embedding(9, 16)
        self.net = EncodeProcessDecode(10 + 4 + 16, size(128, 8), size(10, 2))
        self.walls = [[0.1, 0.9], [0.1, 0.9]]
        self.statistics = {"mean": torch.zeros(2), "std": torch.full((2,), 0.002)}

    def forward(self, position_sequence: Tensor, particle_types: Tensor, counts: Tensor) -> Tensor:
        from torch_cluster import radius_graph

        now = position_sequence[:, -1]
        velocities = position_sequence[:, 1:] - position_sequence[:, :-1]
        batch = torch.repeat_interleave(torch.arange(len(counts)), counts)
        edge_index = radius_graph(now, self.radius, batch, loop=True, max_num_neighbors=128)
        walls = torch.tensor(self.walls, requires_grad=False).float().to(now.device)
        to_walls = torch.cat([now - walls[:, 0][None], walls[:, 1][None] - now], dim=1)
        features = [
            ((velocities - self.statistics["mean"]) / self.statistics["std"]).view(len(now), -1),
            torch.clamp(to_walls / self.radius, -1.0, 1.0),
            self.materials(particle_types),
        ]
        offset = (now[edge_index[0], :] - now[edge_index[1], :]) / self.radius
        edges = torch.cat([offset, torch.norm(offset, dim=-1, keepdim=True)], dim=-1)
        acceleration = self.net(torch.cat(features, dim=-1), edge_index, edges)
        return velocities[:, -1] + acceleration * self.statistics["std"]


def _particles(size: Size, graphs: int) -> dict[str, Tensor]:
    counts = torch.tensor([draw.about(size(400, 60)) for _ in range(graphs)])
    particles = int(counts.sum())
    path = 0.1 + 0.8 * torch.rand(particles, 1, 2) + 0.002 * torch.randn(particles, 6, 2).cumsum(1)
    types = torch.randint(9, (particles,))
    return {"position_sequence": path, "particle_types": types, "counts": counts}


class MeshGraphNet(nn.Module):
    """Reads the node's type from a column of floats, and keeps boundary nodes as they were."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.net = EncodeProcessDecode(2 + 9, size(128, 8), size(15, 2))
        self.register_buffer("total", torch.randn(1, 11))
        self.register_buffer("total_of_squares", 100 + torch.rand(1, 11))
        self.register_buffer("seen", torch.tensor(100.0))

    def forward(self, graph: Data) -> Tensor:
        kind, velocity = graph.x[:, 0:1], graph.x[:, 1:3]
        features = torch.cat([velocity, F.one_hot(kind.long().squeeze(-1), 9)], dim=-1)
        count = torch.maximum(self.seen, torch.tensor(1.0))
        mean = self.total / count
        deviation = torch.sqrt(self.total_of_squares / count - mean**2).clamp(min=1e-8)
        senders, receivers = graph.edge_index
        offset = graph.pos[senders] - graph.pos[receivers]
        edges = torch.cat([offset, offset.norm(dim=-1, keepdim=True)], dim=-1)
        moved = velocity + self.net((features - mean) / deviation, graph.edge_index, edges)
        is_boundary = torch.logical_not(torch.logical_or(kind[:, 0] == 0, kind[:, 0] == 5))
        moved[is_boundary] = velocity[is_boundary]
        return moved


def _mesh(size: Size, graphs: int) -> Data:
    edge_index, pos = grid(draw.about(size(20, 5)), draw.about(size(60, 8)))
    kind = torch.tensor([0.0, 0, 0, 0, 4, 5, 6])[torch.randint(7, (len(pos), 1))]
    x = torch.cat([kind, torch.randn(len(pos), 2)], dim=1)
    return Data(x, remove_self_loops(edge_index)[0], pos=pos + 0.1 * torch.randn_like(pos))


MODELS = {
    "egnn": Entry(EGNN, _charged_bodies),
    "gns": Entry(ParticleSimulator, _particles, needs=("torch_cluster",)),
    "meshgraphnets": Entry(MeshGraphNet, _mesh),
}
