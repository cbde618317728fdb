"""Reads the numbers of one row together, since each alone may be read in two ways.

`1,250` is a thousand and more, or one and a quarter. Quantity times price, or the currency, says
which.
"""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from .amounts import read_amount
from .numbers import read_quantity

_TWO_WAYS = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")
_MILLIONS = re.compile(r"\d([.,])\d{3}\1\d{3}")
_TWO_DECIMALS = re.compile(r"[.,] ?\d\d\D*$")
_MAX_PRODUCT_RATIO = 2  # A line's amount may have a discount or a tax in it.


def row_numbers(texts: Mapping[str, str], has_three_decimals: bool) -> dict[str, Decimal | None]:
    """Return the `quantity`, `unit_price` and `amount` of a row, given the text of its cells."""
    amount = read_amount(texts["amount"])
    if has_three_decimals:
        amount = in_thousandths(amount, [texts["amount"]])
    quantities = _readings(texts.get("quantity", ""))
    prices = _readings(texts.get("unit_price", ""))
    # Beside an amount with cents, fuel at 1,459 is no thousand.
    if not (has_three_decimals or _TWO_DECIMALS.search(texts["amount"])):
        prices.reverse()

    def fits(quantity: Decimal | None, price: Decimal | None) -> bool:
        if not (quantity and price and amount):
            return False
        return 1 / _MAX_PRODUCT_RATIO < abs(quantity * price / amount) < _MAX_PRODUCT_RATIO

    pairs = [(quantity, price) for price in prices for quantity in quantities]
    quantity, price = next((pair for pair in pairs if fits(*pair)), pairs[0])
    if "unit_price" in texts and len(prices) == 1:
        price = read_amount(texts["unit_price"])  # This keeps the zeros of its cents.
    return {"quantity": quantity, "unit_price": price, "amount": amount}


def in_thousandths(value: Decimal | None, texts: Sequence[str]) -> Decimal | None:
    """Return the sum of `texts`, which was read as `value`, in a currency with three decimals."""
    return value.scaleb(-3) if value and all(map(_TWO_WAYS.fullmatch, texts)) else value


def _readings(text: str) -> list[Decimal | None]:
    """Return a number with its last mark as a decimal mark, and then as one of thousands."""
    if _TWO_WAYS.fullmatch(text):
        return [read_quantity(text), read_amount(text)]
    return [read_amount(text) if _MILLIONS.search(text) else read_quantity(text)]
