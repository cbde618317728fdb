"""Clues to where a receipt is from, for the two things that it may leave unsaid."""

import re
from typing import Literal

_STATES = (
    "AL|AK|AZ|AR|CA|CO|CT|DE|DC|FL|GA|HI|ID|IL|IN|IA|KS|KY|LA|ME|MD|MA|MI|MN|MS|MO|MT|NE|NV|NH|NJ|"
    "NM|NY|NC|ND|OH|OK|OR|PA|PR|RI|SC|SD|TN|TX|UT|VT|VA|WA|WV|WI|WY"
).replace("O", "[O0]")  # OCR cannot tell them apart.
# "ID 12345" is Idaho only after a comma. Patterns are compiled on first use.
_CLUES = {
    "CAD": r"(?<![A-Z\d])[ABCEGHJ-NPRSTVXY]\d[A-Z] \d[A-Z]\d\b|\b(HST|QST|TPS|TVQ)\b",
    "AUD": r"\bA\.?B\.?N\b|\b(NSW|VIC|QLD) ?\d{4}\b",
    "USD": rf"[A-Z]{{3}}(, ?| (?!ID|[O0]R|IN|C[O0]))({_STATES})[.,]? ?\d{{5}}(?!\d)"
    rf"|[A-Z]{{3}}, ({_STATES})$",
    "": r"(?<![\d-])(\(\d{3}\) ?|[2-9]\d\d[-.])\d{3}[-.]\d{4}(?!\d)",  # A North American phone.
}


def dollar_of(page: str) -> str | None:
    """Which dollar `$` is, if an address or a tax on the page tells."""
    return _clue(page) or None


def likely_date_order(page: str) -> Literal["dmy", "mdy"]:
    return "mdy" if _clue(page) in ("USD", "CAD", "") else "dmy"


def _clue(page: str) -> str | None:
    page = page.upper()
    return next((code for code, clue in _CLUES.items() if re.search(clue, page, re.M)), None)
