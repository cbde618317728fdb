"""One served graph model: checks a request's graphs, queues them, and shapes the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..graphs import Graph, TooLargeError
from ..graphs.schema import Arrays
from ..runtime import Predictor, Result
from ..runtime.predictor import rows_of
from .batching import Batcher
from .settings import Limits

Outcome = Result | ValueError


@dataclass(frozen=True, slots=True)
class Checked:
    """One graph of a request: its arrays, or what is wrong with it."""

    id: Any
    arrays: Arrays | ValueError


class GraphModel:
    def __init__(self, name: str, predictor: Predictor, limits: Limits) -> None:
        self.name, self.predictor, self._limits = name, predictor, limits
        self._batcher = Batcher(name, self._run, predictor.batch_rows)

    def check_all(self, records: Any) -> list[Checked]:
        if not isinstance(records, list):
            raise ValueError("graphs must be a list")
        _check_limit(len(records), self._limits.graphs, "the request", "graphs")
        return [self.check(record) for record in records]

    def check(self, record: Any) -> Checked:
        name = None
        try:
            graph = Graph.from_record(record)
            name = graph.id
            _check_limit(_length(graph.x), self._limits.nodes, "the graph", "nodes")
            for what, ends in (("edges", graph.edge_index), ("pairs", graph.pairs)):
                sources: Any = ends[0] if _length(ends) else ()  # pyright: ignore
                _check_limit(_length(sources), self._limits.edges, "the graph", what)
            return Checked(name, self.predictor.check(graph))
        except ValueError as error:
            return Checked(name, error.with_traceback(None))

    async def answer(self, graphs: Sequence[Checked], embeddings: bool) -> list[Outcome]:
        self.predictor.interpreter.wanted(embeddings)
        good = [graph.arrays for graph in graphs if not isinstance(graph.arrays, ValueError)]
        items = [(arrays, embeddings) for arrays in good]
        results = iter(await self._batcher.submit(items, sum(map(rows_of, good))) if good else ())
        outcomes = [g.arrays if isinstance(g.arrays, ValueError) else next(results) for g in graphs]
        for graph, outcome in zip(graphs, outcomes, strict=True):
            if isinstance(outcome, Result):
                outcome.id = graph.id
                outcome.embeddings = outcome.embeddings if embeddings else None
        return outcomes

    def _run(self, items: list[tuple[Arrays, bool]]) -> list[Outcome]:
        return self.predictor.answer([arrays for arrays, _ in items], any(e for _, e in items))


def _length(value: Any) -> int:
    has_length = hasattr(value, "__len__") and getattr(value, "ndim", 1)
    return len(value) if has_length and not isinstance(value, str | Mapping) else 0


def _check_limit(count: int, limit: int, owner: str, what: str) -> None:
    if count > limit:
        raise TooLargeError(f"{owner} has {count:,} {what}, past the limit of {limit:,}")
