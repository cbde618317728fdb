"""DiagGCN, from "Diagonal Graph Convolutional Networks with Adaptive Neighborhood Aggregation".

GCN weighs a node's neighbours by their degrees alone, and GAT learns a weight for every edge.
DiagGCN learns one weight for each node, which says how much that node counts as a neighbour:

    H' = encoder(P Â Q H W)

Â is the normalised adjacency matrix. Q is the diagonal matrix of the nodes' weights, and the
diagonal P makes the weights that each node receives sum to 1. The encoder is an activation whose
negative slope is learned for each node.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..base.errors import InputError
from .neighbours import neighbour_sum, with_self_loops
from .segments import graph_membership, segment_max, segment_softmax, segment_sum

Attention = Literal["edge", "path", "node", "learned"]
Rescaling = Literal["sigmoid", "softplus", "exp", "none"]
Activation = Literal["adaptive", "elu", "none"]

# A learned P does not cancel a large Q, so both exponents stop here. float32 ends at e^88.
_MAX_EXPONENT = 20.0


@dataclass(frozen=True)
class _Adjacency:
    """Â = D^-½ (A + I) D^-½, with in-degrees on both sides."""

    edge_index: Tensor  # [2, E + N]: the input's edges, then a self-loop for each node
    is_counted: Tensor  # [E + N, 1]: false for a self-loop of the input, which I replaces
    log_scale: Tensor  # [N, 1]: log D^-½


class DiagGCN(nn.Module):
    """One DiagGCN layer: H' = encoder(P S H W) for each head (Eq. 2, 8 and 9).

    With k hops, `attention` chooses S and P:

    - "edge": S = Âᵏ Q, and P = 1 / (the row sums of S) (Eq. 5, 11 and 13)
    - "path": S = Â Qₖ … Â Q₁, and P = 1 / (the row sums of S) (Eq. 14)
    - "node": S = Âᵏ Q, and P = 1 / (the sum of Q over the node's own graph) (Eq. 10)
    - "learned": S = Âᵏ Q, and P = rescaling(s₃ · SHW)

    Args:
        out_width: The width of each head, as in PyG.
        hops: k. Several values, such as (1, 2), share the heads equally.
        rescaling: The function in Q = rescaling(s₁ · HW) (Eq. 3-4). With "none", Q = I.
        activation: The adaptive encoder (Eq. 6-7), plain ELU, or none.
        concat: Whether the heads are concatenated, or else averaged.
        dropout: Applied to the entries of Â and Q in S, and never in P.
        rescaling_dropout: Another rate for Q.
    """

    def __init__(
        self,
        in_width: int,
        out_width: int,
        heads: int = 8,
        *,
        hops: int | Sequence[int] = 1,
        attention: Attention = "edge",
        rescaling: Rescaling = "sigmoid",
        activation: Activation = "adaptive",
        concat: bool = True,
        dropout: float = 0.0,
        rescaling_dropout: float | None = None,
    ) -> None:
        super().__init__()
        self.hops = (hops,) if isinstance(hops, int) else tuple(hops)
        if not self.hops or min(self.hops) < 1 or heads % len(self.hops):
            raise InputError(
                f"hops must be 1 or more and share {heads} heads equally, but is {hops}"
            )
        options = ((attention, Attention), (rescaling, Rescaling), (activation, Activation))
        for value, choices in options:
            if value not in get_args(choices):
                names = ", ".join(get_args(choices))
                raise InputError(f"expected one of {names}, but got {value!r}")
        self.heads, self.concat = heads, concat
        self.attention, self.rescaling, self.activation = attention, rescaling, activation
        self.edge_dropout = dropout
        self.rescaling_dropout = dropout if rescaling_dropout is None else rescaling_dropout

        def state_vectors(*leading: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(*leading, heads, out_width) * out_width**-0.5)

        self.linear = nn.Linear(in_width, heads * out_width, bias=False)
        bound = (6 / (in_width + out_width)) ** 0.5  # Glorot's, for each head's own W.
        nn.init.uniform_(self.linear.weight, -bound, bound)
        self.bias = nn.Parameter(torch.zeros(heads, out_width))
        # The paper's s₁, s₃ and s₂.
        self.q_state = state_vectors(max(self.hops) if attention == "path" else 1)
        self.p_state = state_vectors() if attention == "learned" else None
        self.encoder_state = state_vectors() if activation == "adaptive" else None

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> Tensor:
        """Map `x [N, in_width]` to `[N, heads * out_width]`, or to `[N, out_width]` if averaged."""
        signal = self.linear(x).unflatten(1, (self.heads, -1))
        edge_index, is_counted = with_self_loops(edge_index, x.shape[0])
        degree = segment_sum(is_counted.to(signal.dtype).unsqueeze(1), edge_index[1], x.shape[0])
        adjacency = _Adjacency(edge_index, is_counted.unsqueeze(1), -0.5 * degree.log())
        heads_per_group = self.heads // len(self.hops)
        groups = []
        for group, hops in enumerate(self.hops):
            heads = slice(group * heads_per_group, (group + 1) * heads_per_group)
            if self.attention in ("edge", "path"):
                groups.append(self._renormalised(signal[:, heads], heads, hops, adjacency))
            else:
                groups.append(
                    self._scaled(signal[:, heads], heads, hops, adjacency, batch, num_graphs)
                )
        out = self._encode(torch.cat(groups, 1) + self.bias)
        return out.flatten(1) if self.concat else out.mean(1)

    def _renormalised(
        self, signal: Tensor, heads: slice, hops: int, adjacency: _Adjacency
    ) -> Tensor:
        """Return P S HW for "edge" and "path" attention, where every hop is a weighted mean.

        Each node carries that mean and the logarithm of its total weight. No weight is formed
        outside a softmax, so none overflows and no denominator reaches 0.
        """
        source, target = adjacency.edge_index[0], adjacency.edge_index[1]
        num_nodes = signal.shape[0]
        mean = signal
        log_total = torch.zeros_like(signal[:, :, 0])
        for hop in range(hops):
            if hop == 0 or self.attention == "path":
                log_total = log_total + self._log_rescaling(signal, self.q_state[hop, heads])
                mean = self._drop_nodes(mean)
            logits = (log_total + adjacency.log_scale).index_select(0, source)
            logits = logits.masked_fill(~adjacency.is_counted, -torch.inf)
            if hop + 1 == hops:
                weights = segment_softmax(logits, target, num_nodes)
            else:  # The same softmax in steps, as the next hop needs its denominator.
                largest = segment_max(logits.detach(), target, num_nodes)
                weights = (logits - largest.index_select(0, target)).exp()
                total = segment_sum(weights, target, num_nodes)
                weights = weights / total.index_select(0, target)
                log_total = largest + total.log() + adjacency.log_scale
            mean = neighbour_sum(mean, adjacency.edge_index, self._drop_edges(weights))
        return mean

    def _scaled(
        self,
        signal: Tensor,
        heads: slice,
        hops: int,
        adjacency: _Adjacency,
        batch: Tensor | None,
        num_graphs: int | None,
    ) -> Tensor:
        """Return P Âᵏ Q HW for "node" and "learned" attention."""
        log_q = self._log_rescaling(signal, self.q_state[0, heads])
        if self.p_state is None:  # P is the same for a whole graph, so it goes into Q.
            batch, num_graphs = graph_membership(batch, num_graphs, signal.shape[0], signal.device)
            q = segment_softmax(log_q, batch, num_graphs)
        else:
            q = log_q.clamp(max=_MAX_EXPONENT).exp()
        edge_index = adjacency.edge_index
        at_source = adjacency.log_scale.index_select(0, edge_index[0])
        at_target = adjacency.log_scale.index_select(0, edge_index[1])
        weights = (at_source + at_target).exp() * adjacency.is_counted
        signal = self._drop_nodes(signal * q.unsqueeze(2))
        for _ in range(hops):
            signal = neighbour_sum(signal, edge_index, self._drop_edges(weights.squeeze(1)))
        if self.p_state is None:
            return signal
        log_p = self._log_rescaling(signal, self.p_state[heads])
        return signal * log_p.clamp(max=_MAX_EXPONENT).exp().unsqueeze(2)

    def _log_rescaling(self, signal: Tensor, state: Tensor) -> Tensor:
        """Return log rescaling(state · signal) for each node and head: `[N, heads]`."""
        importance = (signal * state).sum(2)
        if self.rescaling == "sigmoid":
            return -functional.softplus(-importance)
        if self.rescaling == "softplus":
            # Below -15, softplus equals exp to the last bit and may underflow. Its log is linear.
            clamped = importance.clamp(min=-15)
            return functional.softplus(clamped).log() + (importance - clamped)
        return importance if self.rescaling == "exp" else torch.zeros_like(importance)

    def _encode(self, signal: Tensor) -> Tensor:
        """Apply the activation. The adaptive one is ELU with a learned factor below zero."""
        if self.encoder_state is None:
            return functional.elu(signal) if self.activation == "elu" else signal
        slope = (signal * self.encoder_state).sum(2, keepdim=True).sigmoid()
        return signal.relu() + slope * functional.elu(signal.clamp(max=0))

    def _drop_edges(self, weights: Tensor) -> Tensor:
        return functional.dropout(weights, self.edge_dropout, self.training)

    def _drop_nodes(self, signal: Tensor) -> Tensor:
        if not self.training or not self.rescaling_dropout:
            return signal
        mask = functional.dropout(torch.ones_like(signal[:, :, :1]), self.rescaling_dropout)
        return signal * mask
