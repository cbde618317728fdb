"""Models that predict a property of a molecule from its atoms and bonds."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import Batch

from . import random_graphs as draw
from .entry import Entry, Size, mlp


class SumOfEmbeddings(nn.Module):
    def __init__(self, counts: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(count, width) for count in counts)
        for table in self.tables:
            nn.init.xavier_uniform_(table.weight)

    def forward(self, features: Tensor) -> Tensor:
        total = 0
        for column in range(features.shape[1]):
            total += self.tables[column](features[:, column])
        return total


class BondGIN(pyg.MessagePassing):
    def __init__(self, width: int) -> None:
        super().__init__(aggr="add")
        self.bonds = SumOfEmbeddings(draw.BOND_CATEGORIES, width)
        self.net = pyg.MLP([width, 2 * width, width])
        self.eps = nn.Parameter(torch.zeros(1))

    def forward(self, h: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        received = self.propagate(edge_index, h=h, bond=self.bonds(edge_attr))
        return self.net(received + h * (self.eps + 1))

    def message(self, h_j: Tensor, bond: Tensor) -> Tensor:
        return (h_j + bond).relu()


class VirtualNodeGIN(nn.Module):
    """In the style of OGB's baseline. It reads the graph count from `batch[-1].item()`."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, depth = size(300, 16), size(5, 2)
        self.atoms = SumOfEmbeddings(draw.ATOM_CATEGORIES, width)
        self.start = nn.Embedding(1, width)
        self.convs = nn.ModuleList(BondGIN(width) for _ in range(depth))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(depth))
        self.updates = nn.ModuleList(
            pyg.MLP([width, 2 * width, width], plain_last=False) for _ in range(depth - 1)
        )
        self.head = nn.Linear(width, 1)

    def forward(self, data: Batch) -> Tensor:
        batch = data.batch
        virtual = self.start(torch.zeros(batch[-1].item() + 1).to(batch.dtype).to(batch.device))
        h = self.atoms(data.x)
        for layer, (conv, norm) in enumerate(zip(self.convs, self.norms, strict=True)):
            before = h + virtual[batch]
            h = norm(conv(before, data.edge_index, data.edge_attr))
            if layer < len(self.updates):
                h = F.dropout(h.relu(), 0.5, self.training)
                virtual = self.updates[layer](virtual + pyg.global_add_pool(before, batch))
        return self.head(pyg.global_mean_pool(h, batch))


@dataclass
class MoleculeBatch:
    """A plain object that holds tensors, as Chemprop's batches do."""

    V: Tensor
    E: Tensor
    edge_index: Tensor
    rev_edge_index: Tensor
    batch: Tensor


class DirectedMPNN(nn.Module):
    """In the style of Chemprop: states live on bonds, and each leaves out its reverse bond."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, self.depth = size(300, 16), size(3, 2)
        self.first = nn.Linear(72 + 14, width, bias=False)
        self.step = nn.Linear(width, width, bias=False)
        self.last = nn.Linear(72 + width, width)
        self.norm = nn.BatchNorm1d(width)
        self.head = mlp(width, width, 1)

    def forward(self, bmg: MoleculeBatch) -> Tensor:
        source, target = bmg.edge_index
        initial = self.first(torch.cat([bmg.V[source], bmg.E], dim=1))
        state = initial.relu()
        for _ in range(1, self.depth):
            at_atoms = self.reduce(state, target, len(bmg.V), "sum")
            state = (initial + self.step(at_atoms[source] - state[bmg.rev_edge_index])).relu()
        at_atoms = self.reduce(state, target, len(bmg.V), "sum")
        atoms = self.last(torch.cat([bmg.V, at_atoms], dim=1)).relu()
        molecules = self.reduce(atoms, bmg.batch, bmg.batch.max().int() + 1, "mean")
        return self.head(self.norm(molecules))

    @staticmethod
    def reduce(rows: Tensor, index: Tensor, count: int | Tensor, how: str) -> Tensor:
        wide_index = index.unsqueeze(1).repeat(1, rows.shape[1])
        out = torch.zeros(count, rows.shape[1], dtype=rows.dtype, device=rows.device)
        return out.scatter_reduce_(0, wide_index, rows, reduce=how, include_self=False)


def _directed_bonds(size: Size, graphs: int) -> dict[str, MoleculeBatch]:
    data = draw.batch_of(lambda: draw.one_hot_molecule(72, 14), graphs)
    reverse = torch.arange(data.num_edges) ^ 1
    return {"bmg": MoleculeBatch(data.x, data.edge_attr, data.edge_index, reverse, data.batch)}


class PNARegressor(nn.Module):
    """PNA as it is set up for ZINC, with a column of atom types that it squeezes."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, towers = size(75, 8), size(5, 2)
        self.atoms, self.bonds = nn.Embedding(119, width), nn.Embedding(5, 50)
        options = {
            "aggregators": ["mean", "min", "max", "std"],
            "scalers": ["identity", "amplification", "attenuation"],
            "deg": torch.tensor([0, 40, 110, 60, 5]),
        }
        self.convs = nn.ModuleList(
            pyg.PNAConv(width, width, edge_dim=50, towers=towers, **options)
            for _ in range(size(4, 1))
        )
        self.norms = nn.ModuleList(pyg.BatchNorm(width) for _ in self.convs)
        self.head = mlp(width, 50, 25, 1)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor, batch: Tensor) -> Tensor:
        h, bond = self.atoms(x.squeeze(-1)), self.bonds(edge_attr)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = norm(conv(h, edge_index, bond)).relu()
        return self.head(pyg.global_add_pool(h, batch))


def _typed_molecules(size: Size, graphs: int) -> dict[str, Tensor]:
    data = draw.batch_of(draw.molecule, graphs)
    data.x, data.edge_attr = data.x[:, :1].clone(), data.edge_attr[:, 0].clone()
    return draw.pick(data, "x edge_index edge_attr batch")


class GINClassifier(nn.Module):
    """The standard graph classifier: PyG's `GIN`, a pool, and an `MLP` with batch norm."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size(64, 8)
        self.gnn = pyg.GIN(39, width, size(5, 2), norm="batch_norm", jk="cat")
        self.head = pyg.MLP([width, width, 2], dropout=0.5)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        return self.head(pyg.global_add_pool(self.gnn(x, edge_index), batch)).log_softmax(-1)


class EdgeNetworkMPNN(nn.Module):
    """Gilmer's MPNN: a weight matrix from each bond, a GRU, and a Set2Set readout."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, self.steps = size(64, 8), size(3, 2)
        self.embed = nn.Linear(39, width)
        self.conv = pyg.NNConv(width, width, mlp(10, 128, width * width), aggr="mean")
        self.gru = nn.GRU(width, width)
        self.readout = pyg.Set2Set(width, processing_steps=self.steps)
        self.head = mlp(2 * width, width, 1)

    def forward(self, data: Batch) -> Tensor:
        h = self.embed(data.x).relu()
        memory = h.unsqueeze(0)
        for _ in range(self.steps):
            received = self.conv(h, data.edge_index, data.edge_attr).relu()
            h, memory = self.gru(received.unsqueeze(0), memory)
            h = h.squeeze(0)
        return self.head(self.readout(h, data.batch)).view(-1)


def _one_hot(graphs: int) -> Batch:
    return draw.batch_of(lambda: draw.one_hot_molecule(39, 10), graphs)


MODELS = {
    "gin-virtual-node": Entry(
        VirtualNodeGIN, lambda size, graphs: draw.batch_of(draw.molecule, graphs)
    ),
    "chemprop": Entry(DirectedMPNN, _directed_bonds),
    "pna": Entry(PNARegressor, _typed_molecules),
    "gin-mlp-head": Entry(
        GINClassifier, lambda size, graphs: draw.pick(_one_hot(graphs), "x edge_index batch")
    ),
    "mpnn-set2set": Entry(EdgeNetworkMPNN, lambda size, graphs: _one_hot(graphs)),
    "attentive-fp": Entry(
        lambda size: pyg.AttentiveFP(39, size(200, 8), 1, 10, 2, size(2, 1), dropout=0.2),
        lambda size, graphs: draw.pick(_one_hot(graphs), "x edge_index edge_attr batch"),
    ),
}
