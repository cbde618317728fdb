"""The pieces that an OpenAPI document is built from."""

from collections.abc import Iterable, Mapping
from typing import Any

Json = dict[str, Any]

BOOLEAN = {"type": "boolean"}
INTEGER = {"type": "integer"}
NUMBER = {"type": "number"}
STRING = {"type": "string"}
ID = {"type": ["string", "integer", "null"]}

_ERRORS = {
    400: "Not JSON.",
    401: "The API key is missing or wrong.",
    404: "No such model.",
    408: "The body arrived too slowly.",
    413: "Past a limit.",
    415: "The body is compressed.",
    422: "A bad graph, query or document.",
    500: "The server failed, through no fault of the request's.",
    503: "Busy: retry after the seconds in Retry-After.",
}


def object_of(required: Mapping[str, Json], optional: Mapping[str, Json] | None = None) -> Json:
    """Return the JSON Schema of an object with these properties."""
    properties = {**required, **(optional or {})}
    return {"type": "object", "properties": properties, "required": list(required)}


def array_of(items: Json, length: object = None) -> Json:
    """Return the JSON Schema of an array, whose length is fixed if `length` is an integer."""
    schema = {"type": "array", "items": items}
    if isinstance(length, int):
        schema |= {"minItems": length, "maxItems": length}
    return schema


def query_parameter(name: str, description: str, schema: Json = BOOLEAN) -> Json:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def get_operation(summary: str, answer: Json) -> Json:
    return {"summary": summary, "responses": _responses(answer, [401])}


def post_operation(
    summary: str, *, body: Json, example: Any, answer: Json, parameters: Iterable[Json] = ()
) -> Json:
    content = {"application/json": {"schema": body, "example": example}}
    return {
        "summary": summary,
        "parameters": list(parameters),
        "requestBody": {"required": True, "content": content},
        "responses": _responses(answer, _ERRORS),
    }


def _responses(answer: Json, error_statuses: Iterable[int]) -> Json:
    def response(description: str, schema: Json) -> Json:
        return {"description": description, "content": {"application/json": {"schema": schema}}}

    responses = {"200": response("The answer.", answer)}
    for status in error_statuses:
        responses[str(status)] = response(_ERRORS[status], object_of({"error": STRING}))
    return responses
