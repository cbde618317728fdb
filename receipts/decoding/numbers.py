"""Finds the numbers in a text, and reads a quantity."""

import re
from collections.abc import Iterator
from decimal import Decimal

_MAX_LENGTH = 64
_MINUS = r"[-\N{MINUS SIGN}\N{EN DASH}]"
_NUMBER = re.compile(
    # A dash between two words or numbers, as in a code or a range, is no minus sign.
    rf"(?:(?<![\w-]){_MINUS}(?:[$€£¥₹] ?)?)?"
    r"(?:"
    r"(?<![\d.,:/])[1-9]\d{0,2}(?: \d{3}){1,2},\d\d(?!\d)"  # 2 480,00
    r"|\d+(?:[.,'\N{RIGHT SINGLE QUOTATION MARK}]\d+|(?:[.,] | [.,])\d\d(?![\d.,]))*"  # 12. 50
    r"|(?<![\w.,])\.\d\d(?!\d)"  # .99
    r")"
    rf"(?:{_MINUS}(?![\d-]))?"
)
_QUANTITY = re.compile(r"(\d+(?:[.,]\d{3})*?)(?:[.,] ?(\d+))?")


def number_spans(text: str, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, int]]:
    """Yield where each number of `text[start:stop]` starts and stops, with its minus sign."""
    for match in _NUMBER.finditer(text, start, len(text) if stop is None else stop):
        yield match.span()


def read_quantity(text: str) -> Decimal | None:
    """Return the one count, weight or rate in a text, or `None` if it has none or several.

    Unlike an amount's, its last mark is always a decimal mark: `1,250` is one and a quarter.
    """
    numbers = _NUMBER.findall(text) if len(text) <= _MAX_LENGTH else []
    match = _QUANTITY.search(numbers[0]) if len(numbers) == 1 else None
    if match is None:
        return None
    match = _QUANTITY.fullmatch(numbers[0][match.start() :].rstrip("-")) or match
    units = re.sub(r"[.,]", "", match[1])
    decimals = (match[2] or "").rstrip("0")
    quantity = Decimal(f"{units}.{decimals}" if decimals else units)
    return -quantity if numbers[0].startswith("-") else quantity
