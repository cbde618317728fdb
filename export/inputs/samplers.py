"""Ways to make inputs of other sizes. Export takes the first whose inputs the module accepts."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Protocol

from ...graphs.schema import GRAPHS
from .random_graphs import Case, edge_axes, node_axes, random_inputs
from .signature import Signature, Tensors
from .unions import disjoint_union

MAX_COST = 4e7  # The elements that one trial may compute, which is well under a second's work.


class Sampler(Protocol):
    def sample(self, case: Case) -> Tensors: ...


@dataclass(frozen=True)
class RandomGraphs:
    """Random graphs of the sizes that a case gives, or smaller ones if those would cost too much.

    Attributes:
        cost: How many elements the module computes for `example`.
        growth: How many times larger than asked the graphs are.
        one_graph: Whether a case's graphs are replaced by one as large as all of them.
    """

    signature: Signature
    example: Tensors
    sparse_matrices: Collection[str]
    cost: float
    growth: float = 1
    one_graph: bool = False

    def sample(self, case: Case) -> Tensors:
        if self.one_graph:
            nodes, edges = map(sum, zip(*case.graphs, strict=True))
            case = replace(case, graphs=[(nodes, edges)])
        node_types, edge_types = len(node_axes(self.signature)), len(edge_axes(self.signature))
        rows = sum(nodes * node_types + edges * edge_types for nodes, edges in case.graphs)
        cost = self.cost * rows / count_rows(self.signature, self.example)
        factor = min(self.growth, max(MAX_COST / max(cost, 1), self.growth / 8 * (self.growth > 1)))
        while self._cost_of_dense_inputs(case.scaled(factor)) > MAX_COST and factor > 1 / 64:
            factor /= 2
        return random_inputs(
            self.signature, self.example, self.sparse_matrices, case.scaled(factor)
        )

    def _cost_of_dense_inputs(self, case: Case) -> float:
        """Estimate the cost from the inputs with several free axes, such as `adj` [B, N, N]."""
        nodes = sum(nodes for nodes, _ in case.graphs)
        growths = [
            math.prod(nodes / max(self.example[name].size(at), 1) for at in spec.counted_axes)
            for name, spec in self.signature.specs.items()
            if len(spec.counted_axes) > 1
        ]
        return self.cost * max(growths, default=0)


@dataclass(frozen=True)
class JoinedExamples:
    """The user's examples side by side, one for each graph of a case.

    They keep whatever the module relies on, such as each bond being followed by its reverse.
    """

    signature: Signature
    examples: Sequence[Tensors]
    cost: float

    def sample(self, case: Case) -> Tensors:
        affordable = max(2, int(MAX_COST / max(self.cost, 1)))
        count = min(len(case.graphs), affordable)
        return disjoint_union(self.signature, list(islice(cycle(self.examples), count)))


@dataclass(frozen=True)
class FirstExample:
    """The example itself, whatever the case."""

    example: Tensors

    def sample(self, case: Case) -> Tensors:
        return self.example


def random_samplers(
    signature: Signature, example: Tensors, sparse_matrices: Collection[str], cost: float
) -> Iterator[RandomGraphs]:
    """Yield the ways to make random graphs, the most demanding first."""
    plain = RandomGraphs(signature, example, sparse_matrices, cost)
    yield plain
    if GRAPHS in signature.axes:
        yield replace(plain, one_graph=True)
    yield replace(plain, growth=8)  # A model may need as many nodes as it takes neighbours.


def count_rows(signature: Signature, inputs: Tensors) -> int:
    """Return the number of nodes, edges and other items in `inputs`, and at least 1."""
    return max(1, sum(signature.sizes_of(inputs).values()))
