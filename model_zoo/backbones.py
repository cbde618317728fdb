"""Stacks of layers, which turn encoded features into a state for each node."""

from dataclasses import dataclass

from torch import Tensor, nn

from ..base.errors import InputError
from .diag_gcn import Activation, Attention, DiagGCN, Rescaling
from .encoders import with_values
from .fused import fused_layout
from .gat import GAT
from .gated_gcn import GatedGCN
from .gcn import GCN, MLP
from .norms import AGN, NORMS


@dataclass(frozen=True)
class Architecture:
    """The kind, number and size of a model's layers.

    `heads` and `last_heads` are for GAT and DiagGCN. The options after them are for DiagGCN only.
    """

    layer: str = "gated_gcn"
    layers: int = 4
    width: int = 64
    norms: tuple[str, ...] = NORMS
    dropout: float = 0.0
    feed_forward: bool = False
    heads: int = 8
    last_heads: int = 8
    hops: tuple[int, ...] = (1,)
    attention: Attention = "edge"
    rescaling: Rescaling = "sigmoid"
    encoder: bool = True


class FeedForward(nn.Module):
    """A feed-forward block, norm(x + W₂ ReLU(W₁ x)), which is twice as wide inside."""

    def __init__(self, width: int, norms: tuple[str, ...], dropout: float) -> None:
        super().__init__()
        self.inner = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(2 * width, width)
        )
        self.norm = AGN(width, norms) if norms else None

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor, num_graphs: int) -> Tensor:
        x = x + self.inner(x)
        return x if self.norm is None else self.norm(x, edge_index, batch, num_graphs)


class ResidualBackbone(nn.Module):
    """A linear map to `width`, then residual GCN, GAT, GatedGCN or MLP layers.

    Only GatedGCN reads edge features. If there are none, all edges start from one learned state.
    """

    def __init__(self, design: Architecture, node_width: int, edge_width: int) -> None:
        super().__init__()
        width, norms, dropout = design.width, design.norms, design.dropout
        self.embed_nodes = nn.Linear(node_width, width)
        self.embed_edges = (
            nn.Linear(edge_width or 1, width) if design.layer == "gated_gcn" else None
        )
        self.layers = nn.ModuleList()
        for number in range(1, design.layers + 1):
            if design.layer == "gat":
                heads = design.last_heads if number == design.layers else design.heads
                self.layers.append(GAT(width, heads, norms, dropout))
            else:
                layer_class = {"gcn": GCN, "mlp": MLP, "gated_gcn": GatedGCN}[design.layer]
                self.layers.append(layer_class(width, norms, dropout))
            if design.feed_forward:
                self.layers.append(FeedForward(width, norms, dropout))

    def forward(
        self, x: Tensor, edge_index: Tensor, edges: Tensor | None, batch: Tensor, num_graphs: int
    ) -> Tensor:
        """Return the node states `[N, width]`. `edges` holds the edge features, if any."""
        x = self.embed_nodes(x)
        if self.embed_edges is not None:
            if edges is None:
                edges = x.new_ones(edge_index.shape[1], 1)
            if fused_layout(x, edge_index, batch, num_graphs) is not None:
                return self._fused_gated_layers(x, edge_index, edges, batch, num_graphs)
            edges = self.embed_edges(edges)
        for layer in self.layers:
            if isinstance(layer, GatedGCN):
                x, edges = layer(x, edge_index, edges, batch, num_graphs)
            else:
                x = layer(x, edge_index, batch, num_graphs)
        return x

    def _fused_gated_layers(
        self, x: Tensor, edge_index: Tensor, edges: Tensor, batch: Tensor, num_graphs: int
    ) -> Tensor:
        """Run the layers on raw `edges`, and leave out the last edge states, which none reads."""
        gated = [layer for layer in self.layers if isinstance(layer, GatedGCN)]
        for layer in self.layers:
            if isinstance(layer, GatedGCN):
                embed = self.embed_edges if layer is gated[0] else None
                x, edges = layer.fused_step(
                    x, edge_index, edges, batch, num_graphs, embed, layer is not gated[-1]
                )
            else:
                x = layer(x, edge_index, batch, num_graphs)
        return x


class DiagBackbone(nn.Module):
    """DiagGCN layers, of which the first takes the features directly, as in the paper.

    Hidden layers concatenate their heads to `width`, and all but the first are residual. The last
    takes one hop and averages `last_heads` heads of `out_width`, with no activation.
    """

    def __init__(self, design: Architecture, node_width: int, out_width: int) -> None:
        super().__init__()
        if design.width % design.heads:
            raise InputError(
                f"the width, {design.width}, must be a multiple of {design.heads} heads"
            )
        self.dropout = design.dropout
        self.layers, self.norms = nn.ModuleList(), nn.ModuleList()
        activation: Activation = "adaptive" if design.encoder else "elu"
        for number in range(1, design.layers + 1):
            last = number == design.layers
            self.layers.append(
                DiagGCN(
                    node_width if number == 1 else design.width,
                    out_width if last else design.width // design.heads,
                    design.last_heads if last else design.heads,
                    hops=1 if last and number > 1 else design.hops,
                    attention=design.attention,
                    rescaling=design.rescaling,
                    activation="none" if last else activation,
                    concat=not last,
                    dropout=design.dropout,
                    rescaling_dropout=design.dropout if number == 1 else 0.0,
                )
            )
            if design.norms and not last:
                self.norms.append(AGN(design.width, design.norms))

    def forward(
        self, x: Tensor, edge_index: Tensor, edges: Tensor | None, batch: Tensor, num_graphs: int
    ) -> tuple[Tensor, Tensor]:
        """Return the last layer's input and its output."""
        *hidden, last = self.layers
        for number, layer in enumerate(hidden):
            update = layer(self._dropout(x), edge_index, batch, num_graphs)
            if self.norms:
                update = self.norms[number](update, edge_index, batch, num_graphs)
            x = update if number == 0 else x + update
        return x, last(self._dropout(x), edge_index, batch, num_graphs)

    def _dropout(self, x: Tensor) -> Tensor:
        if x.is_sparse:
            return with_values(x, nn.functional.dropout(x.values(), self.dropout, self.training))
        return nn.functional.dropout(x, self.dropout, self.training)
