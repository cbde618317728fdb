"""Finds the currency of an amount."""

import re

from .countries import dollar_of

_CODE_OF_SIGN = {
    "US$": "USD",
    "CA$": "CAD",
    "C$": "CAD",
    "AU$": "AUD",
    "A$": "AUD",
    "NZ$": "NZD",
    "S$": "SGD",
    "HK$": "HKD",
    "R$": "BRL",
    "RM": "MYR",
    "RP": "IDR",
    "ZŁ": "PLN",
    "€": "EUR",
    "EURO": "EUR",
    "EUROS": "EUR",
    "£": "GBP",
    "₹": "INR",
    "฿": "THB",
}
# This is not all of ISO 4217, in which the words ALL, CUP, PEN and TOP are currencies too.
_CODES = {*_CODE_OF_SIGN.values(), *"AED CHF CNY CZK DKK HUF JPY KRW MXN NOK PHP SEK ZAR".split()}
_LONGEST_FIRST = sorted({*_CODE_OF_SIGN, *_CODES}, key=lambda name: (-len(name), name))
_NAMES = "|".join(map(re.escape, _LONGEST_FIRST))
# A sign anywhere, or a name with no letter on either side.
_CURRENCY = rf"[€£₹฿]|(?<![^\W\d])(?:{_NAMES})(?![^\W\d])"


def read_currency(text: str, line: str = "", page: str = "") -> str | None:
    """Return the ISO 4217 code beside the amount, or else the only one on the page."""
    for near in (text, line):
        if found := _codes_in(near):
            return found[0]
        if "$" in near:  # Some tills print it for any currency, so the page must tell.
            break
    if "$" in page and (dollar := dollar_of(page)):
        return dollar
    on_page = set(_codes_in(page))
    if "$" in text + line:
        on_page -= {"EUR", "GBP", "INR"}
    return on_page.pop() if len(on_page) == 1 else None


def is_currency(word: str) -> bool:
    """Whether a word is a currency's code or sign."""
    return word.upper() in _LONGEST_FIRST


def _codes_in(text: str) -> list[str]:
    return [_CODE_OF_SIGN.get(name) or name for name in re.findall(_CURRENCY, text.upper())]
