"""Models of graphs with several types of node and of edge."""

from typing import Any

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from . import random_graphs as draw
from .entry import Entry, Size, mlp

WIDTHS = {"user": 12, "movie": 20, "genre": 5}
RATES, HAS = ("user", "rates", "movie"), ("movie", "has", "genre")
RATED_BY, GENRE_OF = ("movie", "rev_rates", "user"), ("genre", "rev_has", "movie")
METADATA = (list(WIDTHS), [RATES, HAS, RATED_BY, GENRE_OF])

Features = dict[str, Tensor]
Edges = dict[tuple[str, str, str], Tensor]


def _ratings(size: Size, graphs: int) -> HeteroData:
    counts = {"user": size(600, 20), "movie": size(2000, 45), "genre": size(20, 7)}
    data = HeteroData()
    for kind, count in counts.items():
        data[kind].x = torch.randn(draw.about(count), WIDTHS[kind])
    users, movies, genres = (data[kind].num_nodes for kind in counts)
    data[RATES].edge_index = draw.links(users, movies, users * size(30, 5))
    data[HAS].edge_index = draw.links(movies, genres, 2 * movies)
    data[RATED_BY].edge_index = data[RATES].edge_index.flip(0)
    data[GENRE_OF].edge_index = data[HAS].edge_index.flip(0)
    return data


def _as_dicts(size: Size, graphs: int) -> dict[str, Any]:
    data = _ratings(size, graphs)
    return {"x_dict": data.x_dict, "edge_index_dict": data.edge_index_dict}


class TwoSAGELayers(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = pyg.SAGEConv((-1, -1), width), pyg.SAGEConv((-1, -1), width)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(self.first(x, edge_index).relu(), edge_index)


class Recommender(nn.Module):
    """A homogeneous encoder turned by `to_hetero`, and a decoder for user-movie pairs."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(64, 8)
        self.encoder = pyg.to_hetero(TwoSAGELayers(width), METADATA, aggr="sum")
        self.decoder = mlp(2 * width, width, 1)

    def forward(self, x_dict: Features, edge_index_dict: Edges, edge_label_index: Tensor) -> Tensor:
        z = self.encoder(x_dict, edge_index_dict)
        users, movies = edge_label_index
        return self.decoder(torch.cat([z["user"][users], z["movie"][movies]], dim=-1)).view(-1)


def _with_pairs(size: Size, graphs: int) -> dict[str, Any]:
    arguments = _as_dicts(size, graphs)
    users, movies = (len(arguments["x_dict"][kind]) for kind in ("user", "movie"))
    return arguments | {"edge_label_index": draw.links(users, movies, draw.about(size(500, 60)))}


class MixedConvs(nn.Module):
    """`HeteroConv` with another kind of layer for each relation. It takes the `HeteroData`."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(64, 8)
        self.layers = nn.ModuleList(
            pyg.HeteroConv(
                {
                    RATES: pyg.SAGEConv((-1, -1), width),
                    RATED_BY: pyg.GATConv((-1, -1), width, add_self_loops=False),
                    HAS: pyg.GraphConv((-1, -1), width, aggr="mean"),
                    GENRE_OF: pyg.SAGEConv((-1, -1), width, aggr="max"),
                },
                aggr="sum",
            )
            for _ in range(size(2, 1))
        )
        self.head = nn.Linear(width, 4)

    def forward(self, data: HeteroData) -> Features:
        h = data.x_dict
        for layer in self.layers:
            h = {kind: F.leaky_relu(x) for kind, x in layer(h, data.edge_index_dict).items()}
        return {kind: self.head(h[kind]) for kind in ("user", "movie")}


class HAN(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(128, 8)
        self.conv = pyg.HANConv(-1, width, METADATA, heads=size(8, 2), dropout=0.6)
        self.head = nn.Linear(width, 3)

    def forward(self, x_dict: Features, edge_index_dict: Edges) -> Tensor:
        return self.head(self.conv(x_dict, edge_index_dict)["movie"])


class HGT(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(64, 8)
        self.embed = nn.ModuleDict({kind: pyg.Linear(-1, width) for kind in WIDTHS})
        self.convs = nn.ModuleList(
            pyg.HGTConv(width, width, METADATA, heads=2) for _ in range(size(2, 1))
        )
        self.head = pyg.Linear(width, 4)

    def forward(self, x_dict: Features, edge_index_dict: Edges) -> Tensor:
        h = {kind: self.embed[kind](x).relu_() for kind, x in x_dict.items()}
        for conv in self.convs:
            h = conv(h, edge_index_dict)
        return self.head(h["user"])


class RelationalModel(nn.Module):
    """In the style of RelBench: rows of tables, aged from a seed time, answered for the seeds."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, depth = size(128, 8), size(2, 1)
        self.columns = nn.ModuleDict({k: mlp(n, width, width) for k, n in WIDTHS.items()})
        self.age = nn.Sequential(pyg.PositionalEncoding(width), nn.Linear(width, width))
        self.convs = nn.ModuleList(
            pyg.HeteroConv({edge: pyg.SAGEConv((width, width), width) for edge in METADATA[1]})
            for _ in range(depth)
        )
        self.norms = nn.ModuleList(
            nn.ModuleDict({kind: pyg.LayerNorm(width, mode="node") for kind in WIDTHS})
            for _ in range(depth)
        )
        self.head = pyg.MLP([width, width, 1], norm="batch_norm")

    def forward(self, batch: HeteroData, entity_table: str) -> Tensor:
        seed_time = batch[entity_table].seed_time
        h = {kind: self.columns[kind](x) for kind, x in batch.x_dict.items()}
        for kind, time in batch.time_dict.items():
            days = (seed_time[batch.batch_dict[kind]] - time) / (60 * 60 * 24)
            h[kind] = h[kind] + self.age(days)
        for conv, norms in zip(self.convs, self.norms, strict=True):
            h = {kind: norms[kind](x).relu() for kind, x in conv(h, batch.edge_index_dict).items()}
        return self.head(h[entity_table][: seed_time.size(0)])


def _sampled_tables(size: Size, graphs: int) -> dict[str, Any]:
    data = _ratings(size, graphs)
    seeds = draw.about(size(128, 10))
    data["user"].seed_time = 1_700_000_000 + torch.randint(10**6, (seeds,))
    for kind in ("user", "movie"):
        rows = data[kind].num_nodes
        data[kind].time = 1_700_000_000 - torch.randint(10**7, (rows,))
        data[kind].batch = torch.arange(rows) % seeds
    return {"batch": data, "entity_table": "user"}


MODELS = {
    "to-hetero": Entry(Recommender, _with_pairs),
    "hetero-conv": Entry(MixedConvs, _ratings),
    "han": Entry(HAN, _as_dicts),
    "hgt": Entry(HGT, _as_dicts),
    "relbench": Entry(RelationalModel, _sampled_tables),
}
