"""GCN as in Eq. 13 of Chen et al.: the mean of the in-neighbours, not Kipf's symmetric form."""

from collections.abc import Sequence

from torch import Tensor, nn

from .fused import fused_layout
from .fused_layers import NeighbourMean
from .neighbours import neighbour_mean
from .norms import AGN, NORMS


class GCN(nn.Module):
    """A residual graph convolution layer.

        x'[v] = x[v] + ReLU(norm(W · (the mean of x[u] over the edges u → v) + b))

    `norms` is as for `AGN`, or empty for no normalisation.
    """

    def __init__(
        self, width: int, norms: str | Sequence[str] = NORMS, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.norm = AGN(width, norms) if norms else None
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> Tensor:
        """Update `x [N, width]`."""
        layout = fused_layout(x, edge_index, batch, num_graphs)
        if layout is not None and type(self).gather is GCN.gather:
            update = self.linear(NeighbourMean.apply(x, layout))
        else:
            update = self.linear(self.gather(x, edge_index))
        if self.norm is not None:
            update = self.norm(update, edge_index, batch, num_graphs)
        return x + self.dropout(update.relu())

    def gather(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Return the input of the linear map: the mean of each node's in-neighbours."""
        return neighbour_mean(x, edge_index)


class MLP(GCN):
    """`GCN` without its message passing. As a baseline, it shows what the edges add."""

    def gather(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return x
