"""Puts the descriptions of all routes together."""

from collections.abc import Iterable
from importlib.metadata import version

from ..catalogue import Catalogue
from ..query_routes import QUERY_KEYS
from .graphs import graph_keys, infer_operation, predict_operation
from .parts import Json, array_of, get_operation, object_of
from .queries import query_operation
from .receipts import receipts_operation

_PLAIN_ROUTES = {
    "/livez": "Whether the server is alive",
    "/readyz": "Whether every model is loaded and warm, and every stored graph scored",
    "/metrics": "Prometheus metrics",
    "/v2": "The server's name and extensions (Open Inference Protocol)",
}
_ANY_OBJECT = {"type": "object"}


def openapi(catalogue: Catalogue) -> Json:
    """Return the OpenAPI 3.1 document of a server."""
    models = object_of({"models": array_of(_ANY_OBJECT)})
    paths = {
        "/v1/receipts": {"post": receipts_operation(catalogue.extractor)},
        "/v1/models": {
            "get": get_operation("The loaded models, their schemas and devices", models)
        },
    }
    for path, summary in _PLAIN_ROUTES.items():
        paths[path] = {"get": {"summary": summary, "responses": {"200": {"description": "OK"}}}}
    for name, predictor in catalogue.predictors.items():
        size = catalogue.example_sizes[name]
        paths[f"/v1/models/{name}/predict"] = {"post": predict_operation(name, predictor, size)}
        paths[f"/v2/models/{name}/infer"] = {"post": infer_operation(name, predictor.schema, size)}
        for suffix, subject in (("", "tensors"), ("/config", "configuration")):
            summary = f"{name}'s {subject} (Open Inference Protocol)"
            paths[f"/v2/models/{name}{suffix}"] = {"get": get_operation(summary, _ANY_OBJECT)}
    for name, graph in catalogue.graphs.items():
        paths[f"/v1/models/{name}/query"] = {"post": query_operation(name, graph)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "gnnserve", "version": version("gnnserve")},
        "paths": paths,
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}, {}],
    }


def bentoml_schema(catalogue: Catalogue) -> Json:
    """Return what gives BentoML's client its methods: `receipts`, `predict_NAME`, `query_NAME`."""
    routes = [_client_method("receipts", "/v1/receipts", ["boxes", "id"])]
    for name, predictor in catalogue.predictors.items():
        suffix = name.replace("-", "_").replace(".", "_")
        arguments = [*graph_keys(predictor.schema), "graphs"]
        routes.append(_client_method(f"predict_{suffix}", f"/v1/models/{name}/predict", arguments))
        if name in catalogue.graphs:
            routes.append(_client_method(f"query_{suffix}", f"/v1/models/{name}/query", QUERY_KEYS))
    return {"name": "gnnserve", "type": "service", "routes": routes}


def _client_method(name: str, path: str, arguments: Iterable[str]) -> Json:
    """Describe a method whose arguments have no types, so that the server does the checking."""
    body = {"type": "object", "properties": {argument: {} for argument in arguments}}
    return {"name": name, "route": path, "input": body, "output": {}, "batchable": False}
