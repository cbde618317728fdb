"""Reads a field's printed text as a typed value."""

from decimal import Decimal
from typing import Any, Literal

from .amounts import read_amount
from .currencies import read_currency
from .dates import DateOrder, read_date

Kind = Literal["text", "date", "amount"]


def typed(
    kind: Kind, text: str, context: str = "", page: str = "", date_order: DateOrder | None = None
) -> dict[str, Any]:
    """`value`, which is `None` if it cannot be read, and what else the kind has to say.

    `context` is the line that the text is on, and `page` is all the receipt's lines.
    """
    if kind == "date":
        day, guessed = read_date(text, context, page, date_order)
        return {"value": day and day.isoformat(), "ambiguous": guessed}
    if kind == "amount":
        amount = read_amount(text)
        return {
            "value": None if amount is None else f"{amount:f}",
            "currency": read_currency(text, context, page),
        }
    return {"value": text}


def is_readable(kind: Kind, text: str) -> bool:
    if kind == "date":
        return read_date(text)[0] is not None
    return kind == "text" or read_amount(text) is not None


def normalised(kind: Kind, text: str) -> str | Decimal:
    """What two texts share when they say the same: case and spaces aside, amounts as numbers."""
    amount = read_amount(text) if kind == "amount" else None
    return "".join(text.casefold().split()) if amount is None else amount
