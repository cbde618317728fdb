"""GAT (Veličković et al.), as in Eq. 14-15 of Chen et al."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..base.errors import InputError
from .neighbours import neighbour_sum
from .norms import AGN, NORMS
from .segments import segment_softmax


class GAT(nn.Module):
    """A residual graph attention layer.

        x'[v] = x[v] + ELU(norm(Σ weight(u → v) · W x[u])), over the edges u → v

    The weights into a node are the softmax of LeakyReLU(a · [W x[u], W x[v]]). Each head has its
    own W and a, and the heads are concatenated before the norm.
    `norms` is as for `AGN`, or empty for no normalisation.
    """

    def __init__(
        self, width: int, heads: int = 8, norms: str | Sequence[str] = NORMS, dropout: float = 0.0
    ) -> None:
        super().__init__()
        if width % heads:
            raise InputError(f"the width, {width}, must be a multiple of the {heads} heads")
        self.heads = heads
        self.linear = nn.Linear(width, width, bias=False)
        self.attention = nn.Parameter(
            torch.randn(2, heads, width // heads) * (heads / width) ** 0.5
        )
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
        source, target = edge_index[0], edge_index[1]
        # a · (W x) is (a W) · x, and a W is small and constant at inference.
        by_head = self.linear.weight.unflatten(0, (self.heads, -1))
        of_source, of_target = (self.attention.unsqueeze(3) * by_head).sum(2)
        at_source = (x @ of_source.T).index_select(0, source)
        at_target = (x @ of_target.T).index_select(0, target)
        logits = at_source + at_target
        weights = segment_softmax(nn.functional.leaky_relu(logits, 0.2), target, x.shape[0])
        messages = self.linear(x).unflatten(1, (self.heads, -1))
        update = neighbour_sum(messages, edge_index, weights).flatten(1)
        if self.norm is not None:
            update = self.norm(update, edge_index, batch, num_graphs)
        return x + self.dropout(nn.functional.elu(update))
