"""The seven models of the speed benchmark. Each is built for a number of node features."""

from collections.abc import Callable

from torch import Tensor, nn
from torch_geometric.nn import models as pyg

from gnnserve.model_zoo import Architecture, GatedGCNStack
from gnnserve.model_zoo.backbones import DiagBackbone, ResidualBackbone
from gnnserve.model_zoo.segments import graph_membership
from workloads import EDGE_FEATURES, WIDTH

HEADLINE = "GatedGCN + AGN"


class Residual(nn.Module):
    """The zoo's residual backbone, with four layers of one kind."""

    def __init__(self, features: int, layer: str, norms: tuple[str, ...] = ("graph",)) -> None:
        super().__init__()
        self.body = ResidualBackbone(Architecture(layer, 4, WIDTH, norms), features, 0)

    def forward(
        self, x: Tensor, edge_index: Tensor, batch: Tensor, num_graphs: int | None = None
    ) -> Tensor:
        return self.body(x, edge_index, None, *graph_membership(batch, num_graphs, 0, x.device))


class Diagonal(nn.Module):
    """The zoo's DiagGCN backbone, with three layers."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.body = DiagBackbone(Architecture("diag_gcn", 3, WIDTH, ()), features, 8)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.body(x, edge_index, None, None, None)[1]


class Foreign(nn.Module):
    """One of PyG's own models. `takes_csr` says whether PyG has a sparse product for it."""

    def __init__(self, model: nn.Module, takes_csr: bool) -> None:
        super().__init__()
        self.model, self.takes_csr = model, takes_csr

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.model(x, edge_index)


# Each with its number of layers.
MODELS: dict[str, tuple[int, Callable[[int], nn.Module]]] = {
    HEADLINE: (8, lambda features: GatedGCNStack(features, EDGE_FEATURES, WIDTH, 8)),
    "GCN": (4, lambda features: Residual(features, "gcn")),
    "GAT": (4, lambda features: Residual(features, "gat")),
    "DiagGCN": (3, Diagonal),
    "PyG GCN": (3, lambda features: Foreign(pyg.GCN(features, WIDTH, 3), True)),
    "PyG GATv2": (3, lambda n: Foreign(pyg.GAT(n, WIDTH, 3, v2=True, heads=4), False)),
    "PyG GIN": (3, lambda features: Foreign(pyg.GIN(features, WIDTH, 3), True)),
}
