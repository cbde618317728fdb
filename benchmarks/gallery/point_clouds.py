"""Models that build their own graph from points, again at each layer."""

import itertools

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import Data

from . import random_graphs as draw
from .entry import Entry, Size, mlp


class DGCNN(nn.Module):
    """Edge convolutions on the nearest neighbours in each layer's own features."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, self.k = size(64, 8), size(20, 5)
        self.first = pyg.EdgeConv(pyg.MLP([6, width, width, width]), "max")
        self.second = pyg.EdgeConv(pyg.MLP([2 * width, 2 * width]), "max")
        self.mix = nn.Linear(3 * width, 16 * width)
        self.head = pyg.MLP([16 * width, 8 * width, 4 * width, 10], dropout=0.5, norm=None)

    def forward(self, data: Data) -> Tensor:
        from torch_cluster import knn, knn_graph

        pos, batch = data.pos, data.batch
        near = self.first(pos, knn_graph(pos, self.k, batch, loop=True))
        far = self.second(near, knn(near, near, self.k, batch, batch).flip([0]))
        pooled = pyg.global_max_pool(self.mix(torch.cat([near, far], dim=1)), batch)
        return F.log_softmax(self.head(pooled), dim=1)


def _surfaces(size: Size, graphs: int) -> Data:
    def one() -> Data:
        sphere = F.normalize(torch.randn(draw.about(size(1024, 40)), 3))
        return Data(pos=sphere * (0.5 + torch.rand(3)), y=torch.zeros(1, dtype=torch.long))

    return draw.batch_of(one, graphs)


class DenseEdgeConv(nn.Module):
    def __init__(self, width_in: int, width: int, k: int) -> None:
        super().__init__()
        self.k = k
        layers: list[nn.Module] = []
        for before in (2 * width_in, width, width):
            layers += [nn.Conv2d(before, width, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
        self.net = nn.Sequential(*layers)
        self.shortcut = nn.Sequential(nn.Conv1d(width_in, width, 1), nn.BatchNorm1d(width))

    def forward(self, points: Tensor, features: Tensor) -> Tensor:
        jets, width, slots = features.size()
        squares = (points**2).sum(dim=1, keepdim=True)
        closeness = 2 * points.transpose(2, 1) @ points - squares - squares.transpose(2, 1)
        nearest = closeness.topk(self.k + 1, dim=-1)[1][:, :, 1:]
        nearest = nearest + slots * torch.arange(0, jets, device=points.device).view(-1, 1, 1)
        rows = features.transpose(2, 1).reshape(-1, width)[nearest.view(-1), :]
        others = rows.view(jets, slots, self.k, width).permute(0, 3, 1, 2).contiguous()
        own = features.view(jets, width, slots, 1).repeat(1, 1, 1, self.k)
        pooled = self.net(torch.cat([own, others - own], dim=1)).mean(dim=-1)
        return (self.shortcut(features) + pooled).relu()


class ParticleNet(nn.Module):
    """A jet tagger on padded tensors `[jets, channels, slots]`, with a mask for the padding."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(64, 4)
        widths = [7, width, 2 * width, 4 * width][: size(4, 3)]
        self.norm = nn.BatchNorm1d(7)
        self.blocks = nn.ModuleList(
            DenseEdgeConv(before, after, size(16, 4))
            for before, after in itertools.pairwise(widths)
        )
        self.head = mlp(widths[-1], 4 * width, 2)

    def forward(self, points: Tensor, features: Tensor, mask: Tensor) -> Tensor:
        points *= mask
        far_away = (mask == 0) * 1e9
        h = self.norm(features * mask) * mask
        for number, block in enumerate(self.blocks):
            h = block((h if number else points) + far_away, h) * mask
        particles = mask.float().sum(dim=-1)
        return self.head(h.sum(dim=-1) / torch.max(particles, torch.ones_like(particles)))


def _jets(size: Size, graphs: int) -> dict[str, Tensor]:
    slots = size(100, 20)
    filled = torch.randint(slots // 2, slots, (graphs, 1, 1))
    return {
        "points": torch.randn(graphs, 2, slots),
        "features": torch.randn(graphs, 7, slots),
        "mask": (torch.arange(slots) < filled).float(),
    }


MODELS = {
    "dgcnn": Entry(DGCNN, _surfaces, needs=("torch_cluster",)),
    "particlenet": Entry(ParticleNet, _jets),
}
