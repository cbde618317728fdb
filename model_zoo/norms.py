"""The four graph normalisations of Chen et al. (arXiv 2009.11746), and their learned mix."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..base.errors import InputError
from .operators import operator
from .segments import graph_membership, segment_mean, segment_sum, size_from

NORMS = ("node", "adjacency", "graph", "batch")
EPSILON = 1e-5
MOMENTUM = 0.1


def _around_nodes(mean: Tensor, variance: Tensor, edge_index: Tensor) -> tuple[Tensor, Tensor]:
    """Pool row moments `[N, 1]` over each node and its in-neighbours.

    A self-loop does not count its node again. Pooling moments, not rows, needs no E x d tensor.
    """
    source, target = edge_index[0], edge_index[1]
    nodes = mean.shape[0]
    counts = (source != target).to(mean.dtype).unsqueeze(1)
    size = segment_sum(counts, target, nodes) + 1
    theirs = mean.index_select(0, source)
    centre = (mean + segment_sum(counts * theirs, target, nodes)) / size
    spread = variance.index_select(0, source) + (theirs - centre.index_select(0, target)).square()
    own = variance + (mean - centre).square()
    return centre, (own + segment_sum(counts * spread, target, nodes)) / size


def _around_edges(
    mean: Tensor, variance: Tensor, target: Tensor, nodes: int
) -> tuple[Tensor, Tensor]:
    """Pool row moments `[E, 1]` over the edges that enter the same node."""
    centre = segment_mean(mean, target, nodes).index_select(0, target)
    spread = segment_mean(variance + (mean - centre).square(), target, nodes)
    return centre, spread.index_select(0, target)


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
    """node·GNn(x) + adjacency·GNa(x) + graph·GNg(x) + scale·x + shift, with weights `[d]`.

    A term with no weight is left out. Batch-wise normalisation is part of `scale` and `shift`.
    """
    out = shift.expand_as(x) if scale is None else torch.addcmul(shift, x, scale)
    if node is not None or adjacency is not None:
        mean = x.mean(1, keepdim=True)
        centred = x - mean
        variance = (centred * centred).mean(1, keepdim=True)
        if node is not None:
            out = torch.addcmul(out, centred * (variance + EPSILON).rsqrt(), node)
        if adjacency is not None:
            if on_edges:
                centre, spread = _around_edges(mean, variance, edge_index[1], batch.shape[0])
            else:
                centre, spread = _around_nodes(mean, variance, edge_index)
            out = torch.addcmul(out, (x - centre) * (spread + EPSILON).rsqrt(), adjacency)
    if graph is not None:
        owner = batch.index_select(0, edge_index[1]) if on_edges else batch
        centred = x - segment_mean(x, owner, num_graphs).index_select(0, owner)
        variance = segment_mean(centred * centred, owner, num_graphs)
        gain = graph * (variance + EPSILON).rsqrt()
        out = torch.addcmul(out, centred, gain.index_select(0, owner))
    return out


class AGN(nn.Module):
    """Attentive graph normalisation of node features (Eq. 11).

        y = weight · Σₖ gatesₖ · normₖ(x) + bias

    `norms` chooses among `NORMS`; a single name gives that norm alone. Each subtracts a mean and
    divides by √(variance + 1e-5), taken over:

    - node: the features of one row
    - adjacency: all features of a node and its in-neighbours
    - graph: one feature across a graph
    - batch: one feature across the batch in training, and running statistics at inference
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
        """The share of each of `self.norms` in each feature: `[norms, width]`."""
        return self.gate_logits.softmax(0)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        num_graphs: int | None = None,
    ) -> Tensor:
        """`x [rows, width]`, `edge_index [2, E]` and `batch [N]` give `[rows, width]`."""
        if x.dim() != 2 or x.shape[1] != self.weight.shape[0]:
            raise InputError(f"x must be [rows, {self.weight.shape[0]}], but is {list(x.shape)}")
        nodes = x.shape[0]
        if self.on_edges and batch is None:
            nodes = size_from(nn.functional.pad(edge_index[1], (0, 1)).max()) + 1
        batch, num_graphs = graph_membership(batch, num_graphs, nodes, x.device)
        mixed = self.gates * self.weight
        weights = {name: mixed[row] for row, name in enumerate(self.norms)}
        scale, shift, batch_wise = None, self.bias, None
        if "batch" in weights and self.training and x.shape[0] > 0:
            batch_wise = self._train_batch_wise(x, weights["batch"])
            if len(weights) == 1:
                return batch_wise
            shift = torch.zeros_like(shift)
        elif "batch" in weights:
            scale = weights["batch"] * (self.running_variance + EPSILON).rsqrt()
            shift = shift - self.running_mean * scale
        node, adjacency, graph = map(weights.get, ("node", "adjacency", "graph"))
        out = mix_norms(
            x, edge_index, batch, num_graphs, self.on_edges, node, adjacency, graph, scale, shift
        )
        return out if batch_wise is None else out + batch_wise

    def _train_batch_wise(self, x: Tensor, weight: Tensor) -> Tensor:
        """torch's own running variance divides by n - 1, which fails on a batch of one row."""
        out, mean, gain = torch.native_batch_norm(
            x, weight, self.bias, None, None, True, 0, EPSILON
        )
        self.running_mean.lerp_(mean.detach(), MOMENTUM)
        self.running_variance.lerp_((gain.detach() ** -2 - EPSILON).clamp(min=0), MOMENTUM)
        return out

    def extra_repr(self) -> str:
        return f"{self.weight.shape[0]}, norms={self.norms}"


class EdgeAGN(AGN):
    """`AGN` for edge features `[E, width]`.

    An edge's neighbours are the edges that enter the same node, and its graph is that node's.
    """

    on_edges = True
