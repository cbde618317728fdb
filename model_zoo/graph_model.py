"""A whole model for one task: encoders, a backbone and a head."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ..base.errors import InputError
from .backbones import Architecture, DiagBackbone, ResidualBackbone
from .encoders import Columns, FeatureEncoder, Scaling, random_walk_encoding
from .segments import graph_membership, segment_mean, segment_sum

Level = Literal["nodes", "edges", "pairs", "graphs"]
Output = Literal["class", "labels", "value"]

_WALK_GAIN = 10.0  # Return chances differ by hundredths, and embeddings by ones.


@dataclass(frozen=True)
class Problem:
    """What is predicted, for what, and from what."""

    level: Level
    output: Output  # One class, any number of labels, or real values.
    size: int  # How many classes, labels or values.
    nodes: Columns
    edges: Columns | None = None
    scaling: Scaling = "none"
    self_loops: bool = False
    random_walk: int = 0
    pooling: Literal["mean", "sum"] = "mean"


class GraphModel(nn.Module):
    """Takes a raw graph. Edge and pair heads see both ends; graph heads see the pooled nodes."""

    target_mean: Tensor
    target_deviation: Tensor

    def __init__(self, problem: Problem, design: Architecture) -> None:
        super().__init__()
        self.problem, width = problem, design.width
        self.node_encoder = FeatureEncoder(problem.nodes, problem.scaling, width)
        self.edge_encoder = problem.edges and FeatureEncoder(
            problem.edges, "none" if problem.scaling == "row" else problem.scaling, width
        )
        node_width = self.node_encoder.width + problem.random_walk
        if design.layer == "diag_gcn":
            direct = problem.level == "nodes"  # The paper's last layer is its classifier.
            self.backbone = DiagBackbone(design, node_width, problem.size if direct else width)
        else:
            direct, edge_width = False, self.edge_encoder.width if self.edge_encoder else 0
            self.backbone = ResidualBackbone(design, node_width, edge_width)
        ends = {"edges": 2, "pairs": 3}.get(problem.level, 1)
        self.head = None if direct else _head(ends * width, problem.size)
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
        """`scores` (probabilities) or `values`, and the `embeddings` of the nodes or graphs."""
        raw, embeddings = self.unscaled(x, edge_index, batch, edge_attr, pairs)
        return {**self.finish(raw), "embeddings": embeddings}

    def finish(self, raw: Tensor) -> dict[str, Tensor]:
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
        """Logits or standardised values, which losses are taken on, and the embeddings."""
        batch, num_graphs = graph_membership(batch, None, x.shape[0], x.device)
        states = self._states(x, edge_index, edge_attr, batch, num_graphs)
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
        ends = edge_index if self.problem.level == "edges" else pairs
        if ends is None:
            raise InputError("a link model needs pairs to score")
        first, second = states.index_select(0, ends[0]), states.index_select(0, ends[1])
        # Whether two nodes link depends on how alike they are, which a sum cannot easily tell.
        alike = [first * second] if self.problem.level == "pairs" else []
        return self.head(torch.cat([first, second, *alike], 1)), states

    def _states(
        self, x: Tensor, edge_index: Tensor, edges: Tensor | None, batch: Tensor, num_graphs: int
    ) -> Tensor | tuple[Tensor, Tensor]:
        x = self.node_encoder(x)
        edges = self.edge_encoder(edges) if self.edge_encoder else None
        if self.problem.random_walk:
            walks = random_walk_encoding(edge_index, batch, num_graphs, self.problem.random_walk)
            x = torch.cat([x, _WALK_GAIN * walks.to(x.dtype)], 1)
        if self.problem.self_loops:
            loops = torch.arange(x.shape[0], device=x.device).expand(2, -1)
            edge_index = torch.cat([edge_index, loops], 1)
            if edges is not None:
                edges = torch.cat([edges, edges.new_zeros(x.shape[0], edges.shape[1])])
        return self.backbone(x, edge_index, edges, batch, num_graphs)


def _head(width: int, size: int) -> nn.Sequential:
    """Two hidden layers, each half as wide as the one before, but never a bottleneck."""
    first, second = max(width // 2, size, 8), max(width // 4, size, 8)
    return nn.Sequential(
        *(nn.Linear(width, first), nn.ReLU()),
        *(nn.Linear(first, second), nn.ReLU()),
        nn.Linear(second, size),
    )
