"""Reads a field's printed text as a typed value."""

from decimal import Decimal
from typing import Any, Literal

from .amounts import read_amount
from .currencies import read_currency
from .dates import DateOrder, read_date

Kind = Literal["text", "date", "amount"]


def typed(
    kind: Kind, text: str, line: str = "", page: str = "", date_order: DateOrder | None = None
) -> dict[str, Any]:
    """Return `value`, and `ambiguous` for a date or `currency` for an amount.

    `value` is `None` if the text cannot be read.
    `line` is the line that the text is on, and `page` is all the receipt's lines.
    """
    if kind == "date":
        day, guessed = read_date(text, line, page, date_order)
        return {"value": None if day is None else day.isoformat(), "ambiguous": guessed}
    if kind == "amount":
        amount = read_amount(text)
        return {
            "value": None if amount is None else f"{amount:f}",
            "currency": read_currency(text, line, page),
        }
    return {"value": text}


def is_readable(kind: Kind, text: str) -> bool:
    """Whether the text can be read as a value of this kind."""
    if kind == "date":
        return read_date(text)[0] is not None
    return kind == "text" or read_amount(text) is not None


def normalised(kind: Kind, text: str) -> str | Decimal:
    """Return a key for comparing texts: an amount's number, or else text less case and spaces."""
    amount = read_amount(text) if kind == "amount" else None
    return "".join(text.casefold().split()) if amount is None else amount
