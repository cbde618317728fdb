"""Answers questions about the inputs from their names, their values and their uses."""

from collections.abc import Iterable

import torch
from torch import Tensor

from .conventions import conventions_of
from .examples import Examples
from .observing import IndexUse

Lengths = tuple[int, ...]  # One length in each example.


def is_integer(tensor: Tensor) -> bool:
    return not tensor.is_floating_point() and tensor.dtype != torch.bool


def is_sorted(vector: Tensor) -> bool:
    return bool((vector[1:] >= vector[:-1]).all())


class Evidence:
    """What is known of the inputs before anything is guessed.

    Attributes:
        tensors: The value of each tensor in each example.
        integers: The same for each integer argument.
        batch_vectors: The inputs that give the graph of each row, as PyG's `batch` does.
    """

    def __init__(self, examples: Examples) -> None:
        first, calls = examples.first, examples.calls
        self.leaves = first.leaves
        self.sparse_matrices = first.sparse_matrices
        self.conventions = conventions_of(first.leaves.values())
        self.tensors = {name: [call.tensors[name] for call in calls] for name in first.tensors}
        self.integers = {
            name: tuple(call.integers[name] for call in calls) for name in first.integers
        }
        self._index_uses = examples.observations.index_uses
        self.batch_vectors = [name for name in self.tensors if self._is_batch_vector(name)]

    def lengths(self, name: str, dimension: int) -> Lengths:
        return tuple(tensor.shape[dimension] for tensor in self.tensors[name])

    def index_uses(self, name: str) -> list[IndexUse]:
        return self._index_uses.get(name, [])

    def indexed_lengths(self, name: str | None = None) -> set[int]:
        """Return the lengths that one input, or any, points into, apart from those of weights."""
        names = self.tensors if name is None else [name]
        uses = [use for each in names for use in self.index_uses(each)]
        return {use.length for use in uses if not use.into_weights and not use.is_category}

    def is_integer_vector(self, name: str) -> bool:
        tensor = self.tensors[name][0]
        return is_integer(tensor) and tensor.dim() == 1

    def is_index_by_row(self, name: str) -> bool:
        """Return whether an input is like `edge_index`: a few rows, and a column for each item."""
        tensor = self.tensors[name][0]
        if not is_integer(tensor) or tensor.dim() != 2 or len(set(self.lengths(name, 0))) > 1:
            return False
        if self.conventions[name].targets or name.removesuffix(".indices") in self.sparse_matrices:
            return len(tensor) == 2
        if self.indexed_lengths(name):
            return len(tensor) == 2 or len(tensor) < min(5, tensor.shape[1])
        return len(tensor) == 2 and len(tensor) not in self._other_lengths(name)

    def offsets_end(self, name: str) -> Lengths | None:
        """Return where an input ends, if it rises from 0 as CSR offsets do."""
        vectors = self.tensors[name]
        if self.is_integer_vector(name) and all(
            len(vector) > 1 and vector[0] == 0 and is_sorted(vector) for vector in vectors
        ):
            return tuple(int(vector[-1]) for vector in vectors)
        return None

    def total(self, name: str) -> Lengths | None:
        """Return the sum of an input, if it could hold how many rows each graph has."""
        vectors = self.tensors[name]
        if self.is_integer_vector(name) and not self.index_uses(name):
            return (
                tuple(int(v.sum()) for v in vectors)
                if all(v.ge(0).all() for v in vectors)
                else None
            )
        return None

    def graph_counts(self) -> Lengths | None:
        """Return the number of graphs in each example, if an input shows it."""
        for name in self.tensors:
            if self.conventions[name].attribute == "ptr" and self.offsets_end(name):
                return tuple(length - 1 for length in self.lengths(name, 0))
        if self.batch_vectors:
            by_example = zip(*(self.tensors[name] for name in self.batch_vectors), strict=True)
            return tuple(_count_numbered(vectors) for vectors in by_example)
        for name in filter(self.total, self.tensors):
            others = [
                self.lengths(n, 0) for n, ts in self.tensors.items() if n != name and ts[0].dim()
            ]
            if self.total(name) in others and self.total(name) != self.lengths(name, 0):
                return self.lengths(name, 0)
        return None

    def _other_lengths(self, name: str) -> set[int]:
        return {len(ts[0]) for other, ts in self.tensors.items() if other != name and ts[0].dim()}

    def _is_batch_vector(self, name: str) -> bool:
        if not self.is_integer_vector(name):
            return False
        if name == "batch":
            return True
        if not all(is_sorted(vector) and vector.ge(0).all() for vector in self.tensors[name]):
            return False
        if self.conventions[name].words & {"batch", "graph"}:
            return "ptr" not in self.conventions[name].words and not self._looks_like_counts(name)
        # With no telling name, it must number the rows of a pooled result, and those of no input.
        vector = self.tensors[name][0]
        count = _count_numbered([vector])
        has_partner = any(
            other != name and self.indexed_lengths(other) and len(vector) in tensors[0].shape
            for other, tensors in self.tensors.items()
        )
        pools = count in self.indexed_lengths(name) and len(vector.unique()) == count
        return pools and not has_partner and count not in self._other_lengths(name)

    def _looks_like_counts(self, name: str) -> bool:
        """Tell DGL's `batch_num_nodes`, or a `graph_label`, from a batch vector."""
        return len(self.tensors[name][0]) not in self._other_lengths(name) or bool(
            self.conventions[name].words & {"num", "size", "sizes", "label", "labels", "y"}
        )


def _count_numbered(vectors: Iterable[Tensor]) -> int:
    return max((int(vector.max()) + 1 for vector in vectors if len(vector)), default=1)
