"""Statistics over the rows that share an index.

Each takes `values [rows, ...]`, `index [rows]` in any order, and the number of segments. A segment
with no rows gives 0.
"""

from importlib import import_module
from typing import cast

import torch
from torch import Tensor

from .operators import operator

try:
    _scatter_max = import_module("torch_scatter").scatter_max
except (ImportError, OSError):  # Absent, or built for another torch.
    _scatter_max = None


def _expand_index(index: Tensor, values: Tensor) -> Tensor:
    return index.view(-1, *[1] * (values.dim() - 1)).expand_as(values)


@operator
def segment_sum(values: Tensor, index: Tensor, count: int) -> Tensor:
    """Return the sum of each segment: `[count, ...]`."""
    zeros = values.new_zeros(count, *values.shape[1:])
    return zeros.scatter_add(0, _expand_index(index, values), values)


@operator
def segment_mean(values: Tensor, index: Tensor, count: int) -> Tensor:
    """Return the mean of each segment: `[count, ...]`."""
    sizes = segment_sum(torch.ones_like(index), index, count).clamp(min=1)
    return segment_sum(values, index, count) / sizes.view(-1, *[1] * (values.dim() - 1))


@operator
def segment_max(values: Tensor, index: Tensor, count: int) -> Tensor:
    """Return the largest value of each segment: `[count, ...]`."""
    if _scatter_max and values.requires_grad and type(values) is Tensor and values.is_cpu:
        # torch-scatter's backward pass is up to twice as fast, but it takes no tensor subclass.
        return _scatter_max(values, index, 0, dim_size=count)[0]
    empty = values.new_zeros(count, *values.shape[1:])
    return empty.scatter_reduce(0, _expand_index(index, values), values, "amax", include_self=False)


@operator
def segment_variance(values: Tensor, index: Tensor, count: int) -> Tensor:
    """Return the variance of each segment, divided by n: `[count, ...]`."""
    # E[x²] - E[x]² would cancel in float32.
    centred = values - segment_mean(values, index, count).index_select(0, index)
    return segment_mean(centred * centred, index, count)


@operator
def segment_softmax(values: Tensor, index: Tensor, count: int) -> Tensor:
    """Return each row's share of its segment, exp(x) / Σ exp(x): `[rows, ...]`."""
    weights = (values - segment_max(values.detach(), index, count).index_select(0, index)).exp()
    return weights / segment_sum(weights, index, count).index_select(0, index)


def size_from(scalar: Tensor) -> int:
    """Return a tensor's value as a size. Unlike with `int`, it stays symbolic during export."""
    return cast(int, torch.sym_int(scalar.item()))


def graph_membership(
    batch: Tensor | None, num_graphs: int | None, num_nodes: int, device: torch.device
) -> tuple[Tensor, int]:
    """Fill in PyG's optional `batch` vector and graph count. No `batch` means one graph."""
    if batch is None:
        return torch.zeros(num_nodes, dtype=torch.long, device=device), 1
    if num_graphs is None:
        num_graphs = size_from(batch.max()) + 1
    return batch, num_graphs
