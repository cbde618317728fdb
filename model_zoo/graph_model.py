"""A whole model for one task: encoders, a backbone and a head."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ..base.errors import InputError
from .backbones import Architecture, DiagBackbone, ResidualBackbone
from .encoders import Columns, FeatureEncoder, Scaling, random_walk_encoding
from .fused import Layout, fused_layout
from .fused_layers import SumOfEnds
from .segments import graph_membership, segment_mean, segment_sum

Level = Literal["nodes", "edges", "pairs", "graphs"]
Output = Literal["class", "labels", "value"]

# Return probabilities differ by hundredths, while the other features differ by about 1.
_RANDOM_WALK_GAIN = 10.0


@dataclass(frozen=True)
class Problem:
    """What a `GraphModel` predicts, and from which features.

    Attributes:
        level: What gets a prediction.
        output: Whether that is one "class", any number of "labels", or a real "value".
        size: How many classes, labels or values there are.
        nodes: The columns of `x`.
        edges: The columns of `edge_attr`, if it is used.
        random_walk: How many steps of random-walk encoding are added to `x`.
        pooling: How the states of a graph's nodes become the graph's.
    """

    level: Level
    output: Output
    size: int
    nodes: Columns
    edges: Columns | None = None
    scaling: Scaling = "none"
    self_loops: bool = False
    random_walk: int = 0
    pooling: Literal["mean", "sum"] = "mean"


class GraphModel(nn.Module):
    """Predicts from a raw graph, through feature encoders, a backbone and a head.

    The head of an edge or a pair sees both of its nodes. That of a graph sees the pooled nodes.
    """

    target_mean: Tensor
    target_deviation: Tensor

    def __init__(self, problem: Problem, design: Architecture) -> None:
        super().__init__()
        self.problem = problem
        width = design.width
        self.node_encoder = FeatureEncoder(problem.nodes, problem.scaling, width)
        edge_scaling = "none" if problem.scaling == "row" else problem.scaling
        self.edge_encoder = problem.edges and FeatureEncoder(problem.edges, edge_scaling, width)
        node_width = self.node_encoder.width + problem.random_walk
        # In the DiagGCN paper, the last layer is itself the classifier of the nodes.
        has_head = not (design.layer == "diag_gcn" and problem.level == "nodes")
        if design.layer == "diag_gcn":
            self.backbone = DiagBackbone(design, node_width, width if has_head else problem.size)
        else:
            edge_width = self.edge_encoder.width if self.edge_encoder else 0
            self.backbone = ResidualBackbone(design, node_width, edge_width)
        head_width = width * {"edges": 2, "pairs": 3}.get(problem.level, 1)
        self.head = _head(head_width, problem.size) if has_head else None
        self.register_buffer("target_mean", torch.zeros(problem.size))
        self.register_buffer("target_deviation", torch.ones(problem.size))

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_attr: Tensor | None = None,
        pairs: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """Return `scores` (probabilities) or `values`, and the node or graph `embeddings`."""
        raw, embeddings = self.unscaled(x, edge_index, batch, edge_attr, pairs)
        return {**self.finish(raw), "embeddings": embeddings}

    def finish(self, raw: Tensor) -> dict[str, Tensor]:
        """Turn logits into `scores`, or standardised values into `values`."""
        if self.problem.output == "value":
            return {"values": raw * self.target_deviation + self.target_mean}
        return {"scores": raw.softmax(1) if self.problem.output == "class" else raw.sigmoid()}

    def unscaled(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_attr: Tensor | None = None,
        pairs: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the logits or standardised values, for a loss to use, and the embeddings."""
        batch, num_graphs = graph_membership(batch, None, x.shape[0], x.device)
        states = self._run_backbone(x, edge_index, edge_attr, batch, num_graphs)
        if isinstance(states, tuple):
            hidden, states = states
            if self.head is None:
                return states, hidden
        assert self.head is not None
        if self.problem.level == "graphs":
            pool = segment_mean if self.problem.pooling == "mean" else segment_sum
            states = pool(states, batch, num_graphs)
        if self.problem.level in ("nodes", "graphs"):
            return self.head(states), states
        if self.problem.level == "edges":
            layout = fused_layout(states, edge_index, batch, num_graphs)
            if layout is not None:
                return _fused_edge_head(self.head, states, layout), states
        scored = edge_index if self.problem.level == "edges" else pairs
        if scored is None:
            raise InputError("a link model needs pairs to score")
        source, target = states.index_select(0, scored[0]), states.index_select(0, scored[1])
        head_inputs = [source, target]
        if self.problem.level == "pairs":
            # Whether two nodes link depends on how alike they are, which a product shows.
            head_inputs.append(source * target)
        return self.head(torch.cat(head_inputs, 1)), states

    def _run_backbone(
        self, x: Tensor, edge_index: Tensor, edges: Tensor | None, batch: Tensor, num_graphs: int
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Encode the features, and return what the backbone makes of them."""
        x = self.node_encoder(x)
        edges = self.edge_encoder(edges) if self.edge_encoder else None
        if self.problem.random_walk:
            walks = random_walk_encoding(edge_index, batch, num_graphs, self.problem.random_walk)
            x = torch.cat([x, _RANDOM_WALK_GAIN * walks.to(x.dtype)], 1)
        if self.problem.self_loops:
            loops = torch.arange(x.shape[0], device=x.device).expand(2, -1)
            edge_index = torch.cat([edge_index, loops], 1)
            if edges is not None:
                edges = torch.cat([edges, edges.new_zeros(x.shape[0], edges.shape[1])])
        return self.backbone(x, edge_index, edges, batch, num_graphs)


def _fused_edge_head(head: nn.Sequential, states: Tensor, layout: Layout) -> Tensor:
    """Return `head` of each edge's two nodes, with its first map applied once for each node."""
    first, *others = head
    assert isinstance(first, nn.Linear)
    of_source, of_target = first.weight.chunk(2, 1)
    hidden = SumOfEnds.apply(states @ of_target.T + first.bias, states @ of_source.T, layout)
    for module in others:
        hidden = module(hidden)
    return hidden


def _head(width: int, size: int) -> nn.Sequential:
    """Return an MLP of two hidden layers, each half as wide as the last but at least `size`."""
    first, second = max(width // 2, size, 8), max(width // 4, size, 8)
    return nn.Sequential(
        nn.Linear(width, first),
        nn.ReLU(),
        nn.Linear(first, second),
        nn.ReLU(),
        nn.Linear(second, size),
    )
