"""Reads a document from a file of any kind that we know, going by what is in it."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from reprlib import repr as show
from typing import TYPE_CHECKING, Any

from ...base.errors import InputError, TooLargeError
from ...base.json_text import parse_json
from ...base.paths import STDIN, display_name
from ..document import MAX_BOXES, Box, Document, check_limit, coordinate, enclose, page_number
from . import engines
from .box_files import box_rows
from .signatures import scan_kind

if TYPE_CHECKING:
    from .ocr import Ocr

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif")
DOCUMENT_SUFFIXES = (".json", ".txt", ".csv", ".tsv", ".pdf", *PICTURE_SUFFIXES)
ANSWER_TABLES = ("answers.csv", "answers.tsv", "answers.jsonl")
MAX_BYTES = 64 * 2**20
MAX_SCAN_BYTES = 512 * 2**20

_OPENS_AS_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*\{)")

OpenOcr = Callable[[], "Ocr"]


def read_bytes(path: Path) -> bytes:
    """A file, or standard input for `-`, up to just past the limit for its kind."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
            more = len(data) > MAX_BYTES and scan_kind(data)
            return data + file.read(MAX_SCAN_BYTES - MAX_BYTES) if more else data
    except OSError as error:
        raise InputError(f"{display_name(path)}: {error.strerror}") from None


def read_document(path: Path, ocr: OpenOcr | None = None) -> Document:
    """Read a file, or standard input for `-`. A `ValueError` names the file."""
    return parse_file(read_bytes(path), display_name(path), ocr)


def parse_file(data: bytes, name: str, ocr: OpenOcr | None = None) -> Document:
    """The name stands in for a missing id. `ocr` is called only if a page needs it."""
    try:
        document = _parse_bytes(data, name.lower(), ocr or _default_ocr)
    except ValueError as error:
        raise type(error)(f"{name}: {error}") from None
    return replace(document, id=name) if document.id is None else document


def parse_document(record: Any) -> Document:
    """Our `{"boxes": [{"text": ..., "box": [x0, y0, x1, y1]}]}`, or an OCR engine's JSON."""
    if not (isinstance(record, Mapping) and "boxes" in record):
        return engines.parse_json_output(record)
    if not isinstance(record["boxes"], list | tuple):
        raise InputError('a document must be an object with a "boxes" list')
    check_limit(len(record["boxes"]), MAX_BOXES, "boxes")
    name = record.get("id")
    if isinstance(name, bool) or not isinstance(name, str | int | None):
        raise InputError(f"id must be a string or a whole number, but is {show(name)}")
    boxes = (_parse_box(box, f"boxes[{number}]") for number, box in enumerate(record["boxes"]))
    return Document(tuple(boxes), name)


def _parse_bytes(data: bytes, name: str, ocr: OpenOcr) -> Document:
    kind = scan_kind(data)
    limit = MAX_SCAN_BYTES if kind else MAX_BYTES
    if len(data) > limit:
        raise TooLargeError(f"the file is larger than the limit of {limit >> 20} MB")
    if kind:
        from .scans import read_scan  # Only a scan is worth the time that its libraries take.

        return read_scan(data, ocr)
    if name.endswith(".json") or _OPENS_AS_JSON.match(data):
        return parse_document(parse_json(data))
    if name.endswith((".pdf", *PICTURE_SUFFIXES)) and data:
        raise InputError("despite its name, it is not a PDF, nor a JPEG, PNG, WebP, TIFF or HEIC")
    text = data.decode("utf-8-sig", errors="replace")
    return engines.parse_tesseract(text) or _parse_box_file(text)


@cache
def _default_ocr() -> "Ocr":
    from .ocr import Ocr

    return Ocr("auto", None)


def _parse_box(record: Any, place: str) -> Box:
    if not isinstance(record, Mapping):
        raise InputError(f'{place} must be an object with "text" and "box", but is {show(record)}')
    for key in ("text", "box"):
        if key not in record:
            raise InputError(f'{place} has no "{key}"')
    text, corners = record["text"], record["box"]
    if not isinstance(text, str):
        raise InputError(f"{place}.text must be a string, but is {show(text)}")
    corners = corners.tolist() if hasattr(corners, "tolist") else corners
    if not isinstance(corners, list | tuple) or len(corners) != 4:
        raise InputError(f"{place}.box must be [x0, y0, x1, y1], but is {show(corners)}")
    page = page_number(record.get("page"), f"{place}.page")
    numbers = [coordinate(value, f"{place}.box[{at}]") for at, value in enumerate(corners)]
    return Box(text, enclose(numbers), page)


def _parse_box_file(text: str) -> Document:
    boxes = []
    for line, corners, words in box_rows(text):
        numbers = [
            coordinate(c, f"line {line}: coordinate {at}") for at, c in enumerate(corners, 1)
        ]
        boxes.append(Box(words, enclose(numbers)))
        if len(boxes) > MAX_BOXES:
            raise TooLargeError(f"the document has more than the limit of {MAX_BOXES:,} boxes")
    return Document(tuple(boxes))
