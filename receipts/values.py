"""Reads a field's printed text as a typed value."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

from dateutil import parser as dates

Kind = Literal["text", "date", "amount"]

# Only signs that name one currency: "$" does not.
_CURRENCIES = {"RM": "MYR", "€": "EUR", "£": "GBP", "US$": "USD", "S$": "SGD", "₹": "INR"}
_LONGEST = 64


def typed(kind: Kind, text: str, context: str = "") -> dict[str, Any]:
    """`value`, which is `None` if it cannot be read, and what else the kind has to say.

    `context` is the text of the boxes around an amount, where its currency may stand.
    """
    if kind == "date":
        day_first, month_first = _read_date(text, day_first=True), _read_date(text, day_first=False)
        return {
            "value": day_first.isoformat() if day_first else None,
            "ambiguous": bool(day_first and month_first and day_first != month_first),
        }
    if kind == "amount":
        amount = _read_amount(text)
        return {
            "value": None if amount is None else f"{amount:f}",
            "currency": _read_currency(text) or _read_currency(context),
        }
    return {"value": text}


def normalised(kind: Kind, text: str) -> str | Decimal:
    """What two texts share when they say the same: case and spaces aside, amounts as numbers."""
    amount = _read_amount(text) if kind == "amount" else None
    return "".join(text.casefold().split()) if amount is None else amount


def _read_date(text: str, day_first: bool) -> date | None:
    if len(text) > _LONGEST:
        return None
    text = text.strip("()[] ")
    if re.fullmatch(r"\d{8}", text):
        year_leads = re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])\d\d", text)
        cuts = (4, 6) if year_leads else (2, 4)
        text = f"{text[: cuts[0]]}/{text[cuts[0] : cuts[1]]}/{text[cuts[1] :]}"
    if re.match(r"\d{4}\D", text):
        day_first = False  # Nobody writes year, day, month.
    try:
        # dateutil fills gaps from its default, so a whole date is one that needs no default.
        first, second = (
            dates.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
    except (ValueError, ArithmeticError):
        return None
    return first if first == second and 1900 <= first.year < 2200 else None


def _read_amount(text: str) -> Decimal | None:
    if len(text) > _LONGEST:
        return None
    joined = re.sub(r"(?<=\d) ?([.,]) ?(?=\d)", r"\1", text)
    numbers = re.findall(r"\d*[.,]?\d+(?:[.,']\d+| \d{3})*", joined)
    if len(numbers) != 1:
        return None
    if re.fullmatch(r"\d+(\.\d\d?)?", numbers[0]):
        amount = Decimal(numbers[0])
    else:  # Only grouped digits and decimal commas are worth the 25 ms that this import takes.
        from price_parser import Price

        amount = Price.fromstring(joined.replace("'", "")).amount
    negative = re.match(r"\D*[-\N{MINUS SIGN}]", text) or re.search(r"\d-$", text)
    return -amount if amount and negative else amount


def _read_currency(text: str) -> str | None:
    signs = "|".join(map(re.escape, [*_CURRENCIES, *_CURRENCIES.values()]))
    found = re.search(rf"(?<![A-Z])(?:{signs})(?![A-Z])", text.upper())
    return _CURRENCIES.get(found[0], found[0]) if found else None
