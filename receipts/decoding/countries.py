"""Guesses from a receipt's address which dollar it means, and the order of its dates."""

import re
from typing import Literal

_STATES = (
    "AL|AK|AZ|AR|CA|CO|CT|DE|DC|FL|GA|HI|ID|IL|IN|IA|KS|KY|LA|ME|MD|MA|MI|MN|MS|MO|MT|NE|NV|NH|NJ|"
    "NM|NY|NC|ND|OH|OK|OR|PA|PR|RI|SC|SD|TN|TX|UT|VT|VA|WA|WV|WI|WY"
).replace("O", "[O0]")  # OCR cannot tell the letter from the digit.
# Postcodes and the names of taxes, tried in this order. "ID 12345" is Idaho only after a comma.
_CLUES = {
    "Canada": r"(?<![A-Z\d])[ABCEGHJ-NPRSTVXY]\d[A-Z] \d[A-Z]\d\b|\b(HST|QST|TPS|TVQ)\b",
    "Australia": r"\bA\.?B\.?N\b|\b(NSW|VIC|QLD) ?\d{4}\b",
    "United States": rf"[A-Z]{{3}}(, ?| (?!ID|[O0]R|IN|C[O0]))({_STATES})[.,]? ?\d{{5}}(?!\d)"
    rf"|[A-Z]{{3}}, ({_STATES})$",
    "North America": r"(?<![\d-])(\(\d{3}\) ?|[2-9]\d\d[-.])\d{3}[-.]\d{4}(?!\d)",  # A phone.
}
_DOLLARS = {"Canada": "CAD", "Australia": "AUD", "United States": "USD"}
_MONTH_FIRST = ("Canada", "United States", "North America")


def dollar_of(page: str) -> str | None:
    """Return which dollar `$` is, if an address or a tax on the page tells."""
    return _DOLLARS.get(_region(page) or "")


def likely_date_order(page: str) -> Literal["dmy", "mdy"]:
    """Return month first for a North American receipt, and day first for any other."""
    return "mdy" if _region(page) in _MONTH_FIRST else "dmy"


def _region(page: str) -> str | None:
    page = page.upper()
    return next((name for name, clue in _CLUES.items() if re.search(clue, page, re.M)), None)
