"""`StoredGraph`: one large graph and a model, asked about a few nodes or pairs at a time."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import InputError
from ...graphs.neighbourhood import NO_LIMIT
from ...graphs.schema import Arrays
from ..predictor import Predictor
from ..results import check_finite
from . import subgraphs
from .answers import QueryResult
from .cache import open_store
from .contents import Contents
from .layout import Layout
from .queries import Query, QueryReader
from .running import run_rows
from .subgraphs import Subgraph


class StoredGraph:
    """Answers for some nodes or pairs of one large graph. Several threads may use it at once.

    The first time, the graph is read, scored and written to a cache. After that, it is only
    memory-mapped from there.

    Args:
        path: A file with one graph, a folder with `nodes` and `edges` tables, or a `store_path`.
        max_nodes, max_edges: The most that a query may list, and the largest cut that it may need.

    Raises:
        InputError: The graph cannot be read, or does not fit the model or the memory.
    """

    def __init__(
        self,
        predictor: Predictor,
        path: str | os.PathLike[str],
        *,
        max_nodes: int | None = None,
        max_edges: int | None = None,
    ) -> None:
        self.predictor = predictor
        self._max_nodes = NO_LIMIT if max_nodes is None else max_nodes
        self._max_edges = NO_LIMIT if max_edges is None else max_edges
        try:
            self.layout = Layout(predictor.model.metadata, predictor.decoder.wanted(False))
        except InputError as error:
            raise InputError(f"{predictor.model.path}: {error}") from None
        self.contents = Contents(open_store(predictor, self.layout, Path(path)), self.layout)

    @property
    def store_path(self) -> Path:
        """The file that holds the graph and its scores."""
        return self.contents.store.path

    def query(
        self, nodes: Any = None, pairs: Any = None, add: Any = None, fanout: int | None = None
    ) -> QueryResult:
        """Return the model's answer for some nodes or pairs, as if it had run on the whole graph.

        In a typed graph, each of the lists below is a mapping from a type to such a list.

        Args:
            nodes: A list of ids.
            pairs: A list of `[source, target]`, for a link model.
            add: What the graph holds as well, for this query only. Its `nodes` are a list of
                `{"id": ..., "x": ...}`, where a stored id replaces that node's features. Its
                `edges` are a list of `{"source": ..., "target": ...}`, with any features.
            fanout: Sample at most this many neighbours of each node, for each type of edge.

        Raises:
            InputError: The query is bad. Past a limit, it is a `TooLargeError`.
            ModelError: The machine or the model failed.
        """
        query = self.check(nodes, pairs, add, fanout)
        if query.is_look_up:
            return self.look_up(query)
        answer = self.run_on_cut(query)
        return self.run_on_whole_graph(query) if answer is None else answer

    def describe(self) -> dict[str, Any]:
        """Return the number of nodes and of edges of each type."""
        return {"nodes": self.contents.node_counts, "edges": self.contents.edge_counts}

    # The steps of `query`. A server takes each on a thread that suits its cost.

    def check(self, nodes: Any, pairs: Any, add: Any, fanout: Any) -> Query:
        reader = QueryReader(self.contents, self._max_nodes, self._max_edges)
        return reader.read(nodes, pairs, add, fanout)

    def look_up(self, query: Query) -> QueryResult:
        """Answer a query that `is_look_up`, from the scores of the whole graph."""
        outputs = {}
        for name, rows in query.nodes.items():
            for column in self.layout.nodes[name].outputs:
                stored = self.contents.outputs[column.name]
                outputs[column.name] = column.from_rows(stored.take(rows, axis=0))
        for name in query.pairs:
            for column in self.layout.pairs[name].outputs:
                no_rows = np.empty((0, *column.row_shape), column.spec.dtype)
                outputs[column.name] = column.from_rows(no_rows)
        return self._result(query, outputs, is_sampled=False)

    def run_on_cut(self, query: Query) -> QueryResult | None:
        """Answer from the part of the graph that matters, or give `None` if that is most of it."""
        subgraph = subgraphs.cut(self.contents, query, self._max_nodes, self._max_edges)
        return None if subgraph is None else self._run(query, subgraph)

    def run_on_whole_graph(self, query: Query) -> QueryResult:
        return self._run(query, subgraphs.whole_graph(self.contents, query))

    def _run(self, query: Query, subgraph: Subgraph) -> QueryResult:
        wanted, chosen = [], []
        for name, rows in subgraph.nodes.items():
            for column in self.layout.nodes[name].outputs:
                wanted.append((column, subgraph.node_counts[name]))
                chosen.append(rows)
        for name, pairs in query.pairs.items():
            for column in self.layout.pairs[name].outputs:
                wanted.append((column, pairs.shape[1]))
                chosen.append(slice(None))
        all_rows = run_rows(self.predictor, self.predictor.check(subgraph.inputs), wanted)
        outputs = {
            column.name: column.from_rows(all_rows[column.name][rows])
            for (column, _), rows in zip(wanted, chosen, strict=True)
        }
        if self.predictor.decoder.kind is not None:
            check_finite(outputs[self.predictor.decoder.main])
        return self._result(query, outputs, subgraph.is_sampled)

    def _result(self, query: Query, outputs: Arrays, is_sampled: bool) -> QueryResult:
        result = QueryResult(**query.asked)
        decoder = self.predictor.decoder
        if decoder.kind is None:
            in_order = self.predictor.schema.outputs
            result.outputs = {name: outputs[name] for name in in_order if name in outputs}
        elif decoder.main in outputs:
            result.prediction, result.scores = decoder.decode_rows(outputs[decoder.main])
        result.targets, result.warnings = decoder.targets, query.warnings or None
        if query.fanout is not None:
            result.approximate = is_sampled
        return result
