"""A document is the text boxes of a receipt. This reads our JSON and SROIE's box files."""

import csv
import io
import math
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from reprlib import repr as _show
from typing import Any

from ..graphs import TooLargeError
from ..graphs.json_text import parse_json
from ..graphs.readers import STDIN, display_name

DOCUMENT_SUFFIXES = (".json", ".txt", ".csv", ".tsv")
MAX_BYTES = 16 * 2**20
MAX_BOXES = 20_000
MAX_CHARACTERS = 200_000
MAX_COORDINATE = 1e9
MAX_PAGE = 10_000

_CORNERS = 8
_NUMBER = re.compile(r'[\s"]*[-+]?[\d.]+[\s"]*')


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
    """Read a file, or JSON from standard input for `-`. A `ValueError` names the file."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            return parse_file(file.read(MAX_BYTES + 1), display_name(path))
    except OSError as error:
        raise ValueError(f"{display_name(path)}: {error.strerror}") from None


def parse_file(data: bytes, name: str) -> Document:
    """A `.json` document, or a box file of any other name. The name stands in for a missing id."""
    try:
        if len(data) > MAX_BYTES:
            raise TooLargeError(f"the file is larger than the limit of {MAX_BYTES >> 20} MB")
        if name == str(STDIN) or name.lower().endswith(".json"):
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
    if not isinstance(corners, list | tuple) or len(corners) != 4:
        raise ValueError(f"{place}.box must be [x0, y0, x1, y1], but is {_show(corners)}")
    if page is not None and (isinstance(page, bool) or page not in range(1, MAX_PAGE + 1)):
        raise ValueError(f"{place}.page must be from 1 to {MAX_PAGE}, but is {_show(page)}")
    numbers = [_coordinate(value, f"{place}.box[{at}]") for at, value in enumerate(corners)]
    return _enclose(text, numbers, int(page or 1))


def _parse_box_file(text: str) -> Document:
    """Each line is `x1,y1,x2,y2,x3,y3,x4,y4,text`, where the text may hold commas."""
    if not text.strip():
        raise ValueError("it is empty")
    boxes = []
    for number, line, separator in _box_lines(text):
        *corners, words = line.split(separator, _CORNERS)
        if len(corners) < _CORNERS:
            raise ValueError(
                f"line {number}: expected 8 coordinates and a text, but found "
                f"{len(corners) + 1} values"
            )
        numbers = [
            _coordinate(value.strip(' "'), f"line {number}: coordinate {at}")
            for at, value in enumerate(corners, 1)
        ]
        boxes.append(_enclose(_unquote(words, separator), numbers))
        if len(boxes) > MAX_BOXES:
            raise TooLargeError(f"the document has more than the limit of {MAX_BOXES:,} boxes")
    if not boxes:
        raise ValueError(
            "no line has the form x1,y1,x2,y2,x3,y3,x4,y4,text; "
            "expected a UTF-8 box file, or a document whose name ends in .json"
        )
    return Document(tuple(boxes))


def _box_lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Number, text and separator of each line, less empty rows and any title or header."""
    separator = None
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if separator is None:
            mark = max("\t;,", key=lambda mark: min(line.count(mark), _CORNERS))
            cells = line.split(mark, _CORNERS)[:_CORNERS]
            # A title may hold a number or two. With more it is a box, even if a damaged one.
            if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > 2:
                separator = mark
        if separator and line.strip(f' \t\n"{separator}'):
            yield number, line.rstrip("\n"), separator


def _unquote(words: str, separator: str) -> str:
    """Undo the quotes that a spreadsheet puts around a text, and the empty cells after it."""
    words = words.strip()
    if len(words) <= csv.field_size_limit() and re.fullmatch(rf'"([^"]|"")*"{separator}*', words):
        return next(csv.reader([words], delimiter=separator))[0]
    return words.rstrip(separator) if words.endswith(2 * separator) else words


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
