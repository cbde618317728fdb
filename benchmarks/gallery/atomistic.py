"""Models of atoms in space: energies, forces, and properties of crystals."""

import math

import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn.models import ViSNet
from torch_geometric.utils import scatter

from . import random_graphs as draw
from .entry import Entry, Size, mlp

CUTOFF = 5.0


def _conformers(size: Size, graphs: int) -> dict[str, Tensor]:
    return draw.pick(draw.batch_of(draw.conformer, graphs), "z pos batch")


class ForceField(nn.Module):
    """SchNet on a given neighbour list. Forces are minus the gradient of the energy."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, depth = size(128, 8), size(6, 2)
        self.embedding = nn.Embedding(100, width)
        self.register_buffer("centres", torch.linspace(0, CUTOFF, 50))
        self.filters = nn.ModuleList(
            mlp(50, width, width, activation=nn.Softplus) for _ in range(depth)
        )
        self.before = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth))
        self.after = nn.ModuleList(
            mlp(width, width, width, activation=nn.Softplus) for _ in range(depth)
        )
        self.head = mlp(width, width // 2, 1, activation=nn.SiLU)

    def forward(
        self, z: Tensor, pos: Tensor, edge_index: Tensor, batch: Tensor
    ) -> dict[str, Tensor]:
        pos.requires_grad_(True)
        j, i = edge_index
        distance = (pos[i] - pos[j]).norm(dim=-1, keepdim=True)
        basis = torch.exp(-10 * (distance - self.centres) ** 2)
        envelope = 0.5 * (torch.cos(distance * math.pi / CUTOFF) + 1)
        h = self.embedding(z)
        for make_filter, before, after in zip(self.filters, self.before, self.after, strict=True):
            messages = before(h)[j] * make_filter(basis) * envelope
            h = h + after(torch.zeros_like(h).index_add_(0, i, messages))
        energy = scatter(self.head(h).squeeze(-1), batch, reduce="sum")
        (slope,) = torch.autograd.grad(energy, pos, torch.ones_like(energy), create_graph=True)
        return {"energy": energy, "forces": -slope}


def _neighbour_lists(size: Size, graphs: int) -> dict[str, Tensor]:
    def one() -> Data:
        data = draw.conformer()
        data.edge_index = draw.pairs_within(data.pos, 3.0)
        return data

    return draw.pick(draw.batch_of(one, graphs), "z pos edge_index batch")


class RadiusSearch(nn.Module):
    """Finds neighbours with torch-cluster, in place of PyG's own search, which needs pyg-lib."""

    def __init__(self, with_vectors: bool) -> None:
        super().__init__()
        self.with_vectors = with_vectors

    def forward(self, pos: Tensor, batch: Tensor) -> tuple[Tensor, ...]:
        from torch_cluster import radius_graph

        edge_index = radius_graph(pos, CUTOFF, batch, loop=self.with_vectors)
        vectors = pos[edge_index[0]] - pos[edge_index[1]]
        if not self.with_vectors:
            return edge_index, vectors.norm(dim=-1)
        apart = edge_index[0] != edge_index[1]  # The norm of a self-loop has no gradient.
        lengths = vectors.new_zeros(len(vectors))
        lengths[apart] = vectors[apart].norm(dim=-1)
        return edge_index, lengths, vectors


def _schnet(size: Size) -> nn.Module:
    width = size(128, 8)
    search = RadiusSearch(with_vectors=False)
    return pyg.SchNet(width, width, size(6, 2), cutoff=CUTOFF, interaction_graph=search)


def _visnet(size: Size) -> nn.Module:
    model = ViSNet(
        num_heads=size(8, 2), num_layers=size(6, 2), hidden_channels=size(128, 8), derivative=True
    )
    model.representation_model.distance = RadiusSearch(with_vectors=True)
    return model


class TripletNet(nn.Module):
    """In the style of DimeNet: messages pass from edge kj to edge ji, weighted by their angle."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, depth = size(128, 8), size(4, 2)
        self.embedding = nn.Embedding(95, width)
        self.frequencies = nn.Parameter(math.pi * torch.arange(1.0, 7))
        self.first = nn.Linear(2 * width + 6, width)
        self.angular = nn.ModuleList(nn.Linear(42, width, bias=False) for _ in range(depth))
        self.updates = nn.ModuleList(
            mlp(width, width, width, activation=nn.SiLU) for _ in range(depth)
        )
        self.head = mlp(width, width, 1, activation=nn.SiLU)

    def forward(self, data: Data) -> Tensor:
        j, i = data.edge_index
        kj, ji = data.idx_kj, data.idx_ji
        vectors = data.pos[i] - data.pos[j]
        distance = vectors.pow(2).sum(-1, keepdim=True).sqrt() / CUTOFF
        radial = (self.frequencies * distance).sin() / distance
        sine = torch.cross(vectors[kj], vectors[ji], dim=-1).norm(dim=-1)
        angle = torch.atan2(sine, (vectors[kj] * vectors[ji]).sum(-1))
        harmonics = torch.stack([torch.cos(order * angle) for order in range(7)], dim=1)
        basis = (radial[kj].view(-1, 1, 6) * harmonics.view(-1, 7, 1)).view(-1, 42)
        h = self.embedding(data.z)
        message = F.silu(self.first(torch.cat([h[i], h[j], radial], dim=-1)))
        for angular, update in zip(self.angular, self.updates, strict=True):
            incoming = scatter(message[kj] * angular(basis), ji, dim_size=message.size(0))
            message = message + update(incoming) / 10
        atoms = self.head(scatter(message, i, dim_size=data.num_nodes))
        return scatter(atoms, data.batch)


class TripletData(Data):
    def __inc__(self, key: str, value: Tensor, *args: object, **kwargs: object) -> int:
        if key in ("idx_kj", "idx_ji"):
            return self.num_edges
        return super().__inc__(key, value, *args, **kwargs)


def _with_triplets(size: Size, graphs: int) -> Data:
    def one() -> Data:
        atoms = draw.conformer()
        j, i = edge_index = draw.pairs_within(atoms.pos, 2.2)
        kj, ji = ((i[:, None] == j) & (j[:, None] != i)).nonzero().t().contiguous()
        return TripletData(z=atoms.z, pos=atoms.pos, edge_index=edge_index, idx_kj=kj, idx_ji=ji)

    return draw.batch_of(one, graphs)


class CrystalNet(nn.Module):
    """In the style of CGCNN: each atom has 12 neighbours, given as a table of indices."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, depth = size(64, 8), size(3, 2)
        self.embed = nn.Linear(92, width)
        self.mixes = nn.ModuleList(nn.Linear(2 * width + 41, 2 * width) for _ in range(depth))
        self.bond_norms = nn.ModuleList(nn.BatchNorm1d(2 * width) for _ in range(depth))
        self.atom_norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(depth))
        self.head = mlp(width, 128, 1, activation=nn.Softplus)

    def forward(
        self, atom_fea: Tensor, nbr_fea: Tensor, nbr_fea_idx: Tensor, crystal_atom_idx: list[Tensor]
    ) -> Tensor:
        h = self.embed(atom_fea)
        atoms, slots = nbr_fea_idx.shape
        layers = zip(self.mixes, self.bond_norms, self.atom_norms, strict=True)
        for mix, bond_norm, atom_norm in layers:
            own = h.unsqueeze(1).expand(atoms, slots, h.size(1))
            mixed = mix(torch.cat([own, h[nbr_fea_idx, :], nbr_fea], dim=2))
            mixed = bond_norm(mixed.view(-1, mixed.size(2))).view(atoms, slots, -1)
            gate, core = mixed.chunk(2, dim=2)
            h = F.softplus(h + atom_norm((gate.sigmoid() * F.softplus(core)).sum(1)))
        assert sum(len(members) for members in crystal_atom_idx) == h.data.shape[0]
        return self.head(torch.stack([h[members].mean(0) for members in crystal_atom_idx]))


def _crystal(size: Size, graphs: int) -> dict[str, object]:
    atoms = draw.about(30)
    pos = 8 * torch.rand(atoms, 3)
    neighbours = draw.nearest(pos, 12)
    distance = (pos[:, None] - pos[neighbours]).norm(dim=-1, keepdim=True)
    return {
        "atom_fea": (torch.rand(atoms, 92) < 0.1).float(),
        "nbr_fea": torch.exp(-((distance - torch.linspace(0, 8, 41)) ** 2) / 0.04),
        "nbr_fea_idx": neighbours,
        "crystal_atom_idx": [torch.arange(atoms)],
    }


MODELS = {
    "schnet-forces": Entry(ForceField, _neighbour_lists),
    "schnet": Entry(_schnet, _conformers, needs=("torch_cluster",)),
    "visnet-forces": Entry(_visnet, _conformers, needs=("torch_cluster",)),
    "dimenet-triplets": Entry(TripletNet, _with_triplets),
    "cgcnn": Entry(CrystalNet, _crystal),
}
