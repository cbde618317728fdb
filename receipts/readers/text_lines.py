"""Splits a text table into lines, for the readers of box files and of Tesseract's TSV."""

import io
import re

from ...base.errors import InputError, TooLargeError
from ..document import MAX_CHARACTERS

MAX_LINES = 1_100_000  # A spreadsheet may save all its 1,048,576 rows, most of them empty.
MAX_TITLE_LINES = 100
CORNER_CELLS = 8

_MAX_LINE_LENGTH = 2 * MAX_CHARACTERS
_NUMBER = re.compile(r'[\s"]*[-+]?[\d.,]+[\s"]*')

Line = tuple[int, str]  # Its number, from 1, and its text.


def numbered_lines(data: bytes) -> list[Line]:
    """Return the lines that hold more than separators. Bytes that are not UTF-8 become U+FFFD."""
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise TooLargeError(f"the file has more than the limit of {MAX_LINES:,} lines")
    lines = []
    for number, text in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace"), 1):
        if len(text) > _MAX_LINE_LENGTH:
            raise TooLargeError(
                f"line {number} is longer than the limit of {MAX_CHARACTERS:,} characters"
            )
        if text.strip(' \t\n",;'):
            lines.append((number, text.rstrip("\n")))
    if not lines:
        raise InputError("it is empty")
    return lines


def separator_of(text: str) -> str:
    """Return the tab, semicolon or comma that parts a line's first cells.

    Commas come last, as numbers and the text after them may hold any number of those.
    """
    return max("\t;,", key=lambda mark: min(text.count(mark), CORNER_CELLS))


def is_data_row(text: str) -> bool:
    """Whether a line is a row of numbers, even a damaged one. A title may hold a number or two."""
    cells = text.split(separator_of(text), CORNER_CELLS)[:CORNER_CELLS]
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > 2
