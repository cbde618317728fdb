"""SROIE's box files: `x1,y1,x2,y2,x3,y3,x4,y4,text` on each line; the text may hold commas."""

import io
import re
from collections.abc import Iterator
from textwrap import shorten

from ...base.errors import InputError

_CORNERS = 8
_FORM = "x1,y1,x2,y2,x3,y3,x4,y4,text"
_NUMBER = re.compile(r'[\s"]*[-+]?[\d.,]+[\s"]*')
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def box_rows(text: str) -> Iterator[tuple[int, list[str], str]]:
    """Each box's line number, its eight coordinates as written, and its text."""
    if not text.strip():
        raise InputError("it is empty")
    separator, lines = _box_lines(text)
    # A spreadsheet pads every row to the same number of cells, and some programs end each with one.
    padded = len({line.count(separator) for _, line in lines}) == 1 and len(lines) > 1
    ended = all(line.endswith(separator) for _, line in lines) and len(lines) > 1
    for number, line in lines:
        *corners, words = line.split(separator, _CORNERS)
        if len(corners) < _CORNERS:
            raise InputError(
                f"line {number}: expected 8 coordinates and a text, "
                f"but found {len(corners) + 1} values"
            )
        words = words.rstrip(separator) if padded else words.removesuffix(separator * ended)
        quoted = _QUOTED.fullmatch(words.strip())
        # Text in several cells was once split at its commas.
        words = quoted[1].replace('""', '"') if quoted else words.replace(separator, ",")
        yield number, [corner.strip(' "').replace(",", ".") for corner in corners], words


def _box_lines(text: str) -> tuple[str, list[tuple[int, str]]]:
    """The separator and the numbered lines, less empty rows and any title or header."""
    separator, lines = "", []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not separator:
            mark = max("\t;,", key=lambda mark: min(line.count(mark), _CORNERS))
            cells = line.split(mark)
            # A title may hold a number or two. With more it is a box, even if a damaged one.
            if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells[:_CORNERS]) > 2:
                separator = mark
            else:
                _check_header(number, [cell.strip(' \n"').lower() for cell in cells])
        if separator and line.strip(f' \t\n"{separator}'):
            lines.append((number, line.rstrip("\n")))
    if not lines:
        raise InputError(
            f"no line has the form {_FORM}. Expected a picture, a PDF, or in UTF-8 a JSON "
            "document, a box file, or the output of Tesseract (TSV), Textract or Google Vision"
        )
    return separator, lines


def _check_header(number: int, names: list[str]) -> None:
    """Other tools' tables also start with numbers, and would be misread without a word."""
    count = sum(map(bool, names))
    fits = all(axis in name for axis, name in zip("xy" * 4, names, strict=False))
    if count >= _CORNERS and (count > _CORNERS + 1 or not fits):
        shown = shorten(", ".join(map(ascii, names)), 80)
        raise InputError(f"line {number}: the columns are {shown}, not {_FORM}")
