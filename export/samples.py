"""Fresh inputs for verification: like the example in type and width, and unlike it in size."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..graphs.schema import EDGES, GRAPHS, NODES
from .axes import Dims, Tensors

# The (nodes, edges) of each graph.
_CASES = {
    "one node and no edges": [(1, 0)],
    "no edges": [(9, 0)],
    "one graph": [(13, 37)],
    "mixed graphs": [(17, 61), (1, 0), (8, 29), (11, 0), (23, 47)],
    "all-negative features": [(19, 53), (12, 31)],
    "enough work for several threads": [(211, 1500), (389, 2500), (97, 700)],
}


def fresh_samples(example: Tensors, dims: Dims) -> dict[str, Tensors]:
    """Each has shuffled edges, repeated edges, self-loops and isolated nodes, if it has room."""
    generator = torch.Generator().manual_seed(0)
    return {
        name: _sample(example, dims, graphs, "negative" in name, generator)
        for name, graphs in _CASES.items()
    }


def _sample(
    example: Tensors,
    dims: Dims,
    graphs: Sequence[tuple[int, int]],
    negative: bool,
    generator: torch.Generator,
) -> Tensors:
    counts = torch.tensor([nodes for nodes, _ in graphs])
    starts = (counts.cumsum(0) - counts).tolist()
    parts = [
        start + torch.randint(max(nodes - 2, 1), (2, edges), generator=generator)
        for start, (nodes, edges) in zip(starts, graphs, strict=True)
    ]
    edge_index = torch.cat(parts, 1)
    structure = {
        "edge_index": edge_index[:, torch.randperm(edge_index.shape[1], generator=generator)],
        "batch": torch.repeat_interleave(counts),
    }
    sizes = {NODES: int(counts.sum()), EDGES: edge_index.shape[1], GRAPHS: len(graphs)}

    def like(name: str, tensor: Tensor) -> Tensor:
        if name in structure:
            return structure[name]
        for axis, what in dims[name].items():
            rows = torch.randint(tensor.shape[axis], (sizes[what],), generator=generator)
            tensor = tensor.index_select(axis, rows)
        if tensor.is_floating_point():
            tensor = torch.randn(tensor.shape, generator=generator)
            return -tensor.abs() if negative else tensor
        return tensor

    return {name: like(name, tensor) for name, tensor in example.items()}
