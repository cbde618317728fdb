"""Times a step on a very large graph, a CLUSTER epoch against PyG's, and the fused steps."""

import resource
import time
from contextlib import nullcontext
from random import Random

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

import workloads
from gnnserve.model_zoo import Architecture, Columns, GraphModel, Problem
from gnnserve.model_zoo.fused import fused_steps
from gnnserve.train.graph_tasks.datasets import open_data
from gnnserve.train.graph_tasks.model import build_model
from gnnserve.train.graph_tasks.training_data import GraphTrainingData
from gnnserve.train.processes import ALONE
from gnnserve.train.recipe import load_recipe
from gnnserve.train.torch_setup import tune_process
from timing import header, row

SHARE, WIDTH = 0.064, 146  # Five batches of 128: an epoch is 79 such.
GCN_16 = ["model.layer=gcn", "model.layers=16", "model.width=172"]
STEPS = {  # The recipe, its overrides and the batch size.
    "CLUSTER, GatedGCN, graph-wise norm": ("cluster", ["model.norm=graph"], 4),
    "CLUSTER, GatedGCN, AGN": ("cluster", [], 4),
    "CLUSTER, GCN of 16 layers, AGN": ("cluster", GCN_16, 16),
    "TSP, GatedGCN, graph-wise norm": ("tsp", ["model.norm=graph"], 2),
}


class FromPyG(nn.Module):
    """The `cluster` recipe's GCN with graph-wise norm."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(7, WIDTH), nn.Linear(WIDTH, WIDTH))
        self.convs = nn.ModuleList(pyg.SAGEConv(WIDTH, WIDTH, root_weight=False) for _ in range(4))
        self.norms = nn.ModuleList(pyg.InstanceNorm(WIDTH, affine=True) for _ in range(4))
        self.head = pyg.MLP([WIDTH, WIDTH // 2, WIDTH // 4, 6], norm=None)

    def forward(self, data: Data) -> Tensor:
        x = self.embed(data.x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + norm(conv(x, data.edge_index), data.batch).relu()
        return self.head(x)


def seconds(model: nn.Module, batches: object, loss: object) -> float:
    """Return the time that it takes to train on `batches` once."""
    optimizer, began = torch.optim.Adam(model.parameters()), time.perf_counter()
    for batch in batches:
        optimizer.zero_grad()
        loss(model, batch).backward()
        optimizer.step()
    return time.perf_counter() - began


def large_step() -> None:
    """Print the time and the memory of one training step on a very large graph."""
    inputs = workloads.merged(workloads.power_law(235_868, 2_358_104))
    problem = Problem("nodes", "class", 2, Columns(workloads.FEATURES))
    model = GraphModel(problem, Architecture("gcn", layers=3, width=74))
    with fused_steps():
        taken = seconds(model, [inputs], lambda m, batch: m.unscaled(**batch)[0].square().mean())
    header("GCN + AGN, 3 layers of 74, 235,868 nodes, 2,358,104 edges", "Seconds", "Peak GB")
    row("one training step", taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)


def cluster_epoch() -> None:
    """Print our time and PyG's for the same batches of CLUSTER."""
    recipe = load_recipe("cluster", ["model.layer=gcn", "model.norm=graph", f"data.share={SHARE}"])
    data = GraphTrainingData(recipe, None)
    model = build_model(recipe, data.spec)
    graphs = [
        Data(torch.tensor(g.x[:, 0]).long(), torch.tensor(g.edge_index), y=torch.tensor(g.y))
        for g in (record.graph for record in open_data("cluster", None, SHARE)("train"))
    ]
    with fused_steps():
        ours = seconds(model, data.batches(Random(0)), lambda m, b: data.loss(m, b, ALONE))
    loader = DataLoader(graphs, 128, shuffle=True)
    theirs = seconds(FromPyG(), loader, lambda m, b: nn.functional.cross_entropy(m(b), b.y))
    header("GCN with graph-wise norm on CLUSTER", "Ours, s", "PyG, s", "Times as fast")
    row(f"{len(graphs)} graphs in batches of 128", ours, theirs, theirs / ours)


def fused_against_plain(name: str, overrides: list[str], batch_size: int) -> tuple[float, float]:
    """Return the milliseconds that training takes for each graph: plain, and then fused."""
    graphs = max(batch_size, 48)
    sizes = [f"data.share={graphs / 10_000}", f"training.batch_size={batch_size}"]
    recipe = load_recipe(name, [*overrides, *sizes])
    data = GraphTrainingData(recipe, None)
    model = build_model(recipe, data.spec)
    batches = list(data.batches(Random(0)))
    times = []
    for context in (nullcontext, fused_steps):
        with context():
            taken = [seconds(model, batches, lambda m, b: data.loss(m, b, ALONE)) for _ in range(2)]
        times.append(1000 * min(taken) / sum(map(len, batches)))
    return times[0], times[1]


def fused_table() -> None:
    """Print what the fused steps gain on the papers' models."""
    header("Training", "Batch", "Plain, ms a graph", "Fused, ms a graph", "Times as fast")
    for title, (name, overrides, batch_size) in STEPS.items():
        plain, fused = fused_against_plain(name, overrides, batch_size)
        row(title, batch_size, plain, fused, plain / fused)


if __name__ == "__main__":
    torch.set_num_threads(1)
    tune_process()
    large_step()
    cluster_epoch()
    fused_table()
