"""The switch for the layers' fused steps, and the sorted edges that they share.

On a CPU, a training step is bound by its passes over E x d tensors. `fused_layers.py` and
`fused_norm.py` compute what the plain layers do in about half as many passes, with backward passes
written by hand. Those cannot be traced or differentiated twice, so they run only inside
`fused_steps`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor
from torch.autograd import function
from torch.nn.functional import embedding_bag

from .segments import graph_membership

Backward = TypeVar("Backward", bound=Callable[..., object])


def once_differentiable(backward: Backward) -> Backward:
    """Apply torch's decorator of this name, and keep the signature for type checkers."""
    return cast(Backward, function.once_differentiable(backward))


class Segments:
    """Rows grouped by `index [rows]` into `count` segments. It is sorted once, for many sums."""

    def __init__(self, index: Tensor, count: int) -> None:
        self.index = index.contiguous()
        self.count = count
        self.sizes = torch.bincount(self.index, minlength=count)
        if len(self.sizes) > count:
            raise IndexError(f"the index {len(self.sizes) - 1} is not below {count}")
        self.starts = self.sizes.cumsum(0) - self.sizes
        self._bags: dict[int, tuple[Tensor, Tensor]] = {}

    @cached_property
    def order(self) -> Tensor:
        """The rows of segment 0, then those of segment 1, and so on."""
        # NumPy sorts integers of up to 16 bits by radix, ten times as fast as torch.
        narrow = self.index.numpy().astype(np.min_scalar_type(self.count))
        return torch.from_numpy(narrow.argsort(kind="stable"))

    def sum(self, values: Tensor, order: Tensor | None = None) -> Tensor:
        """Return each segment's sum of `values [rows, d]`, with no gradient.

        `order` gives other rows of `values` to read, in place of `self.order`.
        """
        rows = self.order if order is None else order
        return embedding_bag(rows, values.detach().contiguous(), self.starts, mode="sum")

    def bags_after(self, shared: int) -> tuple[Tensor, Tensor]:
        """Return the indices and offsets with which `embedding_bag` fills each row.

        Its table is to hold `shared` rows that every bag takes, and then one for each segment.
        """
        if shared not in self._bags:
            bags = torch.arange(shared + 1).repeat(len(self.index), 1)
            bags[:, shared] += self.index
            self._bags[shared] = bags.flatten(), torch.arange(0, bags.numel(), shared + 1)
        return self._bags[shared]


class Layout:
    """The edges and graphs of one batch, grouped in each way that a layer may ask for."""

    def __init__(self, edge_index: Tensor, batch: Tensor, num_graphs: int) -> None:
        self.source, self.target = edge_index.long().contiguous()
        self.num_nodes = len(batch)
        self._batch, self._num_graphs = batch, num_graphs

    @cached_property
    def by_source(self) -> Segments:
        return Segments(self.source, self.num_nodes)

    @cached_property
    def by_target(self) -> Segments:
        return Segments(self.target, self.num_nodes)

    @cached_property
    def nodes_by_graph(self) -> Segments:
        return Segments(self._batch, self._num_graphs)

    @cached_property
    def edges_by_graph(self) -> Segments:
        return Segments(self._batch.index_select(0, self.target), self._num_graphs)

    @cached_property
    def in_neighbours(self) -> Tensor:
        """The edges' sources, in the order of `by_target`."""
        return self.source.index_select(0, self.by_target.order)

    @cached_property
    def out_neighbours(self) -> Tensor:
        """The edges' targets, in the order of `by_source`."""
        return self.target.index_select(0, self.by_source.order)

    @cached_property
    def without_loops(self) -> "Layout":
        """The same batch without its self-loops."""
        edge_index = torch.stack([self.source, self.target])
        is_not_loop = self.source != self.target
        if not is_not_loop.all():
            edge_index = edge_index[:, is_not_loop]
        return Layout(edge_index, self._batch, self._num_graphs)

    @cached_property
    def _end_rows(self) -> Tensor:
        return torch.stack([self.target, self.source + self.num_nodes], 1)

    def sum_of_ends(self, at_target: Tensor, at_source: Tensor) -> Tensor:
        """Return at_target[v] + at_source[u] for each edge u → v, in one pass with no gradient."""
        table = torch.cat([at_target.detach(), at_source.detach()])
        return embedding_bag(self._end_rows, table, mode="sum")


@dataclass
class _LatestBatch:
    edge_index: Tensor | None = None
    batch: Tensor | None = None
    layout: Layout | None = None


_latest: ContextVar[_LatestBatch | None] = ContextVar("latest_batch", default=None)


@contextmanager
def fused_steps() -> Iterator[None]:
    """Let GCN, GatedGCN and AGN take their fused steps on the CPU.

    Inside it, an `edge_index` or a `batch` that a layer has seen must not be changed in place.
    """
    token = _latest.set(_LatestBatch())
    try:
        yield
    finally:
        _latest.reset(token)


def fused_layout(
    x: Tensor, edge_index: Tensor, batch: Tensor | None, num_graphs: int | None
) -> Layout | None:
    """Return the batch's layout, or `None` if the layer is to take its plain steps.

    If `batch` is `None`, the rows of `x` must be the nodes.
    """
    if torch.compiler.is_compiling():
        return None
    latest = _latest.get()
    if latest is None or not x.is_cpu or edge_index.shape[1] == 0:
        return None
    if batch is None or latest.batch is not batch or latest.edge_index is not edge_index:
        membership = graph_membership(batch, num_graphs, x.shape[0], x.device)
        latest.layout = Layout(edge_index, *membership)
        latest.edge_index, latest.batch = edge_index, batch
    return latest.layout
