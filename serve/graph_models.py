"""One served graph model: checks a request's graphs, and queues the good ones to be run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..base.errors import InputError, TooLargeError
from ..base.quoting import quote
from ..graphs.graph import checked_id
from ..graphs.schema import Arrays
from ..runtime import Predictor, Result
from .batching import Batcher
from .json_bodies import LargeArray, LargeObject
from .large_graphs import load_large_graph
from .settings import Limits

Outcome = Result | InputError


@dataclass(slots=True)
class CheckedGraph:
    """One graph of a request: its arrays, or what is wrong with it."""

    id: Any
    arrays: Arrays | InputError


@dataclass(slots=True)
class _QueuedGraph:
    arrays: Arrays
    with_embeddings: bool


class GraphModel:
    def __init__(self, name: str, predictor: Predictor, limits: Limits) -> None:
        self.name = name
        self.predictor = predictor
        self._limits = limits
        self._batcher = Batcher(name, self._run, predictor.batch_rows)
        self._takes_graphs_key = any(
            spec.key_path(key)[0] == "graphs" for key, spec in predictor.schema.inputs.items()
        )

    def is_list_of_graphs(self, body: Any) -> bool:
        """Return whether a parsed body is `{"graphs": [...]}`, as opposed to one graph."""
        if not isinstance(body, dict) or "graphs" not in body:
            return False
        if not self._takes_graphs_key:
            return True
        # The module has an argument called graphs. In a list, each graph has that key too.
        items = body["graphs"]
        first = items[0] if isinstance(items, list | LargeArray) and items else None
        return isinstance(first, dict) and "graphs" in first

    def check_all(self, records: Any) -> list[CheckedGraph]:
        if not isinstance(records, list | LargeArray):
            raise InputError("graphs must be a list")
        check_graph_count(len(records), self._limits)
        return [self.check(record) for record in records]

    def check(self, record: Any) -> CheckedGraph:
        """Check one graph's parsed JSON, or its tensors, against the model and the limits."""
        graph_id = None
        try:
            if not isinstance(record, dict):
                raise InputError(
                    f"a graph must be an object that holds its arrays, not {quote(record)}"
                )
            graph_id = checked_id(record.get("id"))
            if isinstance(record, LargeObject):
                load_large_graph(record, self.predictor.schema, self._limits)
            arrays = self.predictor.check(record, self._limits.nodes, self._limits.edges)
        except InputError as error:
            # A traceback would keep the graph's parsed JSON alive while the others run.
            return CheckedGraph(graph_id, error.with_traceback(None))
        return CheckedGraph(graph_id, arrays)

    async def answer(self, graphs: Sequence[CheckedGraph], with_embeddings: bool) -> list[Outcome]:
        """Return each graph's result or error. A fault that is not the caller's is raised."""
        self.predictor.decoder.wanted(with_embeddings)  # Raises if the model has no embeddings.
        good = [graph.arrays for graph in graphs if not isinstance(graph.arrays, InputError)]
        queued = [_QueuedGraph(arrays, with_embeddings) for arrays in good]
        rows = sum(map(self.predictor.schema.rows, good))
        if rows > self._limits.request_rows:
            raise TooLargeError(
                f"the request's graphs have {rows:,} nodes and edges together, "
                f"past the limit of {self._limits.request_rows:,}"
            )
        results = iter(await self._batcher.submit(queued, rows) if queued else ())

        outcomes: list[Outcome] = []
        for graph in graphs:
            outcome = graph.arrays if isinstance(graph.arrays, InputError) else next(results)
            if isinstance(outcome, Result):
                outcome.id = graph.id
                if not with_embeddings:  # Another request of the batch may have asked for them.
                    outcome.embeddings = None
            outcomes.append(outcome)
        return outcomes

    def _run(self, batch: list[_QueuedGraph]) -> Sequence[Outcome]:
        with_embeddings = any(graph.with_embeddings for graph in batch)
        return self.predictor.answer([graph.arrays for graph in batch], with_embeddings)


def check_graph_count(count: int, limits: Limits) -> None:
    if count > limits.graphs:
        raise TooLargeError(
            f"the request has {count:,} graphs, past the limit of {limits.graphs:,}"
        )
