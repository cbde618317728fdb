"""Reads a document from a file. The file's content, not its name, chooses the reader."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...base.errors import InputError, ModelError, TooLargeError
from ...base.json_text import parse_json
from ...base.paths import STDIN, display_name
from ..document import Document
from .box_files import EXPECTED_KINDS, parse_box_file
from .engines.tesseract import parse_tesseract
from .json_documents import parse_document
from .signatures import opens_as_json, scan_kind
from .text_lines import numbered_lines

if TYPE_CHECKING:
    from .ocr import Ocr

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif")
DOCUMENT_SUFFIXES = (".json", ".txt", ".csv", ".tsv", ".pdf", *PICTURE_SUFFIXES)
ANSWER_TABLES = ("answers.csv", "answers.tsv", "answers.jsonl")
MAX_BYTES = 64 * 2**20
MAX_SCAN_BYTES = 512 * 2**20


def read_bytes(path: Path) -> bytes:
    """Return a file's bytes, or standard input's for `-`, up to just past the limit on size."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES and scan_kind(data):
                data += file.read(MAX_SCAN_BYTES - MAX_BYTES)
            return data
    except OSError as error:
        raise InputError(f"{display_name(path)}: {error.strerror}") from None


def read_document(path: Path, ocr: Callable[[], "Ocr"] | None = None) -> Document:
    """Read a file, or standard input for `-`, as `parse_file` does."""
    return parse_file(read_bytes(path), display_name(path), ocr)


def parse_file(data: bytes, name: str, ocr: Callable[[], "Ocr"] | None = None) -> Document:
    """Return the text boxes of a file's bytes.

    `name` starts each error's message, and is the id of a document that has none.
    `ocr` returns the OCR engine, and is called only if a page needs it.
    """
    try:
        document = _parse_bytes(data, name.lower(), ocr or _default_ocr)
    except (InputError, ModelError) as error:
        raise type(error)(f"{name}: {error}") from None
    except MemoryError:
        raise ModelError(f"{name}: memory ran out while it was read") from None
    return replace(document, id=name) if document.id is None else document


def _parse_bytes(data: bytes, name: str, ocr: Callable[[], "Ocr"]) -> Document:
    is_scan = scan_kind(data) is not None
    limit = MAX_SCAN_BYTES if is_scan else MAX_BYTES
    if len(data) > limit:
        raise TooLargeError(f"the file is larger than the limit of {limit >> 20} MB")
    if is_scan:
        from .scans import read_scan  # Its libraries are slow to import, and text needs none.

        return read_scan(data, ocr)
    if name.endswith(".json") or opens_as_json(data):
        return parse_document(parse_json(data))
    if name.endswith((".pdf", *PICTURE_SUFFIXES)) and data:
        raise InputError("despite its name, it is not a PDF, nor a JPEG, PNG, WebP, TIFF or HEIC")
    try:
        lines = numbered_lines(data)
        return parse_tesseract(lines) or parse_box_file(lines)
    except InputError:
        if b"\0" in data[:1024]:  # A Word file, say. What is wrong with its "lines" means nothing.
            raise InputError(f"this kind of file cannot be read. {EXPECTED_KINDS}") from None
        raise


@cache
def _default_ocr() -> "Ocr":
    from .ocr import Ocr

    return Ocr(None)
