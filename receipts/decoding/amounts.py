"""Reads a printed amount, and the currency that goes with it."""

import re
from decimal import Decimal

from .countries import dollar_of

_LONGEST = 64
_SIGNS = {"US$": "USD", "CA$": "CAD", "C$": "CAD", "AU$": "AUD", "A$": "AUD", "NZ$": "NZD"}
_SIGNS |= {"S$": "SGD", "HK$": "HKD", "R$": "BRL", "RM": "MYR", "RP": "IDR", "ZŁ": "PLN"}
_SIGNS |= {"€": "EUR", "EURO": "EUR", "EUROS": "EUR", "£": "GBP", "₹": "INR", "฿": "THB"}
# Not all of ISO 4217, where ALL, CUP, PEN and TOP are currencies too.
_CODES = {
    *_SIGNS.values(),
    *["AED", "CHF", "CNY", "CZK", "DKK", "HUF", "JPY", "KRW", "MXN", "NOK", "PHP", "SEK", "ZAR"],
}
_NAMES = "|".join(map(re.escape, sorted({*_SIGNS, *_CODES}, key=lambda name: (-len(name), name))))
_CURRENCY = rf"[€£₹฿]|(?<![^\W\d])(?:{_NAMES})(?![^\W\d])"
# With a decimal point, the 2 of "2 480.00" is more often a count.
SPACED_AMOUNT = re.compile(r"(?<![\d.,:/])[1-9]\d{0,2}(?: \d{3}){1,2},\d\d(?!\d)")
_PLAIN = re.compile(r"\d+(\.\d\d?)?")
_NEGATIVE = re.compile(r"^\D*[-\N{MINUS SIGN}]|\d(-| ?CR)$|^[^\d)]*\(.*\d\D*\)")


def read_amount(text: str) -> Decimal | None:
    if len(text) > _LONGEST:
        return None
    if _PLAIN.fullmatch(text):
        return Decimal(text)
    joined = re.sub(r"(?<=\d) ?([.,]) ?(?=\d)", r"\1", text)
    joined = re.sub(r"(?<=[^\W\d])\.", " ", joined)  # The stop in "Rs.50" is no decimal point.
    joined = re.sub(r"(?<=\d)[.,]-+", ".00", joined)  # As in "14,-".
    numbers = re.findall(r"\d*[.,]?\d+(?:[.,'\N{RIGHT SINGLE QUOTATION MARK}]\d+|\s\d{3})*", joined)
    if len(numbers) != 1:
        return None
    if _PLAIN.fullmatch(numbers[0]):
        amount = Decimal(numbers[0])
    else:  # Only grouped digits and decimal commas are worth the 25 ms that this import takes.
        from price_parser import Price

        amount = Price.fromstring(re.sub(r"[^\d.,]", "", numbers[0])).amount
    return -amount if amount and _NEGATIVE.search(joined) else amount


def read_currency(text: str, line: str = "", page: str = "") -> str | None:
    """The ISO 4217 code beside the amount, or else the only one on the page."""
    for near in (text, line):
        if found := _currencies(near):
            return found[0]
        if "$" in near:  # Which some tills print for any currency.
            break
    named = set(_currencies(page))
    if "$" in page and (dollar := dollar_of(page)):
        return dollar
    if "$" in text + line:
        named -= {"EUR", "GBP", "INR"}
    return named.pop() if len(named) == 1 else None


def _currencies(text: str) -> list[str]:
    return [_SIGNS.get(name) or name for name in re.findall(_CURRENCY, text.upper())]
