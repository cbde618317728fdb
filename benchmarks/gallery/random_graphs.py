"""Random graphs with the structure of real ones. All draw from torch's global generator."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.utils import coalesce, remove_self_loops, to_undirected

# How many values each column of OGB's atom and bond features can take.
ATOM_CATEGORIES = (119, 5, 12, 12, 10, 6, 6, 2, 2)
BOND_CATEGORIES = (5, 6, 2)


def about(count: int) -> int:
    """Return a number within 30% of `count`."""
    return int(count * (0.7 + 0.6 * torch.rand(()).item()))


def batch_of(draw: Callable[[], Data], graphs: int) -> Batch:
    return Batch.from_data_list([draw() for _ in range(graphs)])


def pick(data: Data, names: str) -> dict[str, Tensor]:
    """Return some of the fields of `data`, as keyword arguments."""
    return {name: data[name] for name in names.split()}


def categories(rows: int, counts: tuple[int, ...]) -> Tensor:
    return torch.stack([torch.randint(count, (rows,)) for count in counts], dim=1)


def bonds(atoms: int) -> Tensor:
    """Return a branched chain with a few rings. Columns 2k and 2k + 1 are one bond, both ways."""
    later = torch.arange(1, atoms)
    chain = torch.stack([(later - torch.randint(1, 3, later.shape)).clamp(min=0), later])
    ring_ends = torch.arange(5, max(atoms, 5), 7)
    pairs = torch.cat([chain, torch.stack([ring_ends - 5, ring_ends])], dim=1)
    return torch.stack([pairs, pairs.flip(0)], dim=2).flatten(1)


def molecule() -> Data:
    """Return a drug-like molecule with OGB's integer features."""
    atoms = about(25)
    edge_index = bonds(atoms)
    edge_attr = categories(edge_index.size(1) // 2, BOND_CATEGORIES).repeat_interleave(2, dim=0)
    return Data(categories(atoms, ATOM_CATEGORIES), edge_index, edge_attr, y=torch.zeros(1, 1))


def one_hot_molecule(atom_width: int, bond_width: int) -> Data:
    """Return a molecule whose features are sparse zeros and ones."""
    atoms = about(25)
    edge_index = bonds(atoms)
    edge_attr = (torch.rand(edge_index.size(1) // 2, bond_width) < 0.3).float()
    x = (torch.rand(atoms, atom_width) < 0.2).float()
    return Data(x, edge_index, edge_attr.repeat_interleave(2, dim=0), y=torch.zeros(1))


def conformer() -> Data:
    """Return a small organic molecule in 3D: atomic numbers, and positions about 1.4 Å apart."""
    atoms = about(18)
    sites = torch.cartesian_prod(*[torch.arange(3.0)] * 3)[torch.randperm(27)[:atoms]]
    z = torch.tensor([1, 1, 1, 6, 6, 7, 8])[torch.randint(7, (atoms,))]
    return Data(z=z, pos=1.4 * sites + 0.15 * torch.randn(atoms, 3))


def pairs_within(pos: Tensor, radius: float) -> Tensor:
    """Return every ordered pair of different points that are closer than `radius`."""
    return remove_self_loops((torch.cdist(pos, pos) < radius).nonzero().t())[0].contiguous()


def nearest(pos: Tensor, k: int) -> Tensor:
    """Return each point's `k` nearest other points: `[points, k]`."""
    return torch.cdist(pos, pos).topk(k + 1, largest=False).indices[:, 1:].contiguous()


def links(sources: int, targets: int, count: int) -> Tensor:
    """Return distinct edges between two sets of nodes. A few targets get most of them."""
    popular = (torch.rand(count) ** 2 * targets).long()
    return coalesce(torch.stack([torch.randint(sources, (count,)), popular]))


def social_network(nodes: int, degree: int) -> Tensor:
    """Return undirected edges with a long-tailed degree distribution and no self-loops."""
    return to_undirected(remove_self_loops(links(nodes, nodes, nodes * degree // 2))[0])


def protein(width: int) -> Data:
    """Return a chain of residues with contacts between near ones, as in the TU data sets."""
    residues = about(36)
    pos = torch.randn(residues, 3).cumsum(0)
    chain = torch.stack([torch.arange(residues - 1), torch.arange(1, residues)])
    edge_index = to_undirected(torch.cat([chain, pairs_within(pos, 2.0)], dim=1))
    return Data(torch.randn(residues, width), edge_index, y=torch.zeros(1, dtype=torch.long))
