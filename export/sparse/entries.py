"""The maths of a sparse matrix, in dense ops that torch can trace with free counts.

A product is a gather, a multiplication and an `index_add`, which the rewrites fuse into one op.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor

Order = Literal["row", "column"]


@dataclass(frozen=True)
class Entries:
    """A matrix of `height` x `width`. Unless `sorted_by` is set, its entries may repeat."""

    row: Tensor
    column: Tensor
    values: Tensor  # [entries, ...]
    height: Any  # An int, or a SymInt where the count is free.
    width: Any
    sorted_by: Order | None = None

    @classmethod
    def of_dense(cls, dense: Tensor) -> "Entries":
        row, column = dense.nonzero().unbind(1)
        return cls(row, column, dense[row, column], dense.size(0), dense.size(1), "row")

    def transposed(self) -> "Entries":
        order = self.sorted_by and ("column" if self.sorted_by == "row" else "row")
        return Entries(self.column, self.row, self.values, self.width, self.height, order)

    def with_values(self, values: Tensor) -> "Entries":
        return replace(self, values=values)

    def coalesced(self, order: Order = "row", reduce: str = "sum") -> "Entries":
        """Return the entries sorted, with those at one position reduced to one."""
        if self.sorted_by == order:
            return self
        if order == "column":
            return self.transposed().coalesced("row", reduce).transposed()
        width = torch.sym_max(self.width, 1)
        keys, position = torch.unique(self.row * width + self.column, return_inverse=True)
        values = reduce_rows(self.values, position, keys.size(0), reduce)
        return Entries(keys // width, keys % width, values, self.height, self.width, "row")

    def plus(self, other: "Entries") -> "Entries":
        pairs = (self.row, other.row), (self.column, other.column), (self.values, other.values)
        row, column, values = (torch.cat(pair) for pair in pairs)
        return Entries(row, column, values, self.height, self.width)

    def to_dense(self) -> Tensor:
        dense = self.values.new_zeros(self.height, self.width, *self.values.shape[1:])
        return dense.index_put((self.row, self.column), self.values, accumulate=True)

    def times_dense(self, dense: Tensor, reduce: str = "sum") -> Tensor:
        return multiply(self.row, self.column, self.values, self.height, dense, reduce)

    def times_sparse(self, other: "Entries") -> "Entries":
        """Pair each entry with every entry in the row of `other` that its column names."""
        other = other.coalesced()
        starts = pointers_of(other.row, other.height)
        counts = starts.diff()[self.column]
        left = torch.repeat_interleave(counts)
        position_in_row = torch.arange(left.size(0)) - (counts.cumsum(0) - counts)[left]
        right = starts[self.column[left]] + position_in_row
        values = self.values[left] * other.values[right]
        return Entries(self.row[left], other.column[right], values, self.height, other.width)


def multiply(
    row: Tensor, column: Tensor, values: Tensor | None, height: Any, dense: Tensor, reduce: str
) -> Tensor:
    """Return the matrix times `dense`, which is a vector, a matrix or a batch of matrices."""
    if dense.dim() > 2:
        return _multiply_rows(row, column, values, height, dense.movedim(-2, 0), reduce).movedim(
            0, -2
        )
    return _multiply_rows(row, column, values, height, dense, reduce)


def _multiply_rows(
    row: Tensor, column: Tensor, values: Tensor | None, height: Any, dense: Tensor, reduce: str
) -> Tensor:
    messages = dense.index_select(0, column)
    if values is not None:
        messages = messages * _as_column(values, dense)
    return reduce_rows(messages, row, height, reduce)


def reduce_rows(rows: Tensor, index: Tensor, count: Any, reduce: str) -> Tensor:
    """Reduce the rows that share an `index`, into `count` rows. One that gets none is 0."""
    zeros = rows.new_zeros(count, *rows.shape[1:])
    if reduce in ("sum", "add"):
        return zeros.index_add(0, index, rows)
    kind = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    spread = _as_column(index, rows).expand_as(rows)
    return zeros.scatter_reduce(0, spread, rows, kind, include_self=False)


def pointers_of(index: Tensor, count: Any) -> Tensor:
    """Return where each of `count` rows starts among sorted entries, and where the last ends."""
    return reduce_rows(torch.ones_like(index), index + 1, count + 1, "sum").cumsum(0)


def index_of(pointers: Tensor, entry_count: Any) -> Tensor:
    """Return each entry's row. This undoes `pointers_of`."""
    ends = pointers[1:].long()
    rows_ending = reduce_rows(torch.ones_like(ends), ends, entry_count + 1, "sum")
    return rows_ending.cumsum(0).narrow(0, 0, entry_count)


def _as_column(vector: Tensor, like: Tensor) -> Tensor:
    for _ in range(like.dim() - 1):
        vector = vector.unsqueeze(-1)
    return vector
