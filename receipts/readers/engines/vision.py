"""Reads Google Cloud Vision's replies to text detection, for pictures and for PDF or TIFF files.

A batch holds responses for files, and a file's response holds one for each page. Any of the three
may be given, and so may a page's `fullTextAnnotation` or `textAnnotations` alone.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from reprlib import repr as show
from typing import Any

from ....base.errors import InputError
from ...document import coordinate, page_number
from ..upright import Word
from .common import PageNumbers, Points, checked_word, quoted

_KEYS = ("responses", "textAnnotations", "fullTextAnnotation")


def recognises(part: Mapping[str, Any]) -> bool:
    """Whether this is a response of Vision, an error from it, or a page's annotations alone."""
    return (
        any(key in part or _snake_case(key) in part for key in _KEYS)
        or isinstance(part.get("error"), Mapping)
        or _is_full_text(part)
        or _is_text_annotation(part)
    )


def words(parts: Sequence[Any]) -> Iterator[tuple[int, Word]]:
    """Yield each word with its page. A failed or incomplete result raises `InputError`."""
    if any(map(_is_text_annotation, parts)):
        parts = [{"textAnnotations": parts}]
    numbers = PageNumbers()
    for response in _page_responses(parts):
        stated = _stated_page(response)
        full_text = response if _is_full_text(response) else _get(response, "fullTextAnnotation")
        if full_text and full_text.get("pages"):
            for sheet in full_text["pages"]:
                page = numbers.add(stated)
                yield from ((page, word) for word in _sheet_words(sheet))
        else:
            page = numbers.add(stated)
            entries = _get(response, "textAnnotations") or []
            if len(entries) == 1 or (not entries and full_text and full_text.get("text")):
                raise InputError("this output of Google Vision has a page's text but no word boxes")
            yield from ((page, word) for word in _annotation_words(entries))


def _is_full_text(part: Mapping[str, Any]) -> bool:
    pages = part.get("pages")
    if not isinstance(pages, list):
        return False
    # Document AI's output looks alike, but its blocks hold no paragraphs.
    sheets = [sheet for sheet in pages if isinstance(sheet, Mapping)]
    blocks = [sheet["blocks"] for sheet in sheets if isinstance(sheet.get("blocks"), list)]
    return any(isinstance(own[0], Mapping) and "paragraphs" in own[0] for own in blocks if own)


def _is_text_annotation(part: Mapping[str, Any]) -> bool:
    return "description" in part and bool(_get(part, "boundingPoly"))


def _page_responses(parts: Sequence[Any]) -> list[Any]:
    """Unwrap batches and files into the responses for single pages."""
    for _ in ("batches", "files"):
        for part in parts:
            _check_error(part)
        _check_all_pages_present([part for part in parts if _get(part, "totalPages")])
        parts = [response for part in parts for response in part.get("responses", [part])]
    for part in parts:
        _check_error(part)
    return list(parts)


def _check_error(response: Any) -> None:
    error = response.get("error") or {}
    code, message = error.get("code"), error.get("message")
    if code or message:  # A response that succeeded may carry an empty error with code 0.
        details = [quoted(message)] if message else []
        details += [f"code {show(code)}"] if code else []
        raise InputError(f"Google Vision reported an error: {', '.join(details)}")


def _check_all_pages_present(file_responses: list[Any]) -> None:
    """Vision answers five pages of a file at a time, so one file may take several responses."""
    files: list[tuple[int, set[int]]] = []  # Each file's total, and the pages that are here.
    for response in file_responses:
        total = page_number(_get(response, "totalPages"), "totalPages")
        stated = [_stated_page(page) for page in response.get("responses", ())]
        earlier_total, present = files[-1] if files else (0, set())
        if total != earlier_total or len(present) >= total or present.intersection(stated):
            present = set()
            files.append((total, present))
        for page in stated:
            present.add(page or len(present) + 1)
    for total, present in files:
        if missing := sorted(set(range(1, total + 1)) - present):
            raise InputError(
                f"it holds {total - len(missing)} of the file's {total} pages (totalPages), and "
                f"lacks {show(missing)}: give Google Vision's responses for all as one JSON list"
            )


def _stated_page(response: Any) -> int | None:
    stated = _get(response.get("context") or {}, "pageNumber")
    return page_number(stated, "pageNumber") if stated else None


def _annotation_words(entries: Sequence[Any]) -> Iterator[Word]:
    for index, entry in enumerate(entries[1:], 1):  # The first entry holds the whole page.
        points = _vertices(_get(entry, "boundingPoly"), {})
        yield checked_word(entry["description"], points, 1, f"textAnnotations[{index}]")


def _sheet_words(sheet: Any) -> Iterator[Word]:
    for block in sheet.get("blocks", ()):
        for paragraph in block.get("paragraphs", ()):
            yield from _paragraph_words(paragraph, sheet)


def _paragraph_words(paragraph: Any, sheet: Any) -> Iterator[Word]:
    """Yield the words as printed. Vision cuts `£3.50` into four, and marks a space by a break."""
    text, points, confidence = "", [], 1.0
    for count, piece in enumerate(paragraph["words"], 1):
        own = _vertices(_get(piece, "boundingBox"), sheet)
        # The left corners stay those of the first piece, and the right ones become this one's.
        points = [points[0], *own[1:3], points[-1]] if points else own
        text += "".join(symbol["text"] for symbol in piece["symbols"])
        confidence *= piece.get("confidence") or 1  # Plain text detection reports 0.
        last_symbol = next(reversed(piece["symbols"]), {})
        has_break = _get(last_symbol.get("property") or {}, "detectedBreak")
        if has_break or count == len(paragraph["words"]):
            yield checked_word(text, points, confidence, f"the word {show(text)}")
            text, points, confidence = "", [], 1.0


def _vertices(polygon: Any, sheet: Any) -> Points:
    """Return the corners. Vision omits a coordinate of 0, and gives shares of a PDF's page."""
    if shares := _get(polygon, "normalizedVertices"):
        width, height = (coordinate(sheet.get(side, 1), side) for side in ("width", "height"))
        return [(p.get("x", 0) * float(width), p.get("y", 0) * float(height)) for p in shares]
    return [(point.get("x", 0), point.get("y", 0)) for point in polygon["vertices"]]


def _get(record: Any, key: str) -> Any:
    """Look up a key as the HTTP API spells it, or in the snake case of Google's Python client."""
    return record.get(key) or record.get(_snake_case(key))


@cache
def _snake_case(key: str) -> str:
    return re.sub("([A-Z])", r"_\1", key).lower()
