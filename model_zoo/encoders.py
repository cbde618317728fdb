"""Turns a graph's raw features into a model's. It is part of the model, and of its export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor, nn

from .neighbours import neighbour_mean
from .segments import segment_sum, size_from

Scaling = Literal["standard", "row", "none"]


@dataclass(frozen=True)
class Columns:
    """The width of a feature matrix, and the values that each categorical column may hold.

    With `allow_unknown`, such a column may also hold any other integer.
    """

    width: int
    categories: Mapping[int, Sequence[int]] = field(default_factory=dict)
    allow_unknown: bool = False


class OpenEmbedding(nn.Module):
    """Sums the embeddings of the categorical columns. Each column has one for unknown values.

    Row c of `weight` is the unknown slot of the c-th categorical column, and the known categories
    follow. `row_of` holds a stretch for each column, from one below its lowest category to one
    above its highest, so that a clamp and one lookup find the row of any integer.
    """

    columns: Tensor
    low: Tensor
    high: Tensor
    offsets: Tensor
    row_of: Tensor

    def __init__(self, categories: Mapping[int, Sequence[int]], width: int) -> None:
        super().__init__()
        low = torch.tensor([min(known) - 1 for known in categories.values()])
        high = torch.tensor([max(known) + 1 for known in categories.values()])
        lengths = high - low + 1
        offsets = lengths.cumsum(0) - lengths - low
        row_of = torch.arange(len(categories)).repeat_interleave(lengths)
        rows = len(categories)
        for offset, known in zip(offsets, categories.values(), strict=True):
            row_of[offset + torch.tensor(known)] = torch.arange(rows, rows + len(known))
            rows += len(known)

        # The sum starts with a variance of 1, and an unknown value starts by adding nothing.
        weight = torch.randn(rows, width) / len(categories) ** 0.5
        weight[: len(categories)] = 0
        self.weight = nn.Parameter(weight)
        self.register_buffer("columns", torch.tensor(list(categories)), persistent=False)
        self.register_buffer("low", low.float(), persistent=False)
        self.register_buffer("high", high.float(), persistent=False)
        self.register_buffer("offsets", offsets, persistent=False)
        self.register_buffer("row_of", row_of, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """Map `[rows, all columns]` to `[rows, width]`."""
        values = x.index_select(1, self.columns).maximum(self.low).minimum(self.high)
        rows = self.row_of[values.long() + self.offsets]
        return nn.functional.embedding(rows, self.weight).sum(1)


class FeatureEncoder(nn.Module):
    """Scales the numeric columns, and puts an embedding in place of each categorical one.

    "standard" scaling uses the moments given to `fit`; "row" divides by the row's absolute sum.
    """

    mean: Tensor
    gain: Tensor
    numeric: Tensor

    def __init__(self, columns: Columns, scaling: Scaling, embedding_width: int) -> None:
        super().__init__()
        self.scaling = scaling
        self.min_category = {column: min(values) for column, values in columns.categories.items()}
        self.open_embedding = None
        self.embeddings = nn.ModuleList()
        if columns.categories and columns.allow_unknown:
            self.open_embedding = OpenEmbedding(columns.categories, embedding_width)
        else:
            for values in columns.categories.values():
                self.embeddings.append(nn.Embedding(max(values) - min(values) + 1, embedding_width))
        numeric = [column for column in range(columns.width) if column not in self.min_category]
        self.width = len(numeric) + (embedding_width if self.min_category else 0)
        self.register_buffer("numeric", torch.tensor(numeric, dtype=torch.long), persistent=False)
        self.register_buffer("mean", torch.zeros(len(numeric)))
        self.register_buffer("gain", torch.ones(len(numeric)))

    def fit(self, mean: Tensor, deviation: Tensor) -> None:
        """Set the scaling from each column's mean and deviation over the training data.

        A constant column gets a gain of 0. Its weights are never trained, so any other value in
        it would only add noise.
        """
        mean, deviation = mean[self.numeric], deviation[self.numeric]
        # The rounding of the column, and of its mean, must not be magnified.
        float32 = torch.finfo(torch.float32)
        min_deviation = (float32.eps * mean.abs()).clamp(min=float32.tiny)
        self.mean.copy_(mean)
        self.gain.copy_(torch.where(deviation > 0, 1 / deviation.maximum(min_deviation), 0.0))

    def forward(self, x: Tensor) -> Tensor:
        """Map `[rows, columns]` to `[rows, self.width]`: the numbers, then the embeddings' sum."""
        parts = []
        if len(self.numeric):
            numbers = x.index_select(1, self.numeric) if self.min_category else x
            if self.scaling == "standard":
                numbers = (numbers - self.mean) * self.gain
            elif self.scaling == "row":
                numbers = _unit_rows(numbers)
            parts.append(numbers)
        if self.min_category:
            parts.append(self._embed(x))
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)

    def _embed(self, x: Tensor) -> Tensor:
        """Return the sum of the categorical columns' embeddings."""
        if self.open_embedding is not None:
            return self.open_embedding(x)
        total = None
        for table, (column, lowest) in zip(self.embeddings, self.min_category.items(), strict=True):
            embedded = table(x[:, column].long() - lowest)
            total = embedded if total is None else total + embedded
        assert total is not None
        return total


def with_values(sparse: Tensor, values: Tensor) -> Tensor:
    """Return a sparse COO tensor with the indices of `sparse` and these values."""
    return torch.sparse_coo_tensor(
        sparse.indices(), values, sparse.shape, is_coalesced=True, check_invariants=False
    )


def _unit_rows(x: Tensor) -> Tensor:
    """Divide each row by the sum of its absolute values."""
    if not x.is_sparse:
        return x / x.abs().sum(1, keepdim=True).clamp(min=1e-12)
    row = x.indices()[0]
    sums = segment_sum(x.values().abs(), row, x.shape[0]).clamp(min=1e-12)
    return with_values(x, x.values() / sums.index_select(0, row))


@torch.no_grad()
def random_walk_encoding(edge_index: Tensor, batch: Tensor, num_graphs: int, steps: int) -> Tensor:
    """Return the probability that a random walk is back at its start after 1 to `steps` steps.

    The result is `[N, steps]`. All walks run at once, with a column for each node of the largest
    graph, so the cost is N times that graph's size. A graph's nodes must be contiguous, as they
    are in any batch.
    """
    graph_sizes = segment_sum(torch.ones_like(batch, dtype=torch.float), batch, num_graphs)
    sizes = graph_sizes.long()
    starts = sizes.cumsum(0) - sizes
    # A node's column is its position in its own graph.
    positions = torch.arange(batch.shape[0], device=batch.device) - starts.index_select(0, batch)
    own_column = positions.unsqueeze(1)
    width = size_from(sizes.max())
    torch._check(width >= 1)
    probabilities = (own_column == torch.arange(width, device=batch.device)).float()
    returns = []
    for _ in range(steps):
        probabilities = neighbour_mean(probabilities, edge_index)
        returns.append(probabilities.gather(1, own_column))
    return torch.cat(returns, 1)
