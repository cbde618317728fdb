"""Finds the numbers in a text, and reads a quantity."""

import re
from collections.abc import Iterator
from decimal import Decimal
from statistics import mode

from .amounts import DASH, SPACED_AMOUNT

_MAX_LENGTH = 64
_NUMBER = re.compile(
    # A dash between two words or numbers, as in a code or a range, is no minus sign.
    rf"(?:(?<![\w-]){DASH}(?:[$€£¥₹] ?)?)?"
    r"(?:"
    rf"{SPACED_AMOUNT.pattern}"  # 2 480,00
    r"|[1-9]/[2-8](?![\d/.,])"  # 1/2 is one number, though no amount or quantity.
    r"|\d+(?:[.,'\N{RIGHT SINGLE QUOTATION MARK}]\d+|(?:[.,] | [.,])\d\d(?![\d.,]))*"  # 12. 50
    r"|(?<![\w.,])\.\d\d(?!\d)"  # .99
    r")"
    rf"(?:{DASH}(?![\d-]))?"
)
_TWO_DECIMALS = re.compile(r"\d([.,])\d\d(?![.,]?\d)")
_THREE_DIGITS = re.compile(r"-?(?<![\d.,])\d{1,3}[.,]\d{3}(?![.,]?\d)")
_QUANTITY = re.compile(r"(\d+(?:[.,]\d{3})*?)(?:[.,] ?(\d+))?")


def number_spans(text: str, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, int]]:
    """Yield where each number of `text[start:stop]` starts and stops, with its minus sign."""
    for match in _NUMBER.finditer(text, start, len(text) if stop is None else stop):
        yield match.span()


def decimal_mark_of(page: str) -> str | None:
    """Return the mark before the cents of a page's amounts, or `None` if most have no cents."""
    marks = _TWO_DECIMALS.findall(page)
    return mode(marks) if len(marks) > len(_THREE_DIGITS.findall(page)) else None


def without_tax_class(text: str, start: int, stop: int, decimal_mark: str | None) -> int:
    """Return where the amount `text[start:stop]` really stops.

    OCR often runs the digit of a tax class into the amount before it, as in `19,901`. That
    is told from a group of thousands by its mark, which is the page's decimal mark.
    """
    if not _THREE_DIGITS.fullmatch(text, start, stop):
        return stop
    return stop - 1 if text[stop - 4] == decimal_mark else stop


def read_quantity(text: str) -> Decimal | None:
    """Return the one count, weight or rate in a text, or `None` if it has none or several.

    Unlike an amount's, its last mark is always a decimal mark: `1,250` is one and a quarter.
    """
    numbers = _NUMBER.findall(text) if len(text) <= _MAX_LENGTH else []
    match = _QUANTITY.search(numbers[0]) if len(numbers) == 1 and "/" not in numbers[0] else None
    if match is None:
        return None
    match = _QUANTITY.fullmatch(numbers[0][match.start() :].rstrip("-")) or match
    units = re.sub(r"[.,]", "", match[1])
    decimals = (match[2] or "").rstrip("0")
    quantity = Decimal(f"{units}.{decimals}" if decimals else units)
    return -quantity if numbers[0].startswith("-") else quantity
