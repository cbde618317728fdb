"""The route that answers queries about stored graphs.

A look-up is answered at once. Each graph has one thread for cuts, and another for runs of the whole
graph, so that nothing quick waits behind something slow.
"""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from starlette.requests import Request

from ..base.errors import InputError
from ..base.quoting import quote
from ..runtime import QueryResult, StoredGraph
from ..runtime.stored.queries import Query
from . import metrics
from .handlers import query_flag, run_by_size, unless_disconnected
from .json_bodies import parse_body
from .refusals import Refusal
from .responses import Response, encode_json
from .settings import Limits

QUERY_KEYS = ("nodes", "pairs", "add", "fanout")
_COST_OF_A_BYTE = 16  # Finding an id takes far longer than parsing as many bytes of numbers.


class QueryRoutes:
    def __init__(self, graphs: Mapping[str, StoredGraph], limits: Limits) -> None:
        self._graphs = {name: _ServedGraph(name, graph, limits) for name, graph in graphs.items()}

    async def query(self, request: Request, body: bytes) -> Response:
        name = request.path_params["name"]
        if name not in self._graphs:
            raise Refusal(404, f"{name} has no stored graph; serve it with --graph {name}=PATH")
        if query_flag(request, "embeddings"):
            raise InputError(
                f"a stored graph gives no embeddings: post a graph to /v1/models/{name}/predict"
            )
        graph = self._graphs[name]
        answer = await run_by_size(_COST_OF_A_BYTE * len(body), graph.read_or_look_up, body)
        if isinstance(answer, Query):
            answer = await unless_disconnected(request, graph.run(answer))
        return Response(await encode_json(answer.to_json()))


class _ServedGraph:
    def __init__(self, name: str, graph: StoredGraph, limits: Limits) -> None:
        self._graph = graph
        self._max_depth = limits.depth
        self._cut_thread = ThreadPoolExecutor(1, f"{name} cuts")
        self._whole_graph_thread = ThreadPoolExecutor(1, f"{name} whole graph")
        self._look_ups = metrics.QUERIES.labels(name, "look_up")
        self._cuts = metrics.QUERIES.labels(name, "cut")
        self._whole_graph_runs = metrics.QUERIES.labels(name, "whole_graph")

    def read_or_look_up(self, body: bytes) -> Query | QueryResult:
        """Return a body's query or, if that needs no run of the model, its answer."""
        value = parse_body(body, self._max_depth)
        if not isinstance(value, dict):
            raise InputError(f"a query must be an object with nodes or pairs, not {quote(value)}")
        for key in value:
            if key not in QUERY_KEYS:
                raise InputError(f"a query takes {', '.join(QUERY_KEYS)}, but not {quote(key)}")
        query = self._graph.check(*map(value.get, QUERY_KEYS))
        if not query.is_look_up:
            return query
        self._look_ups.inc()
        return self._graph.look_up(query)

    async def run(self, query: Query) -> QueryResult:
        """Run the model for a query. Cancelling this drops work that has not begun."""
        run_on = asyncio.get_running_loop().run_in_executor
        answer = await run_on(self._cut_thread, self._graph.run_on_cut, query)
        if answer is not None:
            self._cuts.inc()
            return answer
        answer = await run_on(self._whole_graph_thread, self._graph.run_on_whole_graph, query)
        self._whole_graph_runs.inc()
        return answer
