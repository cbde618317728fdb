"""The routes that run and describe graph models: ours under /v1, and KServe's under /v2."""

from collections.abc import Mapping
from typing import Any

from starlette.requests import Request

from ..base.errors import InputError
from ..runtime import Predictor, Result
from .graph_models import CheckedGraph, GraphModel
from .handlers import query_flag, run_by_size, unless_disconnected
from .json_bodies import parse_body
from .open_inference import answers, description, requests
from .refusals import Refusal
from .responses import Response, encode_json, json_response
from .settings import Limits

_SMILES_COST = 1000  # A character of SMILES takes about as long to read as so many of JSON.


class GraphRoutes:
    def __init__(self, predictors: Mapping[str, Predictor], limits: Limits) -> None:
        self._limits = limits
        self._models = {
            name: GraphModel(name, predictor, limits) for name, predictor in predictors.items()
        }

    def model_of(self, request: Request) -> GraphModel:
        """Return the model that the request's path names."""
        name = request.path_params["name"]
        if name not in self._models:
            known = ", ".join(self._models) or "none"
            raise Refusal(404, f"no graph model is named {name!r:.70}; there are: {known}")
        return self._models[name]

    async def predict(self, request: Request, body: bytes) -> Response:
        """Answer one graph, or a list of them in which each bad graph gets its own error."""
        model = self.model_of(request)
        with_embeddings = query_flag(request, "embeddings")
        size = len(body) * (_SMILES_COST if model.predictor.schema.molecule_features else 1)
        is_list, graphs = await run_by_size(size, self._read_graphs, model, body)
        outcomes = await unless_disconnected(request, model.answer(graphs, with_embeddings))
        if is_list:
            answer = {"results": list(map(_list_entry, graphs, outcomes))}
        elif isinstance(outcomes[0], InputError):
            raise outcomes[0]
        else:
            answer = outcomes[0].to_json()
        return Response(await encode_json(answer))

    async def infer(self, request: Request, body: bytes) -> Response:
        """Answer one graph or a merged batch. One bad graph fails the whole request."""
        model = self.model_of(request)
        header_length = request.headers.get(requests.HEADER_LENGTH)
        inference = await run_by_size(
            len(body), requests.decode, body, header_length, model.predictor, self._limits
        )
        # A few bytes of `ptr` can hold many graphs, and each costs as much as some JSON does.
        size = len(body) + 100 * len(inference.graphs)
        graphs = await run_by_size(size, model.check_all, inference.graphs)
        _raise_first_error([graph.arrays for graph in graphs])
        outcomes = await unless_disconnected(
            request, model.answer(graphs, inference.with_embeddings)
        )
        _raise_first_error(outcomes)
        results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        answer, binary = await run_by_size(size, answers.encode, model, inference, results)
        header = await encode_json(answer)
        if not binary:
            return Response(header)
        headers = {requests.HEADER_LENGTH: str(sum(map(len, header)))}
        return Response([*header, *binary], "application/octet-stream", headers=headers)

    async def metadata(self, request: Request, body: bytes) -> Response:
        model = self.model_of(request)
        return json_response(description.model_metadata(model.name, model.predictor))

    async def config(self, request: Request, body: bytes) -> Response:
        model = self.model_of(request)
        return json_response(description.model_config(model.name, model.predictor))

    async def ready(self, request: Request, body: bytes) -> Response:
        return json_response({"name": self.model_of(request).name, "ready": True})

    def _read_graphs(self, model: GraphModel, body: bytes) -> tuple[bool, list[CheckedGraph]]:
        """Return whether the body is a list of graphs, and its graphs."""
        value = parse_body(body, self._limits.depth)
        if model.is_list_of_graphs(value):
            return True, model.check_all(value["graphs"])
        return False, [model.check(value)]


def _list_entry(graph: CheckedGraph, outcome: Result | InputError) -> dict[str, Any]:
    if isinstance(outcome, InputError):
        return {"id": graph.id, "error": str(outcome)}
    return outcome.to_json()


def _raise_first_error(outcomes: list[Any]) -> None:
    for number, outcome in enumerate(outcomes):
        if isinstance(outcome, InputError):
            raise type(outcome)(f"graph {number}: {outcome}") if len(outcomes) > 1 else outcome
