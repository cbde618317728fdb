"""Finds the currency of an amount: from a sign on the receipt, or else from its country."""

import re
from datetime import date
from typing import NamedTuple

from .country_hints import guess_countries

# What each sign, in upper case, may stand for. OCR often drops an accent, as in KC and ZL.
_SIGNS = {
    "US$": "USD",
    "CA$|C$": "CAD",
    "AU$|A$": "AUD",
    "NZ$": "NZD",
    "S$": "SGD",
    "HK$": "HKD",
    "NT$": "TWD",
    "R$": "BRL",
    "RM": "MYR",
    "RP": "IDR",
    "ZŁ|ZL": "PLN",
    "KČ|KC": "CZK",
    "KN|KUNA": "HRK",
    "FT": "HUF",
    "LEI": "RON",
    "RMB|元": "CNY",
    "€|EURO|EUROS|ΕΥΡΩ": "EUR",
    "£": "GBP",
    "₹": "INR",
    "฿": "THB",
    "₺": "TRY",
    "₩": "KRW",
    "₱": "PHP",
    "₪": "ILS",
    "₫": "VND",
    "₴": "UAH",
    "$|\N{FULLWIDTH DOLLAR SIGN}": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP",
    "KR": "SEK NOK DKK ISK",
    "¥|\N{FULLWIDTH YEN SIGN}": "CNY JPY",
    "RS|₨": "INR PKR LKR NPR",
}
_CODES_OF_SIGN = {
    sign: frozenset(codes.split()) for signs, codes in _SIGNS.items() for sign in signs.split("|")
}
# Bahrain's BHD is left out, as it ends the name of every Malaysian company.
THREE_DECIMALS = frozenset({"JOD", "KWD", "OMR", "TND"})
# This is not all of ISO 4217, in which the words ALL, CUP, PEN, TOP and TRY are currencies too.
_WORDS_TOO = {"TRY", "RON", "ARS", "COP"}
_CODES = THREE_DECIMALS.union({"AED", "BGN", "CHF", "ZAR"}, *_CODES_OF_SIGN.values()) - _WORDS_TOO
_CODES_OF_SIGN |= {code: frozenset({code}) for code in _CODES}
# These are also units or initials. Away from the total, they count only beside a price.
_SHORT_WORDS = {"ZL", "KC", "KN", "FT", "LEI", "KR", "RS"}
_USUAL_CODE = {"RS": "INR", "₨": "INR"}  # Where the country is not known.
_MAX_CONVERSION_MENTIONS = 2  # A total in a second currency, and its rate.

_SIGN = re.compile(
    "|".join(
        # A name has no letter on either side, and a symbol may stand anywhere. "RM #" is a room.
        rf"(?<![^\W\d]){re.escape(sign)}(?![^\W\d]|\.? ?#)"
        if sign[0].isalpha()
        else re.escape(sign)
        for sign in sorted(_CODES_OF_SIGN, key=lambda sign: (-len(sign), sign))
    )
)
_PRICE = re.compile(r"\d[.,]\d\d")


class Currency(NamedTuple):
    """An ISO 4217 code, and whether it is a guess that the receipt does not print."""

    code: str | None
    is_inferred: bool = False


def find_currency(text: str, line: str = "", page: str = "", day: date | None = None) -> Currency:
    """Return the currency of the amount `text`, which is on `line` of a receipt from `day`.

    A sign beside the amount decides. Failing that, the rest of the `page` and its country do.
    """
    text, line, page = text.upper(), line.upper(), page.upper()
    beside = _sign_beside(text, line, page)
    if beside and len(_CODES_OF_SIGN[beside]) == 1:
        return Currency(min(_CODES_OF_SIGN[beside]))

    local = _currency_of_country(page, day)
    on_page = _signs_on(page)
    codes = [min(_CODES_OF_SIGN[sign]) for sign in on_page if len(_CODES_OF_SIGN[sign]) == 1]
    if any(local in _CODES_OF_SIGN[sign] for sign in ([beside] if beside else on_page)):
        return Currency(local)
    if beside:
        # Some tills print $ for any currency, but none that has a well-known sign of its own.
        fitting = set(codes) - {"EUR", "GBP", "INR"} if beside == "$" else _CODES_OF_SIGN[beside]
        if len(printed := fitting.intersection(codes)) == 1:
            return Currency(min(printed))
        return Currency(_USUAL_CODE.get(beside), is_inferred=beside in _USUAL_CODE)
    # A foreign currency that is hardly mentioned is the total converted for a visitor.
    if local and len(on_page) <= _MAX_CONVERSION_MENTIONS:
        return Currency(local, is_inferred=True)
    return Currency(codes[0] if len(set(codes)) == 1 else None)


def read_currency(text: str, line: str = "", page: str = "") -> str | None:
    """Return the code that `find_currency` finds."""
    return find_currency(text, line, page).code


def is_currency(word: str) -> bool:
    """Whether a word is a currency's code or sign."""
    return word.upper() in _CODES_OF_SIGN


def _sign_beside(text: str, line: str, page: str) -> str | None:
    """Return the sign that is nearest to the amount on its line, or where it is printed again."""
    if sign := _SIGN.search(text):
        return sign[0]
    amount = re.compile(rf"(?<![\d.,]){re.escape(text)}(?!\d)")
    for candidate in (line, *filter(amount.search, page.split("\n"))):
        if signs := list(_SIGN.finditer(candidate)):
            if not re.search(r"\d", candidate[signs[-1].end() :]):
                signs.reverse()  # Signs follow their amounts here, so the later one wins a tie.
            start = max(candidate.find(text), 0)
            stop = start + len(text)
            gaps = [max(start - sign.end(), sign.start() - stop) for sign in signs]
            return signs[gaps.index(min(gaps))][0]
    return None


def _signs_on(page: str) -> list[str]:
    """Return each sign on the page, as often as it is printed."""
    signs = []
    for line in page.split("\n"):
        has_price = _PRICE.search(line) is not None
        signs += [sign for sign in _SIGN.findall(line) if has_price or sign not in _SHORT_WORDS]
    return signs


def _currency_of_country(page: str, day: date | None) -> str | None:
    """Return the one currency that the page's likely countries had on `day`, or have today."""
    countries = guess_countries(page)
    if not countries:
        return None
    from babel.numbers import get_territory_currencies  # Most totals have a sign beside them.

    # While a country changes its currency it has two, and the new one is listed last.
    codes = {code for country in countries for code in get_territory_currencies(country, day)[-1:]}
    return codes.pop() if len(codes) == 1 else None
