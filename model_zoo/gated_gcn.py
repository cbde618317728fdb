"""GatedGCN (Bresson and Laurent), as in Eq. 16-17 of Chen et al."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .fused import fused_layout
from .fused_layers import GatedMean
from .norms import AGN, NORMS, EdgeAGN
from .operators import operator
from .segments import graph_membership, segment_sum

GATE_EPSILON = 1e-6


@operator
def gated_aggregate(
    own: Tensor, message: Tensor, at_target: Tensor, at_source: Tensor, edge: Tensor, index: Tensor
) -> tuple[Tensor, Tensor]:
    """Return ĥ and ê: each node's gated mean of its neighbours' messages, and the gates' logits.

    `edge` is `[E, d]`, and the other features are `[N, d]`. Over the edges u → v of `index [2, E]`:

        ê = edge + at_target[v] + at_source[u]
        ĥ[v] = own[v] + Σ sigmoid(ê) · message[u] / (Σ sigmoid(ê) + 1e-6)
    """
    source, target = index[0], index[1]
    edge = edge + at_target.index_select(0, target) + at_source.index_select(0, source)
    gate = edge.sigmoid()
    received = segment_sum(gate * message.index_select(0, source), target, own.shape[0])
    return own + received / (segment_sum(gate, target, own.shape[0]) + GATE_EPSILON), edge


class GatedGCN(nn.Module):
    """A residual layer that updates both the node states h and the edge states e.

        h' = h + ReLU(norm(ĥ))
        e' = e + ReLU(norm(ê))

    `gated_aggregate` computes ĥ and ê from five linear maps of h and e.
    The gates are taken from ê before its norm and residual, as in the authors' experiments.
    `norms` is as for `AGN`, or empty for no normalisation.
    """

    def __init__(
        self, width: int, norms: str | Sequence[str] = NORMS, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.own = nn.Linear(width, width)
        self.message = nn.Linear(width, width)
        self.at_target = nn.Linear(width, width)
        self.at_source = nn.Linear(width, width)
        self.edge = nn.Linear(width, width)
        self.node_norm = AGN(width, norms) if norms else None
        self.edge_norm = EdgeAGN(width, norms) if norms else None
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        batch: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Update `x [N, width]` and `edge_attr [E, width]`."""
        if fused_layout(x, edge_index, batch, num_graphs) is not None:
            batch, num_graphs = graph_membership(batch, num_graphs, x.shape[0], x.device)
            return self.fused_step(x, edge_index, edge_attr, batch, num_graphs)
        nodes, edges = gated_aggregate(
            self.own(x),
            self.message(x),
            self.at_target(x),
            self.at_source(x),
            self.edge(edge_attr),
            edge_index,
        )
        if self.node_norm is not None and self.edge_norm is not None:
            batch, num_graphs = graph_membership(batch, num_graphs, x.shape[0], x.device)
            nodes = self.node_norm(nodes, edge_index, batch, num_graphs)
            edges = self.edge_norm(edges, edge_index, batch, num_graphs)
        return x + self.dropout(torch.relu(nodes)), edge_attr + torch.relu(edges)

    def fused_step(
        self,
        x: Tensor,
        edge_index: Tensor,
        edges: Tensor,
        batch: Tensor,
        num_graphs: int,
        embed: nn.Linear | None = None,
        update_edges: bool = True,
    ) -> tuple[Tensor, Tensor]:
        """`forward` for a batch that has a `fused_layout`, with two savings for a stack of layers.

        Args:
            embed: For the first layer, the map that makes states of `edges`, which are then raw
                features. It is folded into `self.edge`, which spares an E x d x d product.
            update_edges: False for the last layer, which then returns `edges` as they are.
        """
        layout = fused_layout(x, edge_index, batch, num_graphs)
        assert layout is not None
        weight, bias = self.edge.weight, self.edge.bias
        if embed is not None:
            weight, bias = weight @ embed.weight, self.edge(embed.bias)
        ends = self.at_target(x) + bias, self.at_source(x)
        mean, logits = GatedMean.apply(self.message(x), *ends, edges, weight, layout, GATE_EPSILON)
        nodes = self.own(x) + mean
        if self.node_norm is not None:
            nodes = self.node_norm(nodes, edge_index, batch, num_graphs)
        x = x + self.dropout(nodes.relu())
        if not update_edges:
            return x, edges
        if self.edge_norm is not None:
            logits = self.edge_norm(logits, edge_index, batch, num_graphs)
        if embed is None:
            return x, edges + logits.relu()
        return x, (logits.relu() + embed.bias).addmm_(edges, embed.weight.T)


class GatedGCNStack(nn.Module):
    """Linear maps from raw node and edge features to `width`, then `layers` of `GatedGCN`."""

    def __init__(
        self,
        node_features: int,
        edge_features: int,
        width: int,
        layers: int,
        norms: str | Sequence[str] = NORMS,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.embed_nodes = nn.Linear(node_features, width)
        self.embed_edges = nn.Linear(edge_features, width)
        self.layers = nn.ModuleList(GatedGCN(width, norms, dropout) for _ in range(layers))

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        batch: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> Tensor:
        """Return the node states `[N, width]`."""
        return self.states(x, edge_index, edge_attr, batch, num_graphs)[0]

    def states(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        batch: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the node states `[N, width]` and the edge states `[E, width]`."""
        batch, num_graphs = graph_membership(batch, num_graphs, x.shape[0], x.device)
        x, edge_attr = self.embed_nodes(x), self.embed_edges(edge_attr)
        for layer in self.layers:
            x, edge_attr = layer(x, edge_index, edge_attr, batch, num_graphs)
        return x, edge_attr
