"""The table of HTTP routes, and the steps that every request goes through."""

import asyncio
import hmac
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect, Request
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from . import metrics
from .admission import Admission, Ticket
from .catalogue import Catalogue
from .graph_routes import GraphRoutes
from .handlers import Handler, constant
from .openapi import bentoml_schema, openapi
from .pages import pages
from .query_routes import QueryRoutes
from .receipt_routes import ReceiptRoutes
from .refusals import Refusal, error_response
from .responses import Response, json_response
from .settings import Limits

_CLIENT_GONE = 499  # nginx's status for it. Only /metrics ever shows it.
# The default threads may all be busy with large bodies, just when the metrics matter most.
_METRICS_THREAD = ThreadPoolExecutor(1, "metrics")


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str  # It may hold {name}, for a model's name.
    pattern: re.Pattern[str]
    handler: Handler


class Api:
    """The ASGI application of one worker."""

    def __init__(self, catalogue: Catalogue, limits: Limits, key: str) -> None:
        self._key = key.encode()
        self._admission = Admission(limits)
        self._graphs = GraphRoutes(catalogue.predictors, limits)
        queries = QueryRoutes(catalogue.graphs, limits)
        receipts = ReceiptRoutes(catalogue.extractor_name, catalogue.extractor, limits)

        server = {
            "name": "gnnserve",
            "version": version("gnnserve"),
            "extensions": ["binary_tensor_data", "model_configuration"],
        }
        handlers: dict[tuple[str, str], Handler] = {
            ("POST", "/v1/models/{name}/predict"): self._graphs.predict,
            ("POST", "/v1/models/{name}/query"): queries.query,
            ("POST", "/v1/receipts"): receipts.read_receipt,
            ("GET", "/v1/models"): _constant_json({"models": catalogue.describe()}),
            ("GET", "/metrics"): _metrics,
            ("GET", "/docs.json"): _constant_json(openapi(catalogue)),
            ("GET", "/schema.json"): _constant_json(bentoml_schema(catalogue)),
            ("GET", "/v2"): _constant_json(server),
            ("GET", "/v2/"): _constant_json(server),
        }
        for model in ("/v2/models/{name}", "/v2/models/{name}/versions/1"):
            handlers["POST", f"{model}/infer"] = self._graphs.infer
            handlers["GET", f"{model}/ready"] = self._graphs.ready
            handlers["GET", f"{model}/config"] = self._graphs.config
            handlers["GET", model] = self._graphs.metadata

        public = pages() | {
            "/v2/health/live": json_response({"live": True}),
            "/v2/health/ready": json_response({"ready": True}),
        }
        for path, response in public.items():
            handlers["GET", path] = constant(response)
        self._public_paths = set(public)
        self._routes = [
            Route(method, path, compile_path(path)[0], handler)
            for (method, path), handler in handlers.items()
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        with Ticket(self._admission) as ticket:
            label, response = await self._answer(Request(scope, receive), ticket)
            metrics.record_request(label, response.status, time.perf_counter() - began)
            ticket.hold_bytes(response.size)
            await response.send(send)

    async def _answer(self, request: Request, ticket: Ticket) -> tuple[str, Response]:
        """Return the route's label in the metrics, and the answer, whatever goes wrong."""
        label = "unknown"  # Never the caller's own text, or labels would pile up.
        try:
            self._check_key(request)
            route = self._find_route(request)
            label = route.path
            if "name" in request.path_params:
                label = label.replace("{name}", self._graphs.model_of(request).name)
            body = await ticket.read_body(request) if route.method == "POST" else b""
            return label, await route.handler(request, body)
        except ClientDisconnect:
            return label, Response([], status=_CLIENT_GONE)
        except Exception as error:
            return label, error_response(error, label)

    def _check_key(self, request: Request) -> None:
        if not self._key or request.scope["path"] in self._public_paths:
            return
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(token.strip().encode("latin-1"), self._key)
        if scheme.lower() != "bearer" or not is_right:
            message = "send the API key as Authorization: Bearer KEY"
            raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})

    def _find_route(self, request: Request) -> Route:
        method = "GET" if request.method == "HEAD" else request.method
        for route in self._routes:
            if match := route.pattern.match(request.scope["path"]):
                if method != route.method:
                    raise Refusal(405, f"this route takes {route.method}", {"Allow": route.method})
                request.scope["path_params"] = match.groupdict()
                return route
        raise Refusal(404, "no such route; /docs lists them")


def _constant_json(value: Any) -> Handler:
    return constant(json_response(value))


async def _metrics(request: Request, body: bytes) -> Response:
    text = await asyncio.get_running_loop().run_in_executor(_METRICS_THREAD, metrics.render)
    return Response([text], CONTENT_TYPE_LATEST)
