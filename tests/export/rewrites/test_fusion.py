"""Where each fusion fires, and where it must not. Export itself verifies the numbers."""

import onnx
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.utils import scatter, softmax

from catalogue import Layer, make_batch
from gnnserve.export import export_model
from gnnserve.export.ops import OPS, fused
from gnnserve.model_zoo import GAT, GCN, DiagGCN, GatedGCN, GatedGCNStack

WIDTH = 8


class Chain(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x, edge_index, *more):
        for layer in self.layers:
            x = layer(x, edge_index, *more).relu()
        return x


def twice(make):
    return Chain(make(), make())


class WithEdgeStates(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = GatedGCN(WIDTH), GatedGCN(WIDTH)

    def forward(self, x, edge_index, edge_attr):
        x, edges = self.first(x, edge_index, edge_attr)
        return self.second(x, edge_index, edges)


def weights_and_their_sum(x, edge_index):
    source, target = edge_index
    weights = softmax(x[source, :1], target, num_nodes=x.size(0))
    return scatter(weights * x[source], target, 0, x.size(0)), weights


def steep(x, edge_index):
    source, target = edge_index
    logits = nn.functional.leaky_relu(x[:, :1][source] + x[:, 1:2][target], 3.0)
    return scatter(softmax(logits, target, num_nodes=x.size(0)) * x[source], target, 0, x.size(0))


def mean_by_out_degree(x, edge_index):
    degree = scatter(x.new_ones(edge_index.size(1), 1), edge_index[0], 0, x.size(0))
    return scatter(x[edge_index[0]], edge_index[1], 0, x.size(0)) / degree.clamp(min=1)


def trained_norm():
    norm = nn.BatchNorm1d(WIDTH)
    norm(3 * torch.randn(20, WIDTH) + 1)
    return norm


EDGES = "x edge_index edge_attr"
CASES = {
    "pyg gcn": (
        lambda: twice(lambda: pyg.GCNConv(WIDTH, WIDTH)),
        {"ScaledNeighbourSum": 2, "WithSelfLoops": 1, "SortEdges": 1},
    ),
    "weighted gcn": (
        lambda: Layer(pyg.GCNConv(WIDTH, WIDTH), "x edge_index edge_weight"),
        {"ScaledNeighbourSum": 0, "WeightedNeighbourSum": 1, "SortEdges": 0},
    ),
    "pyg gat": (lambda: twice(lambda: pyg.GATConv(WIDTH, 4, heads=2)), {"AdditiveAttentionSum": 2}),
    "pyg gatv2": (
        lambda: twice(lambda: pyg.GATv2Conv(WIDTH, 4, heads=2)),
        {"DynamicAttentionSum": 2, "SortEdges": 1},
    ),
    "gatv2 with edges": (
        lambda: Layer(pyg.GATv2Conv(WIDTH, 4, heads=2, edge_dim=WIDTH), EDGES),
        {"DynamicAttentionSum": 0, "AttentionSum": 1},
    ),
    "gat": (lambda: GAT(WIDTH, 2), {"AdditiveAttentionSum": 1, "NodeAGNEluAdd": 1}),
    "gcn": (lambda: GCN(WIDTH, "graph"), {"NeighbourMean": 1, "SegmentSum": 0}),
    "diaggcn": (
        lambda: DiagGCN(WIDTH, 4, 2),
        {"SourceAttentionSum": 1},
    ),
    "gated stack": (
        lambda: Layer(GatedGCNStack(WIDTH, WIDTH, 12, 3), EDGES),
        {"GatedLayer": 2, "GatedNodes": 1, "SortEdges": 1, "Linear": 5},
    ),
    "gated, graph-wise": (
        lambda: Layer(GatedGCNStack(WIDTH, WIDTH, 12, 2, "graph"), f"{EDGES} batch"),
        {"GatedLayer": 1, "GatedAggregate": 0},
    ),
    "gated, no norm": (
        lambda: Layer(GatedGCNStack(WIDTH, WIDTH, 12, 2, ()), EDGES),
        {"GatedLayer": 0, "GatedAggregate": 1, "GatedNodes": 1},
    ),
    "edge states go out": (
        lambda: Layer(WithEdgeStates(), EDGES),
        {"GatedLayer": 2, "SortEdges": 0},
    ),
    "weights go out": (lambda: weights_and_their_sum, {"AttentionSum": 0, "SegmentSoftmax": 1}),
    "a slope above 1": (lambda: steep, {"AdditiveAttentionSum": 0, "AttentionSum": 1}),
    "another degree": (lambda: mean_by_out_degree, {"NeighbourMean": 0, "NeighbourSum": 1}),
    "batch norm folds": (
        lambda: Layer(nn.Sequential(nn.Linear(WIDTH, WIDTH), trained_norm(), nn.ReLU()), "x"),
        {"LinearRelu": 1, "Linear": 0},
    ),
    "maps compose": (
        lambda: Layer(nn.Sequential(nn.Linear(WIDTH, 32), nn.Linear(32, WIDTH)), "x"),
        {"Linear": 1},
    ),
    "a bottleneck stays": (
        lambda: Layer(nn.Sequential(nn.Linear(WIDTH, 2), nn.Linear(2, WIDTH)), "x"),
        {"Linear": 2},
    ),
    "a sort across rows": (
        lambda: Layer(lambda x: x.sort(dim=0, descending=True, stable=True), "x"),
        {"FloatOrder": 1},
    ),
    "a sort of a middle axis": (
        lambda: Layer(lambda x: x.view(-1, 4, 2).sort(dim=1, stable=True), "x"),
        {"FloatOrder": 1},
    ),
    "a sort of indices": (
        lambda: lambda x, edge_index: x[edge_index[0].sort(descending=True, stable=True).values],
        {"IntegerOrder": 1},
    ),
    "the top few": (lambda: Layer(lambda x: x.topk(2).values, "x"), {"FloatOrder": 0}),
    "a group norm": (lambda: Layer(nn.GroupNorm(2, WIDTH), "x"), {"FusedRows": 1}),
    "large weights": (lambda: Layer(nn.Linear(WIDTH, 2**14), "x"), {"Linear": 1}),
}


def test_the_cases_name_real_ops():
    """A misspelt op would be counted 0 times, and so pass as one that must not fire."""
    assert {op for _, wanted in CASES.values() for op in wanted} <= {*OPS, fused.NAME}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_what_is_fused(name, tmp_path):
    torch.manual_seed(0)
    make, wanted = CASES[name]
    module = make()
    module = module if isinstance(module, Layer) else Layer(module)
    for bias in (p for p in module.parameters() if p.dim() == 1):
        nn.init.normal_(bias, 0.5, 0.3)  # PyG starts them at 0, where a lost one would not show.
    ops = export_model(module, module.pick(make_batch(3, 9, 20, WIDTH)), tmp_path / "m.onnx").ops
    if name == "a bottleneck stays":  # Its two maps may be steps of one fused node.
        nodes = onnx.load(tmp_path / "m.onnx").graph.node
        programs = [node.attribute[0].s for node in nodes if node.op_type == fused.NAME]
        ops = {"Linear": ops.get("Linear", 0) + sum(text.count(b"linear ") for text in programs)}
    assert {op: ops.get(op, 0) for op in wanted} == wanted
