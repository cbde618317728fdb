"""Tells the kind of a file from its first bytes."""

import re
from typing import Literal

_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*\{)")
_PICTURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|II[*+]\0|MM\0[*+]|\0...ftyp|GIF8[79]a|BM....\0{4}",
    re.DOTALL,
)
_BLANK = re.compile(rb"(\xef\xbb\xbf)?\s*")
# The version line, any comments, and the first object. A text that only mentions "%PDF-" has none.
_PDF_OPENING = re.compile(rb"%PDF-\d\.\d[ \t]*(?:[\r\n]+|%[^\r\n]*)++\s*\d+\s+\d+\s+obj")
_MAX_BYTES_BEFORE_PDF = 2**16
_ZIP = b"PK\x03\x04"


def scan_kind(data: bytes) -> Literal["picture", "pdf"] | None:
    """Return the kind of a file that has pages to look at, or `None` for any other file."""
    if _PICTURE.match(data):
        return "picture"
    return None if pdf_start(data) is None else "pdf"


def pdf_start(data: bytes) -> int | None:
    """Return the offset at which a PDF starts, or `None` if the file is no PDF.

    A PDF that was saved from a mail or an HTTP reply may still have its headers in front.
    """
    start = data.find(b"%PDF-", 0, _MAX_BYTES_BEFORE_PDF)
    if start < 0 or data.startswith(_ZIP):  # An archive may hold other files beside a PDF.
        return None
    if _BLANK.fullmatch(data, 0, start):
        return start
    return start if _PDF_OPENING.match(data, start, start + 1024) else None


def opens_as_json(data: bytes) -> bool:
    """Whether the file starts as a JSON object or a list of objects does."""
    return bool(_JSON.match(data))
