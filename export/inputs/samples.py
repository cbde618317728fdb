"""Fresh inputs for verification: like the example in type and width, and unlike it in size."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...graphs.schema import EDGES, GRAPHS, NODES
from .axes import Dims, Tensors, ends_at, sizes_of


@dataclass(frozen=True)
class Case:
    """`graphs` holds the (nodes, edges) of each. A module may fail on an `extreme` case."""

    graphs: Sequence[tuple[int, int]]
    extreme: bool = False
    negative: bool = False
    isolated: int = 2  # Nodes of each graph.


TRACED = Case([(15, 37), (9, 26), (13, 20)])
MIXED = Case([(17, 61), (1, 0), (8, 29), (11, 0), (23, 47)], extreme=True)
CASES = {
    "one node and no edges": Case([(1, 0)], extreme=True),
    "one edge": Case([(5, 1)], extreme=True),
    "no edges": Case([(9, 0)], extreme=True),
    "one graph": Case([(14, 41)]),
    "mixed graphs": MIXED,
    "all-negative features": Case([(19, 53), (12, 31)], extreme=True, negative=True),
    "enough work for several threads": Case([(211, 1500), (389, 2500), (97, 700), (25, 90)]),
}


def sample(example: Tensors, dims: Dims, case: Case, noise: bool) -> Tensors:
    """Edges are shuffled, with repeats, self-loops and isolated nodes wherever there is room.

    Features are rows of the example, so that they are valid; `noise` then moves the floats.
    """
    generator = torch.Generator().manual_seed(0)
    counts, edges = torch.tensor(case.graphs).T
    if "edge_index" in example and not any(NODES in axes.values() for axes in dims.values()):
        # A model of one fixed set of nodes, such as one with an embedding for each.
        nodes = len(example["x"]) if "x" in example else int(example["edge_index"].max()) + 1
        counts, edges = torch.tensor([nodes]), edges.sum(0, keepdim=True)
    offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
    owner = torch.repeat_interleave(edges)[torch.randperm(int(edges.sum()), generator=generator)]

    def ends(graphs: Tensor) -> Tensor:
        linked = (counts[graphs] - case.isolated).clamp(min=1)
        return offsets[graphs] + (torch.rand(2, len(graphs), generator=generator) * linked).long()

    sizes = {NODES: int(counts.sum()), EDGES: len(owner), GRAPHS: len(counts)}
    others = sorted({what for axes in dims.values() for what in axes.values()} - sizes.keys())
    sizes |= {what: sizes[NODES] // 2 + 4 + at for at, what in enumerate(others)}
    before = sizes_of(example, dims)

    def make(name: str, tensor: Tensor) -> Tensor:
        axes = dims[name]
        if name in ("batch", "ptr") and axes:
            return offsets if name == "ptr" else torch.repeat_interleave(counts)
        if [*axes] == [1] and tensor.shape[:-1] == (2,) and not tensor.is_floating_point():
            some = torch.randint(len(counts), (sizes[axes[1]],), generator=generator)
            return ends(owner if axes[1] == EDGES else some)
        if axes and axes[min(axes)] in others and (what := ends_at(tensor, before)):
            cuts = torch.randint(sizes[what] + 1, (sizes[axes[0]] - 2,), generator=generator)
            return torch.cat([cuts, torch.tensor([0, sizes[what]])]).sort().values
        was_sorted = (
            tensor.dim() == 1 and len(tensor) > 2 and bool((tensor[1:] >= tensor[:-1]).all())
        )
        for axis, what in axes.items():
            if not tensor.shape[axis]:
                tensor = torch.cat([tensor, tensor.sum(axis, keepdim=True).to(tensor.dtype)], axis)
            rows = torch.randint(tensor.shape[axis], (sizes[what],), generator=generator)
            tensor = tensor.index_select(axis, rows)
        if tensor.is_floating_point():
            return (
                _moved(tensor, name == "edge_weight", case, generator) if noise and axes else tensor
            )
        if tensor.dtype != torch.bool and axes and NODES not in axes.values():
            tensor = tensor.fmod(
                sizes[NODES]
            )  # It may name nodes; as a category it stays valid too.
        return tensor.sort().values if was_sorted else tensor

    return {name: make(name, tensor).to(tensor.dtype) for name, tensor in example.items()}


def _moved(tensor: Tensor, positive: bool, case: Case, generator: torch.Generator) -> Tensor:
    scale = float(tensor.abs().mean().nan_to_num()) or 1.0
    tensor = tensor + scale * torch.randn(tensor.shape, generator=generator)
    return tensor.abs() if positive else -tensor.abs() if case.negative else tensor
