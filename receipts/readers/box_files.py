"""Reads SROIE's box files: `x1,y1,x2,y2,x3,y3,x4,y4,text` on each line.

The text may hold commas, and is not usually quoted.
"""

import re
from textwrap import shorten

from ...base.errors import InputError
from ..document import MAX_BOXES, Box, Document, check_limit, coordinate, enclose
from .text_lines import CORNER_CELLS, MAX_TITLE_LINES, Line, is_data_row, separator_of

EXPECTED_KINDS = (
    "Expected a picture, a PDF, or in UTF-8 a JSON document, a box file, "
    "or the output of Tesseract (TSV), Textract or Google Vision"
)

_FORM = "x1,y1,x2,y2,x3,y3,x4,y4,text"
_QUOTED = r'"((?:[^"]|"")*+)"'


def parse_box_file(lines: list[Line]) -> Document:
    """Return a box for each line after any title or header."""
    rows = _without_title(lines)
    check_limit(len(rows), MAX_BOXES, "boxes")
    separator = separator_of(rows[0][1])
    # A spreadsheet pads every row to the same number of cells, and some programs end each with one.
    is_padded = len(rows) > 1 and len({row.count(separator) for _, row in rows}) == 1
    ends_in_separator = len(rows) > 1 and all(row.endswith(separator) for _, row in rows)
    boxes = []
    for number, row in rows:
        *cells, text = row.split(separator, CORNER_CELLS)
        if len(cells) < CORNER_CELLS:
            raise InputError(
                f"line {number}: expected 8 coordinates and a text, "
                f"but found {len(cells) + 1} values"
            )
        if is_padded:
            text = _without_padding(text, separator)
        elif ends_in_separator:
            text = text.removesuffix(separator)
        numbers = [
            coordinate(cell.strip(' "').replace(",", "."), f"line {number}: coordinate {position}")
            for position, cell in enumerate(cells, 1)
        ]
        boxes.append(Box(_unquoted(text, separator), enclose(numbers)))
    return Document(tuple(boxes))


def _without_padding(text: str, separator: str) -> str:
    cells = text.split(separator)
    while cells and cells[-1] in ("", '""'):
        cells.pop()
    return separator.join(cells)


def _unquoted(text: str, separator: str) -> str:
    """Return a row's text. It lies in several cells if a spreadsheet split it at its commas."""
    if re.fullmatch(f"{_QUOTED}(?:{separator}{_QUOTED})*", text.strip()):
        cells = re.findall(_QUOTED, text)
        return ",".join(cells).replace('""', '"')
    return text.replace(separator, ",")


def _without_title(lines: list[Line]) -> list[Line]:
    for index, (number, text) in enumerate(lines[:MAX_TITLE_LINES]):
        if is_data_row(text):
            return lines[index:]
        _check_header(number, text)
    raise InputError(f"no line has the form {_FORM}. {EXPECTED_KINDS}")


def _check_header(number: int, text: str) -> None:
    """Refuse a header of other columns. Such a table would be misread with no error."""
    names = [cell.strip(' "').lower() for cell in text.split(separator_of(text))]
    count = sum(map(bool, names))
    alternates_x_and_y = all(axis in name for axis, name in zip("xy" * 4, names, strict=False))
    if count >= CORNER_CELLS and (count > CORNER_CELLS + 1 or not alternates_x_and_y):
        shown = shorten(", ".join(map(ascii, names)), 80)
        raise InputError(f"line {number}: the columns are {shown}, not {_FORM}")
