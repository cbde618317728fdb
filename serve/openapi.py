"""Describes the routes of the models that are loaded: as OpenAPI, and for BentoML's client."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, get_args

import numpy as np

from ..graphs import Schema, TensorSpec
from ..graphs.schema import GRAPHS, NODE_INDICES, NODES, STRUCTURE
from ..receipts.decoding.dates import DateOrder
from ..runtime import Predictor
from .catalogue import Catalogue
from .examples import RECEIPT, example_graph

Json = dict[str, Any]

_ID = {"type": ["string", "integer", "null"]}
_NUMBER, _STRING, _INTEGER = {"type": "number"}, {"type": "string"}, {"type": "integer"}
_PLAIN_ROUTES = {
    "/livez": "Whether the server is alive",
    "/readyz": "Whether every model is loaded and warm",
    "/metrics": "Prometheus metrics",
    "/v2": "The server's name and extensions (Open Inference Protocol)",
}
_REFUSALS = {
    400: "Not JSON.",
    401: "The API key is missing or wrong.",
    404: "No such model.",
    408: "The body arrived too slowly.",
    413: "Past a limit.",
    415: "The body is compressed.",
    422: "A bad graph or document.",
    503: "Busy: retry after the seconds in Retry-After.",
}


def openapi(catalogue: Catalogue) -> Json:
    listing = _object({"models": _array({"type": "object"})}, "models")
    paths = {
        "/v1/receipts": {"post": _receipts(catalogue)},
        "/v1/models": {"get": _operation("The loaded models, their schemas and devices", listing)},
    }
    for path, summary in _PLAIN_ROUTES.items():
        paths[path] = {"get": {"summary": summary, "responses": {"200": {"description": "OK"}}}}
    for name, predictor in catalogue.predictors.items():
        paths[f"/v1/models/{name}/predict"] = {"post": _predict(name, predictor)}
        paths[f"/v2/models/{name}/infer"] = {"post": _infer(name, predictor.schema)}
        about = _operation(f"{name}'s tensors (Open Inference Protocol)", {"type": "object"})
        paths[f"/v2/models/{name}"] = {"get": about}
    return {
        "openapi": "3.1.0",
        "info": {"title": "gnnserve", "version": version("gnnserve")},
        "paths": paths,
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}, {}],
    }


def bentoml_schema(catalogue: Catalogue) -> Json:
    """A client gets the methods `receipts` and, for each model, `predict_NAME`."""

    def route(name: str, path: str, keys: list[str]) -> Json:
        loose = {"type": "object", "properties": {key: {} for key in keys}}
        return {"name": name, "route": path, "input": loose, "output": {}, "batchable": False}

    routes = [route("receipts", "/v1/receipts", ["boxes", "id"])]
    for name, predictor in catalogue.predictors.items():
        method = "predict_" + name.replace("-", "_").replace(".", "_")
        keys = [*_graph(predictor.schema)["properties"], "graphs"]
        routes.append(route(method, f"/v1/models/{name}/predict", keys))
    return {"name": "gnnserve", "type": "service", "routes": routes}


def _object(properties: Mapping[str, Json], *required: str) -> Json:
    return {"type": "object", "properties": properties, "required": list(required)}


def _array(items: Json, length: object = None) -> Json:
    fixed = {"minItems": length, "maxItems": length} if isinstance(length, int) else {}
    return {"type": "array", "items": items} | fixed


def _operation(
    summary: str,
    answer: Json,
    body: Json | None = None,
    example: Any = None,
    flag: Json | None = None,
) -> Json:
    def content(schema: Json) -> Json:
        return {"application/json": {"schema": schema}}

    refusal = content(_object({"error": _STRING}, "error"))
    responses = {"200": {"description": "The answer.", "content": content(answer)}}
    for status in _REFUSALS if body else [401]:
        responses[str(status)] = {"description": _REFUSALS[status], "content": refusal}
    operation: Json = {"summary": summary, "responses": responses}
    if body:
        media = {"application/json": {"schema": body, "example": example}}
        operation["requestBody"] = {"required": True, "content": media}
    if flag:
        operation["parameters"] = [flag | {"in": "query", "schema": {"type": "boolean"}}]
    return operation


def _receipts(catalogue: Catalogue) -> Json:
    corners, page = _array(_NUMBER, 4), {"type": "integer", "minimum": 1}
    boxes = _array(_object({"text": _STRING, "box": corners, "page": page}, "text", "box"))
    text = {"type": ["string", "null"]}
    parts = {"text": _STRING, "value": text, "confidence": _NUMBER}
    parts |= {"boxes": _array(corners), "pages": _array(page)}
    field = _object(parts | {"ambiguous": {"type": "boolean"}, "currency": text}, *parts)
    names = catalogue.extractor.fields
    fields = _object(dict.fromkeys(names, field | {"type": ["object", "null"]}), *names)
    pictures = _array(_object({"page": page, "size": _array(_NUMBER, 2), "url": _STRING}))
    engines = {"type": ["object", "array"], "description": "Textract's or Google Vision's output."}
    operation = _operation(
        "Read a receipt's fields from a picture, a PDF or OCR output",
        _object(
            {"id": _ID, "fields": fields, "boxes": boxes, "pictures": pictures}, "id", "fields"
        ),
        {"anyOf": [_object({"id": _ID, "boxes": boxes}, "boxes"), engines]},
        RECEIPT,
        {"name": "boxes", "description": "Also return every box of the document."},
    )
    queries = {
        "pictures": ("Also return each page of a picture or PDF as a JPEG.", {"type": "boolean"}),
        "date_order": (
            "For a date that the receipt does not settle.",
            {"enum": get_args(DateOrder)},
        ),
    }
    for name, (about, schema) in queries.items():
        operation["parameters"].append(
            {"name": name, "in": "query", "description": about, "schema": schema}
        )
    upload = _object({"file": {"type": "string", "format": "binary"}}, "file")
    operation["requestBody"]["content"]["multipart/form-data"] = {"schema": upload}
    return operation


def _tensor(spec: TensorSpec, missing: bool = False) -> Json:
    """JSON has no NaN, so where a model may give one, a number may be `missing`."""
    kind = {"f": "number", "b": "boolean"}.get(np.dtype(spec.dtype).kind, "integer")
    schema: Json = {"type": [kind, "null"] if missing else kind}
    for axis in reversed(spec.shape):
        schema = _array(schema, axis) | ({"minItems": 1} if axis == NODES else {})
    return schema


def _graph(schema: Schema) -> Json:
    ends = _array(_array({"type": "integer", "minimum": 0})) | {"maxItems": 2}
    arrays = {"x": _array({}), "edge_index": ends} | {
        name: ends if name in NODE_INDICES else _tensor(spec)
        for name, spec in schema.inputs.items()
        if name not in STRUCTURE
    }
    return _object(arrays | {"id": _ID}, *arrays)


def _result(predictor: Predictor) -> Json:
    about, outputs = predictor.interpreter, predictor.schema.outputs
    if about.kind is None:
        tensors = {name: _tensor(spec, missing=True) for name, spec in outputs.items()}
        return _object({"id": _ID, "outputs": _object(tensors, *tensors)}, "id", "outputs")

    def each(entry: Json, level: object) -> Json:
        return entry if level == GRAPHS else _array(entry)

    size, label = outputs[about.main].shape[1], {"enum": predictor.classes}
    values = _NUMBER if size == 1 else _array(_NUMBER, size)
    entry = {"class": label, "labels": _array(label), "value": values}[about.kind]
    parts = {"id": _ID, "prediction": each(entry, about.level)}
    if about.kind != "value":
        parts["scores"] = each(_array(_NUMBER, size), about.level)
    level, width = outputs["embeddings"].shape
    return _object(parts | {"embeddings": each(_array(_NUMBER, width), level)}, *parts)


def _predict(name: str, predictor: Predictor) -> Json:
    graph, result = _graph(predictor.schema), _result(predictor)
    failure = _object({"id": _ID, "error": _STRING}, "id", "error")
    embeddings = {"name": "embeddings", "description": "Also return the embeddings."}
    return _operation(
        f"Run {name} on one graph, or on a list",
        {"anyOf": [result, _object({"results": _array({"anyOf": [result, failure]})}, "results")]},
        {"anyOf": [graph, _object({"graphs": _array(graph)}, "graphs")]},
        example_graph(predictor.schema),
        embeddings if predictor.interpreter.kind else None,
    )


def _infer(name: str, schema: Schema) -> Json:
    parts = {"name": _STRING, "shape": _array(_INTEGER), "datatype": _STRING}
    tensors = _array(_object(parts | {"data": {"type": "array"}}, *parts))
    arrays = {key: np.array(value) for key, value in example_graph(schema).items() if key != "id"}
    inputs = [
        {"name": key, "shape": array.shape, "data": array.ravel()}
        | {"datatype": "FP32" if array.dtype.kind == "f" else "INT64"}
        for key, array in arrays.items()
    ]
    asked = _array(_object({"name": _STRING}, "name"))
    return _operation(
        f"Run {name} on one graph (Open Inference Protocol)",
        _object(
            {"model_name": _STRING, "id": _STRING, "outputs": tensors}, "model_name", "outputs"
        ),
        _object({"id": _STRING, "inputs": tensors, "outputs": asked}, "inputs"),
        {"inputs": inputs},
    )
