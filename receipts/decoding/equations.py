"""The equations that hold between the amounts of a receipt."""

from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from .amounts import read_amount
from .numbers import number_spans

_ZERO = Decimal(0)
# Totals are rounded to one of these steps. Past two cents, the difference must be printed.
_ROUNDING_STEPS = tuple(map(Fraction, ("0.05", "0.1", "1", "100", "500")))
_MAX_SILENT_ROUNDING = Decimal("0.02")
_MAX_ROUNDED_SHARE = Decimal("0.02")  # Of the total.


class Amounts(NamedTuple):
    """The sums of a receipt. One that is absent or unreadable is `None`."""

    subtotal: Decimal | None
    discount: Decimal | None
    tax: Decimal | None
    tip: Decimal | None
    total: Decimal | None


class Equations:
    """Checks the amounts of the receipt whose whole text is `text`."""

    def __init__(self, text: str) -> None:
        self._text = text

    def items_add_up(self, item_sum: Decimal, amounts: Amounts) -> bool:
        """Whether items - discount + tip = total, with the tax added or included."""
        owed = item_sum - (amounts.discount or _ZERO) + (amounts.tip or _ZERO)
        with_tax = owed + (amounts.tax or _ZERO)
        return self._comes_to(owed, amounts.total) or self._comes_to(with_tax, amounts.total)

    def subtotal_adds_up(self, amounts: Amounts) -> bool:
        """Whether subtotal + tax + tip = total, with the discount before the subtotal or after."""
        # That a subtotal equals the total proves nothing, as both may be one printed number.
        if not amounts.subtotal or amounts.subtotal == amounts.total:
            return False
        owed = amounts.subtotal + (amounts.tax or _ZERO) + (amounts.tip or _ZERO)
        discounted = owed - (amounts.discount or _ZERO)
        return self._comes_to(owed, amounts.total) or self._comes_to(discounted, amounts.total)

    def confirmed(self, item_sum: Decimal | None, amounts: Amounts) -> set[str]:
        """Return the names of the amounts that an equation bears out.

        `item_sum` is `None` unless the items add up.
        """
        names = set()
        if self.subtotal_adds_up(amounts):
            names |= {"subtotal", "tax", "tip", "total"}
        if item_sum is not None:
            names |= {"discount", "tip", "total"}
            if not self.items_add_up(item_sum, amounts._replace(tax=None)):
                names.add("tax")
            if amounts.subtotal == item_sum != amounts.total:
                names.add("subtotal")
        return names

    def _comes_to(self, owed: Decimal, total: Decimal | None) -> bool:
        """Whether the amounts are equal, but for rounding to the smallest coin."""
        if total is None or owed == total:
            return total is not None
        difference = abs(owed - total)
        if difference > max(_MAX_SILENT_ROUNDING, _MAX_ROUNDED_SHARE * abs(total)):
            return False
        steps = (step for step in _ROUNDING_STEPS if difference < step)
        if all(Fraction(total) % step for step in steps):
            return False
        return difference <= _MAX_SILENT_ROUNDING or difference in self._printed_amounts

    @cached_property
    def _printed_amounts(self) -> set[Decimal]:
        texts = {self._text[start:stop] for start, stop in number_spans(self._text)}
        return {abs(amount) for amount in map(read_amount, texts) if amount}
