"""PyG models and segment statistics as people write them: the cases of the export table.

The tests export the same cases.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric import utils

Tensors = dict[str, Tensor]


def make_batch(graphs: int, nodes: int, edges: int, width: int, seed: int = 0) -> Tensors:
    """Return a batch of graphs with `nodes` nodes and `edges` shuffled edges each."""
    generator = torch.Generator().manual_seed(seed)
    owner = torch.randperm(graphs * edges, generator=generator) % graphs
    return {
        "x": torch.randn(graphs * nodes, width, generator=generator),
        "edge_index": owner * nodes + torch.randint(nodes, (2, len(owner)), generator=generator),
        "batch": torch.arange(graphs).repeat_interleave(nodes),
        "ptr": torch.arange(graphs + 1) * nodes,
        "edge_attr": torch.randn(len(owner), width, generator=generator),
        "edge_weight": torch.rand(len(owner), generator=generator),
        "edge_type": torch.randint(3, (len(owner),), generator=generator),
    }


class Layer(nn.Module):
    """Calls `layer` with the inputs that `takes` names, in that order."""

    def __init__(self, layer: Callable[..., Any], takes: str = "x edge_index") -> None:
        super().__init__()
        self.layer, self.takes = layer, takes.split()

    def forward(self, **inputs: Tensor) -> Any:
        return self.layer(*(inputs[name] for name in self.takes))

    def pick(self, batch: Tensors) -> Tensors:
        return {name: batch[name] for name in self.takes}


def _mlp(first: int, last: int) -> nn.Module:
    return nn.Sequential(nn.Linear(first, last), nn.ReLU(), nn.Linear(last, last))


def _pna(d: int) -> nn.Module:
    scalers = ["identity", "amplification", "attenuation"]
    return pyg.PNAConv(d, d, ["mean", "min", "max", "std"], scalers, torch.arange(12))


_ATTR, _POOL = "x edge_index edge_attr", "x batch"
MODELS: dict[str, Callable[[int], Layer]] = {
    "GCNConv": lambda d: Layer(pyg.GCNConv(d, d)),
    "GCNConv, weighted": lambda d: Layer(pyg.GCNConv(d, d), "x edge_index edge_weight"),
    "SAGEConv, mean": lambda d: Layer(pyg.SAGEConv(d, d)),
    "SAGEConv, max": lambda d: Layer(pyg.SAGEConv(d, d, "max")),
    "GATConv": lambda d: Layer(pyg.GATConv(d, d // 4, heads=4)),
    "GATv2Conv": lambda d: Layer(pyg.GATv2Conv(d, d // 4, heads=4)),
    "GINConv": lambda d: Layer(pyg.GINConv(_mlp(d, d))),
    "GINEConv": lambda d: Layer(pyg.GINEConv(_mlp(d, d)), _ATTR),
    "TransformerConv": lambda d: Layer(pyg.TransformerConv(d, d // 4, heads=4)),
    "GraphConv": lambda d: Layer(pyg.GraphConv(d, d)),
    "EdgeConv": lambda d: Layer(pyg.EdgeConv(_mlp(2 * d, d))),
    "NNConv": lambda d: Layer(pyg.NNConv(d, 4, nn.Linear(d, 4 * d), aggr="mean"), _ATTR),
    "CGConv": lambda d: Layer(pyg.CGConv(d, d), _ATTR),
    "ResGatedGraphConv": lambda d: Layer(pyg.ResGatedGraphConv(d, d)),
    "GatedGraphConv": lambda d: Layer(pyg.GatedGraphConv(d, 2)),
    "ChebConv": lambda d: Layer(pyg.ChebConv(d, d, 3)),
    "SGConv": lambda d: Layer(pyg.SGConv(d, d, 2)),
    "APPNP": lambda d: Layer(pyg.APPNP(3, 0.1)),
    "GCN2Conv": lambda d: Layer(pyg.GCN2Conv(d, 0.1, 0.5, 1), "x x edge_index"),
    "PNAConv": lambda d: Layer(_pna(d)),
    "RGCNConv": lambda d: Layer(pyg.RGCNConv(d, d, 3), "x edge_index edge_type"),
    "BatchNorm": lambda d: Layer(pyg.BatchNorm(d), "x"),
    "LayerNorm": lambda d: Layer(pyg.LayerNorm(d), _POOL),
    "InstanceNorm": lambda d: Layer(pyg.InstanceNorm(d), _POOL),
    "GraphNorm": lambda d: Layer(pyg.GraphNorm(d), _POOL),
    "PairNorm": lambda d: Layer(pyg.PairNorm(), _POOL),
    "global_add_pool": lambda d: Layer(pyg.global_add_pool, _POOL),
    "global_mean_pool": lambda d: Layer(pyg.global_mean_pool, _POOL),
    "global_max_pool": lambda d: Layer(pyg.global_max_pool, _POOL),
    "AttentionalAggregation": lambda d: Layer(pyg.AttentionalAggregation(nn.Linear(d, 1)), _POOL),
    "Set2Set": lambda d: Layer(pyg.Set2Set(d, 2), _POOL),
}


def _by_target(statistic: Callable[[Tensor, Tensor, Tensor], Any]) -> Layer:
    """Return a layer that calls `statistic(rows [E, d], target [E], base [N, d])`."""
    return Layer(lambda x, index, rows: statistic(rows, index[1], x), _ATTR)


def _by_graph(statistic: Callable[[Tensor, Tensor], Any]) -> Layer:
    """Return a layer that calls `statistic(rows [N, d], offsets [G + 1])`."""
    return Layer(statistic, "x ptr")


def _wide(index: Tensor, rows: Tensor) -> Tensor:
    return index.unsqueeze(1).expand_as(rows)


def _scatter_reduce(kind: str, own: bool, rows: Tensor, index: Tensor, base: Tensor) -> Tensor:
    return base.scatter_reduce(0, _wide(index, rows), rows, kind, include_self=own)


def _torch_scatter(name: str, *arguments: Any, **options: Any) -> Any:
    return getattr(import_module("torch_scatter"), name)(*arguments, **options)


OPS: dict[str, Layer] = {
    "index_add": _by_target(lambda rows, i, base: base.index_add(0, i, rows)),
    "scatter_add": _by_target(lambda rows, i, base: base.scatter_add(0, _wide(i, rows), rows)),
    "index_put": _by_target(lambda rows, i, base: base.index_put((i,), rows, accumulate=True)),
    **{
        f"scatter_reduce, {kind}{'' if own else ', without self'}": _by_target(
            partial(_scatter_reduce, kind, own)
        )
        for kind in ("sum", "mean", "prod", "amax", "amin")
        for own in (True, False)
    },
    "index_reduce": _by_target(lambda rows, i, base: base.index_reduce(0, i, rows, "amax")),
    "segment_reduce": _by_graph(lambda x, ptr: torch.segment_reduce(x, "mean", offsets=ptr)),
    "bincount": _by_target(lambda rows, i, base: torch.bincount(i, rows[:, 0], base.size(0))),
    "PyG scatter": _by_target(lambda rows, i, base: utils.scatter(rows, i, 0, base.size(0), "max")),
    "PyG segment": _by_graph(lambda x, ptr: utils.segment(x, ptr, "max")),
    "PyG softmax": _by_target(lambda rows, i, base: utils.softmax(rows, i, None, base.size(0))),
    "PyG degree": _by_target(lambda rows, i, base: utils.degree(i, base.size(0))),
}
TORCH_SCATTER_OPS: dict[str, Layer] = {
    **{
        f"scatter_{kind}": _by_target(
            lambda rows, i, base, kind=kind: _torch_scatter(
                f"scatter_{kind}", rows, i, dim=0, dim_size=base.size(0)
            )
        )
        for kind in (
            "sum",
            "mean",
            "mul",
            "max",
            "min",
            "softmax",
            "log_softmax",
            "logsumexp",
            "std",
        )
    },
    "segment_coo": Layer(partial(_torch_scatter, "segment_coo", reduce="mean"), _POOL),
    "segment_csr": _by_graph(partial(_torch_scatter, "segment_csr", reduce="max")),
    "gather_coo": Layer(lambda x, i: _torch_scatter("gather_coo", x, i), _POOL),
    "gather_csr": _by_graph(lambda x, p: _torch_scatter("gather_csr", x[p[:-1]], p)),
}
