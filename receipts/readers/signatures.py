"""Tells pictures and PDFs from other files by their first bytes."""

import re
from typing import Literal

_OPENS_AS_PICTURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|II[*+]\0|MM\0[*+]|\0...ftyp|GIF8[79]a|BM....\0{4}",
    re.DOTALL,
)
_OPENS_AS_PDF = re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-")


def scan_kind(data: bytes) -> Literal["picture", "pdf"] | None:
    """Return the kind of a file that has pages to look at, or `None` for any other file."""
    if _OPENS_AS_PICTURE.match(data):
        return "picture"
    return "pdf" if _OPENS_AS_PDF.match(data) else None
