"""Reads a document from parsed JSON: our own format, or an OCR engine's."""

from collections.abc import Mapping
from reprlib import repr as show
from typing import Any

from ...base.errors import InputError
from ..document import MAX_BOXES, Box, Document, check_limit, coordinate, enclose, page_number
from .engines import parse_json_output


def parse_document(record: Any) -> Document:
    """Read `{"boxes": [{"text": ..., "box": [x0, y0, x1, y1]}]}`, or an OCR engine's JSON."""
    if not (isinstance(record, Mapping) and "boxes" in record):
        return parse_json_output(record)
    if not isinstance(record["boxes"], list | tuple):
        raise InputError('a document must be an object with a "boxes" list')
    check_limit(len(record["boxes"]), MAX_BOXES, "boxes")
    name = record.get("id")
    if isinstance(name, bool) or not isinstance(name, str | int | None):
        raise InputError(f"id must be a string or an integer, but is {show(name)}")
    boxes = (_parse_box(box, f"boxes[{index}]") for index, box in enumerate(record["boxes"]))
    return Document(tuple(boxes), name)


def _parse_box(record: Any, place: str) -> Box:
    if not isinstance(record, Mapping):
        raise InputError(f'{place} must be an object with "text" and "box", but is {show(record)}')
    for key in ("text", "box"):
        if key not in record:
            raise InputError(f'{place} has no "{key}"')
    text, corners = record["text"], record["box"]
    if not isinstance(text, str):
        raise InputError(f"{place}.text must be a string, but is {show(text)}")
    if hasattr(corners, "tolist"):  # An array or a tensor, from a caller in Python.
        corners = corners.tolist()
    if not isinstance(corners, list | tuple) or len(corners) != 4:
        raise InputError(f"{place}.box must be [x0, y0, x1, y1], but is {show(corners)}")
    page = page_number(record.get("page"), f"{place}.page")
    numbers = [coordinate(value, f"{place}.box[{index}]") for index, value in enumerate(corners)]
    return Box(text, enclose(numbers), page)
