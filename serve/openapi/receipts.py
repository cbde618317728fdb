"""Describes the route that reads receipts."""

from typing import get_args

from ...receipts import Extractor
from ...receipts.decoding.dates import DateOrder
from ...receipts.decoding.tables import TABLES
from ..examples import RECEIPT
from .parts import (
    BOOLEAN,
    ID,
    NUMBER,
    STRING,
    Json,
    array_of,
    object_of,
    post_operation,
    query_parameter,
)

_CORNERS = array_of(NUMBER, 4)
_PAGE = {"type": "integer", "minimum": 1}
_STRING_OR_NULL = {"type": ["string", "null"]}
_BOXES = array_of(object_of({"text": STRING, "box": _CORNERS}, {"page": _PAGE}))
_PICTURES = array_of(object_of({}, {"page": _PAGE, "size": array_of(NUMBER, 2), "url": STRING}))
_FIELD = object_of(
    required={
        "text": STRING,
        "value": _STRING_OR_NULL,
        "confidence": NUMBER,
        "boxes": array_of(_CORNERS),
        "pages": array_of(_PAGE),
    },
    optional={"ambiguous": BOOLEAN, "currency": _STRING_OR_NULL, "currency_inferred": BOOLEAN},
)
_FIELD_OR_NULL = _FIELD | {"type": ["object", "null"]}
_BALANCED = {
    "type": ["boolean", "null"],
    "description": "Whether the items, discounts, taxes and tip come to the total. It is null if "
    "that cannot be told.",
}
_OCR_OUTPUT = {"type": ["object", "array"], "description": "Textract's or Google Vision's output."}
_UPLOAD = object_of({"file": {"type": "string", "format": "binary"}})
_PARAMETERS = [
    query_parameter("boxes", "Also return every box of the document."),
    query_parameter("pictures", "Also return each page of a picture or PDF as a JPEG."),
    query_parameter(
        "date_order",
        "How to read a date such as 03/04/2026, where the receipt itself does not say.",
        {"enum": get_args(DateOrder)},
    ),
]


def receipts_operation(extractor: Extractor) -> Json:
    receipt = {
        "id": ID,
        "fields": object_of(dict.fromkeys(extractor.fields, _FIELD_OR_NULL)),
        "items": _table("items", "What the receipt charges for.", extractor),
        "taxes": _table("taxes", "The lines of tax, with their rates in percent.", extractor),
        "balanced": _BALANCED,
        "warnings": array_of(STRING),
    }
    operation = post_operation(
        "Read a receipt's fields, items and taxes from a picture, a PDF or OCR output",
        body={"anyOf": [object_of({"boxes": _BOXES}, {"id": ID}), _OCR_OUTPUT]},
        example=RECEIPT,
        answer=object_of(receipt, {"boxes": _BOXES, "pictures": _PICTURES}),
        parameters=_PARAMETERS,
    )
    operation["requestBody"]["content"]["multipart/form-data"] = {"schema": _UPLOAD}
    return operation


def _table(name: str, description: str, extractor: Extractor) -> Json:
    if not extractor.reads_tables:
        description = f"Always empty, as this server's model reads no {name}."
    row = object_of(dict.fromkeys(TABLES[name], _FIELD_OR_NULL))
    return array_of(row) | {"description": description}
