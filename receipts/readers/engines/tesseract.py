"""Reads Tesseract's TSV, which has a header from its command and none from its library."""

import csv
from collections.abc import Iterator
from itertools import islice

from ....base.errors import InputError
from ...document import MAX_BOXES, Box, Document, coordinate, page_number
from ..text_lines import MAX_TITLE_LINES, Line, is_data_row, separator_of
from .common import PageNumbers, doubt_of

_COLUMNS: list[str] = [
    *("level", "page_num", "block_num", "par_num", "line_num", "word_num"),
    *("left", "top", "width", "height", "conf", "text"),
]
_REQUIRED = {"left", "top", "width", "height", "text"}
_PAGE_LEVEL = 1
_WORD_LEVEL = 5


def parse_tesseract(lines: list[Line]) -> Document | None:
    """Return the words of Tesseract's TSV, or `None` if the lines are something else."""
    top = lines[:MAX_TITLE_LINES]
    for index, (_, text) in enumerate(top):
        names = [cell.lower() for cell in _cells(text)]
        if _REQUIRED.issubset(names):
            return _document(lines[index + 1 :], names, text)
    rows = [index for index, (_, text) in enumerate(top) if is_data_row(text)]
    fitting = [index for index in rows if _is_tesseract_row(_cells(top[index][1]))]
    if 2 * len(fitting) > len(rows):
        return _document(lines[rows[0] :], _COLUMNS, top[fitting[0]][1])
    return None


def _cells(text: str) -> list[str]:
    return [cell.strip(' "') for cell in text.split(separator_of(text))]


def _is_tesseract_row(cells: list[str]) -> bool:
    """Whether a row has Tesseract's columns. Only a word has a word number, a score and a text."""
    try:
        level, *counts, _, _, _, _, confidence = (float(c.replace(",", ".")) for c in cells[:11])
    except ValueError:
        return False
    if len(counts) < 5:
        return False
    if level == _WORD_LEVEL:
        return min(counts) >= 1 and -1 <= confidence <= 100 and len(cells) >= len(_COLUMNS)
    return level in range(_PAGE_LEVEL, _WORD_LEVEL) and counts[-1] == 0 and confidence == -1


def _document(lines: list[Line], names: list[str], first_line: str) -> Document:
    separator = separator_of(first_line)
    # Tesseract never quotes, and a word may start with a quote. A spreadsheet does quote.
    is_unquoted = separator == "\t" and not first_line.startswith('"')
    quoting = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL

    def rows() -> Iterator[tuple[str, list[str]]]:
        for number, text in lines:
            try:
                yield (
                    f"line {number}",
                    next(csv.reader([text], delimiter=separator, quoting=quoting)),
                )
            except csv.Error as error:
                raise InputError(f"line {number}: {error}") from None

    return Document(tuple(islice(_boxes(rows(), names), MAX_BOXES + 1)))


def _boxes(rows: Iterator[tuple[str, list[str]]], names: list[str]) -> Iterator[Box]:
    """Yield a box for each word. Several outputs may follow each other, each with its page 1."""
    numbers = PageNumbers()
    for place, row in rows:
        if [cell.strip().lower() for cell in row] == names:
            numbers.end_output()
            continue
        if len(row) < len(names) - 1:  # An editor may trim the last cell, if it is empty.
            raise InputError(f"{place}: expected {len(names)} cells, but found {len(row)}")
        cells = dict(zip(names, row, strict=False))
        text = cells.get("text", "")
        opens_page = _number(cells, "level", place, "0") == _PAGE_LEVEL
        if not (text.strip() or opens_page):
            continue
        stated = page_number(_number(cells, "page_num", place, "1"), f"{place}: page_num")
        page = numbers.of_entry(stated, opens_page)
        if text.strip():
            yield _box(cells, page, place)


def _box(cells: dict[str, str], page: int, place: str) -> Box:
    left, top, width, height = (
        _number(cells, name, place) for name in ("left", "top", "width", "height")
    )
    corners = (left, top, left + abs(width), top + abs(height))
    confidence = _number(cells, "conf", place, "100") / 100
    return Box(cells["text"], corners, page, doubt=doubt_of(confidence))


def _number(cells: dict[str, str], name: str, place: str, default: str = "") -> float:
    return coordinate(cells.get(name, default).replace(",", "."), f"{place}: {name}")
