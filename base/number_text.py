"""Reads numbers from text, with the decimal and thousands marks of any country."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from .csv_files import pc

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SPACE = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"


def _grouped(mark: str, fraction: str = "") -> str:
    """Return the pattern of a number whose thousands are parted by `mark`."""
    return rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+{fraction}$"


_POINT_OR_THOUSANDS = _grouped(r"\.")  # 1.234
_COMMA_OR_THOUSANDS = _grouped(",")  # 1,234
_POINTS_THEN_COMMA = _grouped(r"\.", r",\d+")  # 1.234,5
_COMMAS_THEN_POINT = _grouped(",", r"\.\d+")  # 1,234.5
_SPACED = _grouped(_SPACE, r"([.,]\d+)?")  # 1 234,5


def parse_numbers(text: Any, separator: str, has_decimal_points: Callable[[], bool]) -> Any:
    """Return an Arrow array of text as float64, with a null where a cell is not plainly a number.

    Args:
        separator: That of the file's cells. Where it is a semicolon, 1,234 is a decimal and 1.234
            may mean 1234. Anywhere else, 1.234 is a decimal and 1,234 may mean either.
        has_decimal_points: Says whether the whole file shows that 1.234 is a decimal. It is
            called only if such a cell stands between semicolons.
    """
    if separator == ";" and _contains(text, b"."):
        is_ambiguous = pc.match_substring_regex(text, _POINT_OR_THOUSANDS)
        if pc.any(is_ambiguous).as_py() and not has_decimal_points():
            text = pc.if_else(is_ambiguous, None, text)
    if _contains(text, b","):
        if separator != ";":
            text = _replace(text, _COMMA_OR_THOUSANDS, None)
        if _contains(text, b"."):
            text = _replace(text, _POINTS_THEN_COMMA, pc.replace_substring(text, ".", ""))
            text = _replace(text, _COMMAS_THEN_POINT, pc.replace_substring(text, ",", ""))
        text = pc.replace_substring(text, ",", ".")
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.float64())
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = _replace(text, _SPACED, pc.replace_substring_regex(text, _SPACE, ""))
    text = _replace(text, "(?i)^true$", "1")
    text = _replace(text, "(?i)^false$", "0")
    return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())


def shows_decimal_points(texts: Iterable[Any]) -> bool:
    """Return whether some cell is plainly a number with a decimal point, and none has a comma."""
    found = False
    for text in texts:
        if pc.any(pc.match_substring(text, ",")).as_py():
            return False
        if not found:
            clear = _replace(text, _POINT_OR_THOUSANDS, None)
            found = bool(pc.any(pc.match_substring_regex(clear, r"^[^.]*\.\d+[^.]*$")).as_py())
    return found


def reads_two_ways(cell: str) -> bool:
    """Return whether the one mark in `cell` could part either thousands or a fraction."""
    return bool(re.match(f"{_POINT_OR_THOUSANDS}|{_COMMA_OR_THOUSANDS}", cell))


def _contains(text: Any, character: bytes) -> bool:
    """Return whether any cell may hold `character`. One search of the buffer beats one a cell."""
    data = text.buffers()[2]
    return data is not None and character in data.to_pybytes()


def _replace(text: Any, pattern: str, replacement: Any) -> Any:
    return pc.if_else(pc.match_substring_regex(text, pattern), replacement, text)
