"""Makes inputs that are like the example in type and width, and unlike it in size and structure."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from ...graphs import TensorSpec
from ...graphs.schema import GRAPHS, PAIRS, Role
from .evidence import is_sorted
from .signature import Signature, Tensors


@dataclass(frozen=True)
class Case:
    """The sizes of a batch of random graphs.

    Attributes:
        graphs: The number of nodes and of edges in each graph. Each further type of node or edge
            gets a slightly different number, so that no two axes are equally long by chance.
        isolated: How many nodes of each graph get no edges.
        descending: Whether later types are smaller than earlier ones, and not larger.
        empty_type: Whether the last type of node has no nodes.
    """

    graphs: Sequence[tuple[int, int]]
    isolated: int = 2
    descending: bool = False
    empty_type: bool = False

    @property
    def rows(self) -> int:
        return sum(nodes + edges for nodes, edges in self.graphs)

    def scaled(self, factor: float) -> "Case":
        """Return this case with `factor` times the nodes and edges. Counts of 0 and 1 stay."""

        def scale(count: int) -> int:
            return count if count < 2 else max(2, round(count * factor))

        graphs = [(scale(nodes), scale(edges)) for nodes, edges in self.graphs]
        return Case(graphs, self.isolated, self.descending, self.empty_type)


def edge_axes(signature: Signature) -> list[str]:
    """Return the axes whose items link those of other axes: edges, pairs, triplets and so on."""
    linking = {
        axis
        for spec in signature.specs.values()
        if spec.role is Role.INDEX
        for axis in spec.shape
        if set(spec.indexes) - {axis, GRAPHS}
    }
    return [axis for axis in signature.axes if axis in linking and axis != GRAPHS]


def node_axes(signature: Signature) -> list[str]:
    edges = edge_axes(signature)
    return [axis for axis in signature.axes if axis not in edges and axis != GRAPHS]


def random_inputs(
    signature: Signature, example: Tensors, sparse_matrices: Collection[str], case: Case
) -> Tensors:
    """Return a batch of random graphs whose features are rows of `example`.

    Edges come in random order, with repeats and self-loops. An index that is sorted in the example
    stays sorted, since the module may rely on that.
    """
    maker = _Maker(signature, example, sparse_matrices, case)
    return {name: maker.make(name).to(example[name].dtype) for name in signature.specs}


class _Maker:
    def __init__(
        self, signature: Signature, example: Tensors, sparse_matrices: Collection[str], case: Case
    ) -> None:
        self._specs = signature.specs
        self._example = example
        self._sparse = {f"{matrix}.indices" for matrix in sparse_matrices}
        self._isolated = case.isolated
        self._generator = torch.Generator().manual_seed(0)
        self._counts = _counts_by_graph(signature, case)
        for _ in self._specs:  # Triplets depend on edges, which depend on nodes.
            self._limit_counts()
        self._graph_of = {axis: self._graph_of_each_row(axis) for axis in self._counts}

    def make(self, name: str) -> Tensor:
        spec = self._specs[name]
        if spec.role is Role.VALUES:
            return self._values(name)
        if spec.role is Role.INDEX:
            return self._sparse_indices(spec) if name in self._sparse else self._index(name)
        if spec.role is Role.BATCH:
            return self._graph_of[str(spec.shape[0])]
        counts = self._counts[str(spec.indexes[0])]
        if spec.role is Role.SIZE:
            return counts.sum()
        if spec.role is Role.COUNTS:
            return counts
        if spec.role is Role.OFFSETS:
            counts = self._segment_sizes(spec)
        return torch.cat([counts.new_zeros(1), counts.cumsum(0)])

    def _limit_counts(self) -> None:
        """Leave a graph no more edges than its nodes allow."""
        for name, spec in self._specs.items():
            counted = [axis for axis in spec.counted_axes.values() if axis != GRAPHS]
            if spec.role is Role.INDEX and counted:
                room = reduce(torch.mul, map(self._target_counts, spec.indexes))
                counts = self._counts[counted[0]]
                limited = counts.minimum(room) if name in self._sparse else counts * (room > 0)
                self._counts[counted[0]] = limited

    def _target_counts(self, target: str | int) -> Tensor:
        graphs = self._counts[GRAPHS]
        return self._counts[target] if isinstance(target, str) else graphs * target

    def _graph_of_each_row(self, axis: str) -> Tensor:
        graph_of = torch.repeat_interleave(self._counts[axis])
        on_axis = [name for name, spec in self._specs.items() if axis in spec.shape]
        indices = [name for name in on_axis if self._specs[name].role is Role.INDEX]
        must_stay_in_order = (
            any(axis in spec.indexes for spec in self._specs.values())
            or any(self._specs[name].role is Role.BATCH for name in on_axis)
            or any(name in self._sparse or self._sorted_rows(name) for name in indices)
        )
        if must_stay_in_order or not indices:
            return graph_of
        return graph_of[torch.randperm(len(graph_of), generator=self._generator)]

    def _sorted_rows(self, name: str) -> list[int]:
        """Return the rows of an index that are sorted in the example. A vector is one row."""
        tensor, spec = self._example[name], self._specs[name]
        if tensor.dim() != 1 and len(spec.indexes) == 1:
            return []
        rows = torch.atleast_2d(tensor)
        return [at for at, row in enumerate(rows) if len(row) > 2 and is_sorted(row)]

    def _shape(self, spec: TensorSpec) -> list[int]:
        return [len(self._graph_of[axis]) if isinstance(axis, str) else axis for axis in spec.shape]

    def _index(self, name: str) -> Tensor:
        spec = self._specs[name]
        shape = self._shape(spec)
        graph_of = torch.zeros(shape, dtype=torch.int64)
        for dimension, axis in list(spec.counted_axes.items())[:1]:
            graph_of.movedim(dimension, -1).copy_(self._graph_of[axis])
        if len(spec.indexes) == 1:
            index = self._positions(spec.indexes[0], graph_of)
        else:
            index = torch.stack(list(map(self._positions, spec.indexes, graph_of)))
        for row in self._sorted_rows(name)[:1]:
            index = index[..., torch.atleast_2d(index)[row].argsort(stable=True)]
        return index

    def _positions(self, target: str | int, graph_of: Tensor) -> Tensor:
        """Return a random position on `target` within each of the graphs `graph_of`."""
        counts = self._target_counts(target)
        linked = (counts - self._isolated).clamp(min=1)[graph_of]
        local = (torch.rand(graph_of.shape, generator=self._generator) * linked).long()
        return local + (counts.cumsum(0) - counts)[graph_of] if isinstance(target, str) else local

    def _sparse_indices(self, spec: TensorSpec) -> Tensor:
        """Return distinct entries, sorted by row and then column."""
        chooser, entries = random.Random(0), set()
        heights, widths = (self._target_counts(target).tolist() for target in spec.indexes)
        top = left = 0
        for count, height, width in zip(
            self._counts[str(spec.shape[1])].tolist(), heights, widths, strict=True
        ):
            cells = chooser.sample(range(height * width), count)
            entries |= {(top + cell // width, left + cell % width) for cell in cells}
            top += height * isinstance(spec.indexes[0], str)
            left += width * isinstance(spec.indexes[1], str)
        return torch.tensor(sorted(entries), dtype=torch.int64).reshape(-1, 2).T.contiguous()

    def _segment_sizes(self, spec: TensorSpec) -> Tensor:
        """Return how many rows of the target fall into each segment, within their own graph."""
        segments = spec.counted_axes[0]
        segment_of = self._positions(segments, self._graph_of[str(spec.indexes[0])])
        return segment_of.bincount(minlength=len(self._graph_of[segments]))

    def _values(self, name: str) -> Tensor:
        spec, tensor = self._specs[name], self._example[name]
        if not spec.shape and spec.limits:  # An integer such as the number of seed nodes.
            rows = min(
                len(rows)
                for axis, rows in self._graph_of.items()
                if axis != GRAPHS or len(self._graph_of) == 1
            )
            return torch.tensor(min(2 * int(tensor), (rows + 1) // 2)) if tensor else tensor
        was_sorted = tensor.dim() == 1 and len(tensor) > 2 and is_sorted(tensor)
        for dimension, axis in spec.counted_axes.items():
            if not tensor.shape[dimension]:  # There is no row to copy, so a row of zeros stands in.
                tensor = tensor.sum(dimension, keepdim=True).to(tensor.dtype)
            count = len(self._graph_of[axis])
            rows = torch.randint(tensor.shape[dimension], (count,), generator=self._generator)
            tensor = tensor.index_select(dimension, rows)
        return tensor.sort().values if was_sorted and not tensor.is_floating_point() else tensor


def _counts_by_graph(signature: Signature, case: Case) -> dict[str, Tensor]:
    """Return how many rows each graph has on each axis."""
    nodes, edges = torch.tensor(case.graphs).T
    counts = {GRAPHS: torch.ones_like(nodes)}
    node_types = node_axes(signature)
    for base, axes in ((nodes, node_types), (edges, edge_axes(signature))):
        for number, axis in enumerate(axes[::-1] if case.descending else axes):
            own = nodes // 2 + 2 if axis.endswith(PAIRS) else base + 2 * number * (base > 1)
            taken = {int(other.sum()) for other in counts.values()}
            while own[0] > 1 and int(own.sum()) in taken:
                own[0] += 1
            counts[axis] = own
    if case.empty_type:
        counts[node_types[-1]] = torch.zeros_like(nodes)
    return counts
