"""The HTTP routes."""

import asyncio
import hmac
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from ..base.json_text import to_json
from ..receipts.decoding.dates import checked_order
from ..receipts.readers.files import parse_document, scan_kind
from . import metrics, open_inference
from .admission import Admission
from .catalogue import Catalogue
from .examples import RECEIPT
from .graph_models import GraphModel
from .openapi import bentoml_schema, openapi
from .receipt_reading import Question, ReceiptReader
from .refusals import Refusal
from .settings import Limits

T = TypeVar("T")
Handler = Callable[[Request], Awaitable[Response]]

_STATIC = Path(__file__).with_name("static")
_PAGES = {"/": "index.html", "/docs": "docs.html"}
_MEDIA = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"
_SMALL = 2**17  # Bytes or values that are quicker to handle than to hand to a thread.
_CLIENT_GONE = 499


class Api:
    """An ASGI application."""

    def __init__(self, catalogue: Catalogue, limits: Limits, key: str) -> None:
        self._key, self._admission = key.encode(), Admission(limits)
        self._models = {n: GraphModel(n, p, limits) for n, p in catalogue.predictors.items()}
        self._receipts = ReceiptReader(
            catalogue.extractor_name, catalogue.extractor, self._admission, limits
        )

        about = {"name": "gnnserve", "version": version("gnnserve")}
        public: dict[str, Handler] = {
            **{path: _static(_STATIC / name) for path, name in _PAGES.items()},
            **{f"/static/{path.name}": _static(path) for path in _STATIC.iterdir()},
            "/static/example.json": _constant(RECEIPT),
            "/v2/health/live": _constant({"live": True}),
            "/v2/health/ready": _constant({"ready": True}),
        }
        routes: dict[tuple[str, str], Handler] = {
            ("POST", "/v1/models/{name}/predict"): self._predict,
            ("POST", "/v1/receipts"): self._read_receipt,
            ("GET", "/v1/models"): _constant({"models": catalogue.describe()}),
            ("GET", "/metrics"): _metrics,
            ("GET", "/docs.json"): _constant(openapi(catalogue)),
            ("GET", "/schema.json"): _constant(bentoml_schema(catalogue)),
            ("GET", "/v2"): _constant(about | {"extensions": ["binary_tensor_data"]}),
        }
        for model in ("/v2/models/{name}", "/v2/models/{name}/versions/1"):
            routes["POST", f"{model}/infer"] = self._infer
            routes["GET", f"{model}/ready"] = self._model_ready
            routes["GET", model] = self._model_metadata
        routes |= {("GET", path): handler for path, handler in public.items()}
        self._public = set(public)
        self._routes = [(compile_path(p)[0], m, p, handler) for (m, p), handler in routes.items()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, request, route = time.perf_counter(), Request(scope, receive), "unknown"
        try:
            try:
                route, handler = self._find(request)
                response = await handler(request)
            except ValueError as error:
                raise Refusal.of(error) from None
        except Refusal as refusal:
            response = _json({"error": str(refusal)}, refusal.status, refusal.headers)
            metrics.REFUSALS.labels(refusal.status).inc()
        except ClientDisconnect:
            response = Response(status_code=_CLIENT_GONE)
        if (name := request.path_params.get("name")) in self._models:
            route = route.replace("{name}", str(name))
        metrics.REQUESTS.labels(route, response.status_code).inc()
        metrics.LATENCY.labels(route).observe(time.perf_counter() - began)
        await response(scope, receive, send)

    def _find(self, request: Request) -> tuple[str, Handler]:
        path = request.scope["path"]
        if self._key and path not in self._public:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(token.strip().encode("latin-1"), self._key)
            if scheme.lower() != "bearer" or not right:
                message = "send the API key as Authorization: Bearer KEY"
                raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})
        for pattern, method, route, handler in self._routes:
            if found := pattern.match(path):
                if request.method.replace("HEAD", "GET") != method:
                    raise Refusal(405, f"this route takes {method}", {"Allow": method})
                request.scope["path_params"] = found.groupdict()
                return route, handler
        raise Refusal(404, "no such route; /docs lists them")

    def _model(self, request: Request) -> GraphModel:
        name = request.path_params["name"]
        if name not in self._models:
            known = ", ".join(self._models) or "none"
            raise Refusal(404, f"no graph model is named {name!r:.70}; there are: {known}")
        return self._models[name]

    async def _predict(self, request: Request) -> Response:
        model = self._model(request)

        def check(body: bytes) -> tuple[bool, list[Any]]:
            value = self._admission.parse(body)
            if isinstance(value, dict) and "graphs" in value:
                return True, model.check_all(value["graphs"])
            return False, [model.check(value)]

        async with self._admission.body(request) as body:
            several, graphs = await _sized(len(body), check, body)
            outcomes = await _while_wanted(
                request, model.answer(graphs, _flag(request, "embeddings"))
            )
            if not several and isinstance(outcomes[0], ValueError):
                raise Refusal.of(outcomes[0])
            results = [
                {"id": g.id, "error": str(o)} if isinstance(o, ValueError) else o.to_json()
                for g, o in zip(graphs, outcomes, strict=True)
            ]
            return await _sized(len(body), _json, {"results": results} if several else results[0])

    async def _infer(self, request: Request) -> Response:
        model = self._model(request)

        def check(body: bytes) -> tuple[open_inference.Inference, Any]:
            length = request.headers.get(open_inference.HEADER_LENGTH, str(len(body)))
            if not (length.isascii() and length.isdigit() and int(length[:20]) <= len(body)):
                raise Refusal(400, f"{open_inference.HEADER_LENGTH} is not within the body")
            header, binary = (
                self._admission.parse(body[: int(length)]),
                memoryview(body)[int(length) :],
            )
            inference = open_inference.decode(header, binary, model.predictor)
            return inference, model.check(inference.arrays)

        async with self._admission.body(request) as body:
            inference, graph = await _sized(len(body), check, body)
            embeddings = "embeddings" in inference.outputs and bool(
                model.predictor.interpreter.kind
            )
            (outcome,) = await _while_wanted(request, model.answer([graph], embeddings))
            if isinstance(outcome, ValueError):
                raise Refusal.of(outcome)
            arguments = (model.name, model.predictor, inference, outcome)
            header, blobs = await _sized(len(body), open_inference.encode, *arguments)
        if not blobs:
            return Response(header, media_type="application/json")
        length = {open_inference.HEADER_LENGTH: str(len(header))}
        return Response(b"".join([header, *blobs]), 200, length, "application/octet-stream")

    async def _model_metadata(self, request: Request) -> Response:
        model = self._model(request)
        return _json(open_inference.model_metadata(model.name, model.predictor))

    async def _model_ready(self, request: Request) -> Response:
        return _json({"name": self._model(request).name, "ready": True})

    async def _read_receipt(self, request: Request) -> Response:
        order = checked_order(request.query_params.get("date_order"))
        extras = _flag(request, "boxes"), _flag(request, "pictures")
        async with self._admission.body(request) as body:
            source, name = body, "file"
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                source, name = await _upload(request, body)
            elif not scan_kind(body):
                record = await _sized(len(body), self._admission.parse, body)
                source = await _sized(len(body), parse_document, record)
            question = Question(source, name, order, *extras)
            return _json(await _while_wanted(request, self._receipts.answer(question)))


async def _sized(size: int, work: Callable[..., T], *arguments: Any) -> T:
    """Large work goes to a thread, so that the event loop keeps turning."""
    return work(*arguments) if size < _SMALL else await asyncio.to_thread(work, *arguments)


async def _while_wanted(request: Request, work: Awaitable[T]) -> T:
    """Once the body is read, the only message left to receive is that the client has gone."""
    answer, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answer, gone), return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        gone.cancel()


async def _upload(request: Request, body: bytes) -> tuple[bytes, str]:
    async def stream() -> AsyncGenerator[bytes, None]:
        yield body

    try:
        form = await MultiPartParser(request.headers, stream(), max_files=1, max_fields=8).parse()
    except (MultiPartException, ValueError) as error:
        raise Refusal(400, f"the body is not multipart with one file: {error}") from None
    try:
        if not isinstance(file := form.get("file"), UploadFile):
            raise ValueError("the upload has no file named file; with curl, use -F file=@PATH")
        return await file.read(), file.filename or "file"
    finally:
        await form.close()


def _flag(request: Request, name: str) -> bool:
    value = (
        request.query_params.get(name, "false").lower() if request.scope["query_string"] else "0"
    )
    if value not in ("true", "false", "1", "0"):
        raise ValueError(f"{name} must be true or false")
    return value in ("true", "1")


def _json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


async def _metrics(request: Request) -> Response:
    return Response(await asyncio.to_thread(metrics.render), media_type=CONTENT_TYPE_LATEST)


def _constant(value: Any) -> Handler:
    return _fixed(to_json(value), "application/json", {})


def _static(path: Path) -> Handler:
    headers = {"Content-Security-Policy": _PAGE_POLICY, "X-Content-Type-Options": "nosniff"}
    return _fixed(path.read_bytes(), _MEDIA[path.suffix], headers)


def _fixed(body: bytes, media_type: str, headers: dict[str, str]) -> Handler:
    async def handler(request: Request) -> Response:
        return Response(body, 200, headers, media_type)

    return handler
