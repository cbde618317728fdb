"""DiagGCN, from "Diagonal Graph Convolutional Networks with Adaptive Neighborhood Aggregation"."""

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

# A learned P cancels nothing, so its exponent and Q's stop here, well short of float32's e^88.
_LARGEST_EXPONENT = 20.0


@dataclass(frozen=True)
class _Adjacency:
    """Â = D^-½ (A + I) D^-½, with in-degrees on both sides."""

    edges: Tensor  # [2, E + N]
    counts: Tensor  # [E + N, 1]: false for a self-loop of the input, which I replaces
    log_scale: Tensor  # [N, 1]: log D^-½


class DiagGCN(nn.Module):
    """H' = encoder(P S H W) for each head (Eq. 2, 8 and 9), where P and Q are diagonal.

    Q is `rescaling` of s₁ · HW (Eq. 3-4), or I for "none". With k `hops`, `attention` sets:

    - "edge": S = Âᵏ Q, and P = 1 / S1 renormalises (Eq. 5, 11 and 13)
    - "path": S = Â Qₖ … Â Q₁, and P = 1 / S1 (Eq. 14)
    - "node": S = Âᵏ Q, and P = 1 / ΣQ over the node's own graph (Eq. 10)
    - "learned": S = Âᵏ Q, and P is `rescaling` of s₃ · SHW

    Several `hops`, such as (1, 2), share the heads equally. `activation` is the adaptive encoder
    (Eq. 6-7), plain ELU, or none. Each head is `out_width` wide, as in PyG; the heads are
    concatenated, or averaged if `concat` is false. `dropout` applies to Â and Q in S, never in P.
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
        for value, kind in (
            (attention, Attention),
            (rescaling, Rescaling),
            (activation, Activation),
        ):
            if value not in get_args(kind):
                raise InputError(f"expected one of {', '.join(get_args(kind))}, but got {value!r}")
        self.heads, self.concat = heads, concat
        self.attention, self.rescaling, self.activation = attention, rescaling, activation
        self.edge_dropout = dropout
        self.rescaling_dropout = dropout if rescaling_dropout is None else rescaling_dropout

        def states(*leading: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(*leading, heads, out_width) * out_width**-0.5)

        self.linear = nn.Linear(in_width, heads * out_width, bias=False)
        bound = (6 / (in_width + out_width)) ** 0.5  # Glorot's, for each head's own W.
        nn.init.uniform_(self.linear.weight, -bound, bound)
        self.bias = nn.Parameter(torch.zeros(heads, out_width))
        self.q_state = states(max(self.hops) if attention == "path" else 1)
        self.p_state = states() if attention == "learned" else None
        self.encoder_state = states() if activation == "adaptive" else None

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> Tensor:
        """`x [N, in_width]` gives `[N, heads * out_width]`, or `[N, out_width]` if averaged."""
        signal = self.linear(x).unflatten(1, (self.heads, -1))
        edges, counts = with_self_loops(edge_index, x.shape[0])
        degree = segment_sum(counts.to(signal.dtype).unsqueeze(1), edges[1], x.shape[0])
        adjacency = _Adjacency(edges, counts.unsqueeze(1), -0.5 * degree.log())
        share, parts = self.heads // len(self.hops), []
        for group, hops in enumerate(self.hops):
            heads = slice(group * share, (group + 1) * share)
            if self.attention in ("edge", "path"):
                parts.append(self._renormalised(signal[:, heads], heads, hops, adjacency))
            else:
                parts.append(
                    self._scaled(signal[:, heads], heads, hops, adjacency, batch, num_graphs)
                )
        out = self._encode(torch.cat(parts, 1) + self.bias)
        return out.flatten(1) if self.concat else out.mean(1)

    def _renormalised(self, signal: Tensor, heads: slice, hops: int, graph: _Adjacency) -> Tensor:
        """P S HW for P = 1 / S1, which is a weighted mean at every hop.

        Each node carries that mean and the logarithm of its total weight. No weight is formed
        outside a softmax, so none overflows and no denominator reaches 0.
        """
        source, target, nodes = graph.edges[0], graph.edges[1], signal.shape[0]
        mean, log_total = signal, torch.zeros_like(signal[:, :, 0])
        for hop in range(hops):
            if hop == 0 or self.attention == "path":
                log_total = log_total + self._log_rescaling(signal, self.q_state[hop, heads])
                mean = self._drop_nodes(mean)
            logits = (log_total + graph.log_scale).index_select(0, source)
            logits = logits.masked_fill(~graph.counts, -torch.inf)
            if hop + 1 == hops:
                weights = segment_softmax(logits, target, nodes)
            else:
                largest = segment_max(logits.detach(), target, nodes)
                weights = (logits - largest.index_select(0, target)).exp()
                total = segment_sum(weights, target, nodes)
                weights = weights / total.index_select(0, target)
                log_total = largest + total.log() + graph.log_scale
            mean = neighbour_sum(mean, graph.edges, self._drop_edges(weights))
        return mean

    def _scaled(
        self,
        signal: Tensor,
        heads: slice,
        hops: int,
        graph: _Adjacency,
        batch: Tensor | None,
        num_graphs: int | None,
    ) -> Tensor:
        """P Âᵏ Q HW for a P that is learned, or that normalises over the whole graph."""
        log_q = self._log_rescaling(signal, self.q_state[0, heads])
        if self.p_state is None:
            owners = graph_membership(batch, num_graphs, signal.shape[0], signal.device)
            q = segment_softmax(log_q, *owners)
        else:
            q = log_q.clamp(max=_LARGEST_EXPONENT).exp()
        ends = graph.log_scale.index_select(0, graph.edges[0])
        weights = (ends + graph.log_scale.index_select(0, graph.edges[1])).exp() * graph.counts
        signal = self._drop_nodes(signal * q.unsqueeze(2))
        for _ in range(hops):
            signal = neighbour_sum(signal, graph.edges, self._drop_edges(weights.squeeze(1)))
        if self.p_state is None:
            return signal
        log_p = self._log_rescaling(signal, self.p_state[heads])
        return signal * log_p.clamp(max=_LARGEST_EXPONENT).exp().unsqueeze(2)

    def _log_rescaling(self, signal: Tensor, state: Tensor) -> Tensor:
        """log Q: `[N, heads]`."""
        importance = (signal * state).sum(2)
        if self.rescaling == "sigmoid":
            return -functional.softplus(-importance)
        if self.rescaling == "softplus":  # Below -15 it is e^r to the last bit, and may underflow.
            floor = importance.clamp(min=-15)
            return functional.softplus(floor).log() + (importance - floor)
        return importance if self.rescaling == "exp" else torch.zeros_like(importance)

    def _encode(self, signal: Tensor) -> Tensor:
        if self.encoder_state is None:
            return functional.elu(signal) if self.activation == "elu" else signal
        slope = (signal * self.encoder_state).sum(2, keepdim=True).sigmoid()
        return signal.relu() + slope * functional.elu(signal.clamp(max=0))

    def _drop_edges(self, weights: Tensor) -> Tensor:
        return functional.dropout(weights, self.edge_dropout, self.training)

    def _drop_nodes(self, signal: Tensor) -> Tensor:
        if not self.training or not self.rescaling_dropout:
            return signal
        return signal * functional.dropout(
            torch.ones_like(signal[:, :, :1]), self.rescaling_dropout
        )
