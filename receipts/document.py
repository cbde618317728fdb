"""A document is the text boxes of a receipt. This reads our JSON and SROIE's box files."""

import math
import re
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from reprlib import repr as _show
from typing import Any

from ..graphs import TooLargeError
from ..graphs.json_text import parse_json
from ..graphs.readers import STDIN, display_name
from .box_files import box_rows

DOCUMENT_SUFFIXES = (".json", ".txt", ".csv", ".tsv")
MAX_BYTES = 16 * 2**20
MAX_BOXES = 20_000
MAX_CHARACTERS = 200_000
MAX_COORDINATE = 1e9
MAX_PAGE = 10_000

_OPENS_AS_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*\{")


@dataclass(frozen=True, slots=True)
class Box:
    """A piece of text and where it is: left, top, right, bottom, on a page counted from 1."""

    text: str
    corners: tuple[float, float, float, float]
    page: int = 1


@dataclass(frozen=True, slots=True)
class Document:
    """Boxes in any order, at any scale."""

    boxes: tuple[Box, ...]
    id: str | int | None = None

    def __post_init__(self) -> None:
        _check_limit(len(self.boxes), MAX_BOXES, "boxes")
        _check_limit(sum(len(box.text) for box in self.boxes), MAX_CHARACTERS, "characters")


def read_document(path: Path) -> Document:
    """Read a file, or standard input for `-`. A `ValueError` names the file."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            return parse_file(file.read(MAX_BYTES + 1), display_name(path))
    except OSError as error:
        raise ValueError(f"{display_name(path)}: {error.strerror}") from None


def parse_file(data: bytes, name: str) -> Document:
    """A JSON document or a box file. The name stands in for a missing id."""
    try:
        if len(data) > MAX_BYTES:
            raise TooLargeError(f"the file is larger than the limit of {MAX_BYTES >> 20} MB")
        if name.lower().endswith(".json") or _OPENS_AS_JSON.match(data):
            document = parse_document(parse_json(data))
        else:
            document = _parse_box_file(data.decode("utf-8-sig", errors="replace"))
    except ValueError as error:
        raise type(error)(f"{name}: {error}") from None
    return replace(document, id=name) if document.id is None else document


def parse_document(record: Any) -> Document:
    """Check `{"boxes": [{"text": ..., "box": [x0, y0, x1, y1], "page": 1}], "id": ...}`."""
    if not isinstance(record, Mapping) or not isinstance(record.get("boxes"), list | tuple):
        raise ValueError('a document must be an object with a "boxes" list')
    _check_limit(len(record["boxes"]), MAX_BOXES, "boxes")
    name = record.get("id")
    if isinstance(name, bool) or not isinstance(name, str | int | None):
        raise ValueError(f"id must be a string or a whole number, but is {_show(name)}")
    boxes = (_parse_box(box, f"boxes[{number}]") for number, box in enumerate(record["boxes"]))
    return Document(tuple(boxes), name)


def _parse_box(record: Any, place: str) -> Box:
    if not isinstance(record, Mapping):
        raise ValueError(f'{place} must be an object with "text" and "box", but is {_show(record)}')
    for key in ("text", "box"):
        if key not in record:
            raise ValueError(f'{place} has no "{key}"')
    text, corners, page = record["text"], record["box"], record.get("page")
    if not isinstance(text, str):
        raise ValueError(f"{place}.text must be a string, but is {_show(text)}")
    corners = corners.tolist() if hasattr(corners, "tolist") else corners
    if not isinstance(corners, list | tuple) or len(corners) != 4:
        raise ValueError(f"{place}.box must be [x0, y0, x1, y1], but is {_show(corners)}")
    if page is not None and (isinstance(page, bool) or page not in range(1, MAX_PAGE + 1)):
        raise ValueError(f"{place}.page must be from 1 to {MAX_PAGE}, but is {_show(page)}")
    numbers = [_coordinate(value, f"{place}.box[{at}]") for at, value in enumerate(corners)]
    return _enclose(text, numbers, int(page or 1))


def _parse_box_file(text: str) -> Document:
    boxes = []
    for line, corners, words in box_rows(text):
        numbers = [
            _coordinate(c, f"line {line}: coordinate {at}") for at, c in enumerate(corners, 1)
        ]
        boxes.append(_enclose(words, numbers))
        if len(boxes) > MAX_BOXES:
            raise TooLargeError(f"the document has more than the limit of {MAX_BOXES:,} boxes")
    return Document(tuple(boxes))


def _coordinate(value: Any, place: str) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isnan(number):
        raise ValueError(f"{place} is {_show(value)}, which is not a number")
    if abs(number) > MAX_COORDINATE:
        raise ValueError(f"{place} is {_show(value)}, past the limit of ±{MAX_COORDINATE:,.0f}")
    return int(number) if number.is_integer() else number


def _enclose(text: str, points: list[float], page: int = 1) -> Box:
    xs, ys = points[0::2], points[1::2]
    return Box(text, (min(xs), min(ys), max(xs), max(ys)), page)


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLargeError(f"the document has {count:,} {what}, past the limit of {limit:,}")
