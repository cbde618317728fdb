"""Attentive graph normalisation (AGN), from Chen et al., arXiv 2009.11746.

There are four ways to normalise the features of a graph, and which is best depends on the task.
AGN applies all four, and learns for each feature how much of each to use (Eq. 11):

    y = weight · Σₖ gateₖ · (x - meanₖ) / √(varianceₖ + 1e-5) + bias

The gates are a softmax over k, so for each feature they sum to 1. The four norms differ only in
what their mean and variance are taken over:

    node        all features of one node
    adjacency   all features of a node and of its in-neighbours
    graph       one feature, over the nodes of one graph
    batch       one feature, over the whole batch; at inference, running statistics
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..base.errors import InputError
from .fused import Layout, fused_layout
from .fused_norm import Moments, ScaleAndShift, pool_over_adjacent, pool_over_graphs
from .operators import operator
from .segments import graph_membership, segment_mean, segment_sum, size_from

NORMS = ("node", "adjacency", "graph", "batch")
EPSILON = 1e-5
MOMENTUM = 0.1  # Of the batch-wise norm's running statistics.


class AGN(nn.Module):
    """Normalises node features by a learned mix of node-, adjacency-, graph- and batch-wise norm.

        y = weight · Σₖ gateₖ · normₖ(x) + bias

    Args:
        width: The number of features.
        norms: Which of `NORMS` to mix. A single name gives that norm alone.
    """

    on_edges = False
    running_mean: Tensor
    running_variance: Tensor

    def __init__(self, width: int, norms: str | Sequence[str] = NORMS) -> None:
        super().__init__()
        chosen = {norms} if isinstance(norms, str) else set(norms)
        if not chosen or not chosen <= set(NORMS):
            raise InputError(f"norms must be among {', '.join(NORMS)}, but got {norms!r}")
        self.norms = tuple(name for name in NORMS if name in chosen)
        self.gate_logits = nn.Parameter(torch.zeros(len(self.norms), width))
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        if "batch" in self.norms:
            self.register_buffer("running_mean", torch.zeros(width))
            self.register_buffer("running_variance", torch.ones(width))

    @property
    def gates(self) -> Tensor:
        """The share that each of `self.norms` has in each feature: `[norms, width]`."""
        return self.gate_logits.softmax(0)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> Tensor:
        """Normalise `x [rows, width]`, given `edge_index [2, E]` and `batch [N]`."""
        if x.dim() != 2 or x.shape[1] != self.weight.shape[0]:
            raise InputError(f"x must be [rows, {self.weight.shape[0]}], but is {list(x.shape)}")
        num_nodes = x.shape[0]
        if self.on_edges and batch is None:
            targets = nn.functional.pad(edge_index[1], (0, 1))  # There may be no edge at all.
            num_nodes = size_from(targets.max()) + 1
        batch, num_graphs = graph_membership(batch, num_graphs, num_nodes, x.device)

        gated_weights = self.gates * self.weight
        weights = {name: gated_weights[row] for row, name in enumerate(self.norms)}
        layout = fused_layout(x, edge_index, batch, num_graphs)
        if layout is not None and self.norms != ("batch",):  # torch has fused that one.
            return self._fused_mix(x, weights, layout)
        scale, shift, batch_term = None, self.bias, None
        if "batch" in weights and self.training and x.shape[0] > 0:
            batch_term = self._batch_norm_in_training(x, weights["batch"])
            if len(weights) == 1:
                return batch_term
            shift = torch.zeros_like(shift)  # The bias is already in `batch_term`.
        elif "batch" in weights:
            # With running statistics, the batch-wise norm is only a scale and a shift.
            scale = weights["batch"] * (self.running_variance + EPSILON).rsqrt()
            shift = shift - self.running_mean * scale
        node, adjacency, graph = weights.get("node"), weights.get("adjacency"), weights.get("graph")
        out = mix_norms(
            x, edge_index, batch, num_graphs, self.on_edges, node, adjacency, graph, scale, shift
        )
        return out if batch_term is None else out + batch_term

    def _batch_norm_in_training(self, x: Tensor, weight: Tensor) -> Tensor:
        """Return weight · normalised x + bias, and update the running statistics.

        torch's own running variance divides by n - 1, which fails on a batch of one row.
        """
        out, mean, inverse_deviation = torch.native_batch_norm(
            x, weight, self.bias, None, None, training=True, momentum=0, eps=EPSILON
        )
        variance = (inverse_deviation.detach() ** -2 - EPSILON).clamp(min=0)
        self._update_running_statistics(mean, variance)
        return out

    def _update_running_statistics(self, mean: Tensor, variance: Tensor) -> None:
        self.running_mean.lerp_(mean.detach(), MOMENTUM)
        self.running_variance.lerp_(variance.detach(), MOMENTUM)

    def _fused_mix(self, x: Tensor, weights: dict[str, Tensor], layout: Layout) -> Tensor:
        """Return the same mix as one scale and one shift: see `fused_norm.py`."""
        graphs = layout.edges_by_graph if self.on_edges else layout.nodes_by_graph
        by_row = [name for name in ("node", "adjacency") if name in weights]
        graph_mean, graph_variance, *row_moments = Moments.apply(x, graphs, bool(by_row))

        moments = {"graph": (graph_mean, graph_variance)}
        if "batch" in weights and self.training:
            moments["batch"] = pool_over_graphs(graph_mean, graph_variance, graphs)
            self._update_running_statistics(*moments["batch"])
        elif "batch" in weights:
            moments["batch"] = self.running_mean, self.running_variance
        scale, shift = torch.zeros_like(graph_mean), self.bias.expand_as(graph_mean)
        for name, (mean, variance) in moments.items():
            if name in weights:
                gain = weights[name] * (variance + EPSILON).rsqrt()
                scale, shift = scale + gain, shift - mean * gain
        if not by_row:
            return ScaleAndShift.apply(x, graphs, scale, shift, None, None, None)

        row_mean, row_variance = row_moments
        moments["node"] = row_mean, row_variance
        if "adjacency" in weights:
            moments["adjacency"] = pool_over_adjacent(row_mean, row_variance, layout, self.on_edges)
        row_scale = (torch.stack([moments[name][1] for name in by_row]) + EPSILON).rsqrt()
        row_shift = -torch.stack([moments[name][0] for name in by_row]) * row_scale
        row_weights = torch.stack([weights[name] for name in by_row])
        return ScaleAndShift.apply(x, graphs, scale, shift, row_scale, row_shift, row_weights)

    def extra_repr(self) -> str:
        return f"{self.weight.shape[0]}, norms={self.norms}"


class EdgeAGN(AGN):
    """`AGN` for edge features `[E, width]`.

    An edge's neighbours are the edges that enter the same node, and its graph is that node's.
    """

    on_edges = True


@operator
def mix_norms(
    x: Tensor,
    edge_index: Tensor,
    batch: Tensor,
    num_graphs: int,
    on_edges: bool,
    node: Tensor | None,
    adjacency: Tensor | None,
    graph: Tensor | None,
    scale: Tensor | None,
    shift: Tensor,
) -> Tensor:
    """Return the weighted sum of the norms of `x`, whose rows are nodes, or edges if `on_edges`.

        node · node_norm(x) + adjacency · adjacency_norm(x) + graph · graph_norm(x)
        + scale · x + shift

    Each weight is `[width]`, and a term whose weight is `None` is left out. The batch-wise norm
    is part of `scale` and `shift`.
    """
    out = shift.expand_as(x) if scale is None else torch.addcmul(shift, x, scale)
    if node is not None or adjacency is not None:
        row_mean = x.mean(1, keepdim=True)
        centred = x - row_mean
        row_variance = (centred * centred).mean(1, keepdim=True)
        if node is not None:
            out = torch.addcmul(out, centred * (row_variance + EPSILON).rsqrt(), node)
        if adjacency is not None:
            if on_edges:
                num_nodes = batch.shape[0]
                mean, variance = _pool_over_edges(row_mean, row_variance, edge_index[1], num_nodes)
            else:
                mean, variance = _pool_over_neighbours(row_mean, row_variance, edge_index)
            out = torch.addcmul(out, (x - mean) * (variance + EPSILON).rsqrt(), adjacency)
    if graph is not None:
        row_graph = batch.index_select(0, edge_index[1]) if on_edges else batch
        centred = x - segment_mean(x, row_graph, num_graphs).index_select(0, row_graph)
        variance = segment_mean(centred * centred, row_graph, num_graphs)
        gain = graph * (variance + EPSILON).rsqrt()
        out = torch.addcmul(out, centred, gain.index_select(0, row_graph))
    return out


def _pool_over_neighbours(
    row_mean: Tensor, row_variance: Tensor, edge_index: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the mean and variance `[N, 1]` of all features of each node and its in-neighbours.

    They follow from each row's own moments, so no `[E, width]` tensor is needed. A self-loop does
    not count its node again.
    """
    source, target = edge_index[0], edge_index[1]
    num_nodes = row_mean.shape[0]
    is_not_loop = (source != target).to(row_mean.dtype).unsqueeze(1)
    size = segment_sum(is_not_loop, target, num_nodes) + 1
    source_mean = row_mean.index_select(0, source)
    mean = (row_mean + segment_sum(is_not_loop * source_mean, target, num_nodes)) / size
    # A row's mean square about the pooled mean is its variance plus its own mean's squared offset.
    source_variance = row_variance.index_select(0, source)
    source_square = source_variance + (source_mean - mean.index_select(0, target)).square()
    own_square = row_variance + (row_mean - mean).square()
    return mean, (own_square + segment_sum(is_not_loop * source_square, target, num_nodes)) / size


def _pool_over_edges(
    row_mean: Tensor, row_variance: Tensor, target: Tensor, num_nodes: int
) -> tuple[Tensor, Tensor]:
    """Return the mean and variance `[E, 1]` of all features of the edges into the same node."""
    mean = segment_mean(row_mean, target, num_nodes).index_select(0, target)
    variance = segment_mean(row_variance + (row_mean - mean).square(), target, num_nodes)
    return mean, variance.index_select(0, target)
