"""Reads a field's printed text as a typed value."""

from datetime import date
from decimal import Decimal
from typing import Any, Literal

from .amounts import read_amount
from .currencies import find_currency
from .dates import DateOrder, read_date
from .numbers import read_quantity

Kind = Literal["text", "date", "amount", "quantity"]


def typed(
    kind: Kind,
    text: str,
    line: str = "",
    page: str = "",
    date_order: DateOrder | None = None,
    issued: date | None = None,
) -> dict[str, Any]:
    """Return `value`, and `ambiguous` for a date or `currency` for an amount.

    `value` is `None` if the text cannot be read. A currency that is not printed comes with
    `currency_inferred`. `line` is the line that the text is on, `page` is all the receipt's lines,
    and `issued` is the receipt's date.
    """
    if kind == "date":
        day, guessed = read_date(text, line, page, date_order)
        return {"value": None if day is None else day.isoformat(), "ambiguous": guessed}
    if kind == "amount":
        amount = read_amount(text)
        currency = find_currency(text, line, page, issued)
        parts = {"value": None if amount is None else f"{amount:f}", "currency": currency.code}
        return {**parts, "currency_inferred": True} if currency.is_inferred else parts
    if kind == "quantity":
        quantity = read_quantity(text)
        return {"value": None if quantity is None else f"{quantity:f}"}
    return {"value": text}


def read_number(kind: Kind, text: str) -> Decimal | None:
    """Return the amount or the quantity in a text. A text of any other kind has no number."""
    if kind == "quantity":
        return read_quantity(text)
    return read_amount(text) if kind == "amount" else None


def is_readable(kind: Kind, text: str) -> bool:
    """Whether the text can be read as a value of this kind."""
    if kind == "date":
        return read_date(text)[0] is not None
    return kind == "text" or read_number(kind, text) is not None


def normalised(kind: Kind, text: str) -> str | Decimal:
    """Return a key for comparing texts: its number, or else the text less case and spaces."""
    number = read_number(kind, text)
    return "".join(text.casefold().split()) if number is None else number
