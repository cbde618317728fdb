"""Spells amounts and quantities as one shop prints them."""

from random import Random

from ..marks import Cell
from .marked_text import Text, joined, marked
from .wording import Wording


class Money:
    """One shop's way of writing money. Amounts are in cents, even if the currency has none.

    Attributes:
        step: The smallest amount that can be printed.
        scale: How many units of the currency buy as much as a dollar does.
    """

    def __init__(self, wording: Wording, random: Random) -> None:
        country = wording.country
        self.step: int = country.get("step", 1)
        self.scale: float = country.get("scale", 1)
        self.has_round_prices = random.random() < (0.7 if "round_prices" in country else 0.06)
        self._before, self._after = wording("sign").split("%s")
        is_local_style = random.random() < 0.88
        self.decimal_mark: str = country["decimal"] if is_local_style else "."
        thousands_mark = wording("group") if is_local_style else ","
        self._marks = str.maketrans(".,", self.decimal_mark + thousands_mark)
        self._groups_thousands = random.random() < (0.9 if self.step > 1 else 0.6)
        self._negative_format = random.choice([*["-%s"] * 7, "%s-", "%s-", "(%s)", "%s CR"])
        self._minus_outside = bool(self._before) and random.random() < 0.6
        self._drops_zeros = self.step > 1 or random.random() < (
            0.4 if self.has_round_prices else 0.01
        )
        has_dash = self.step == 1 and self.decimal_mark == "," and random.random() < 0.3
        self._zero_cents = ",-" if has_dash else ""

    def rounded(self, cents: float) -> int:
        """Return the nearest amount that can be printed."""
        return round(cents / self.step) * self.step

    def number(self, cents: int) -> str:
        """Spell an amount without its currency."""
        if cents < 0:
            return self._negative_format % self.number(-cents).removesuffix(",-")
        text = f"{cents / 100:,.2f}" if self._groups_thousands else f"{cents / 100:.2f}"
        if self._drops_zeros and cents % 100 == 0:
            return text.removesuffix(".00").translate(self._marks) + self._zero_cents
        return text.translate(self._marks)

    def with_currency(self, cents: int) -> str:
        """Spell an amount with its currency."""
        if cents < 0 and self._minus_outside:
            return self._negative_format % self.with_currency(-cents)
        return f"{self._before}{self.number(cents)}{self._after}"

    def answer(self, cents: int, shows_currency: bool) -> str:
        """Return the shortest part of a printed amount that still gives it, as `-$9.00` does."""
        if shows_currency and cents < 0 and self._minus_outside:
            return self.with_currency(cents)
        return self.number(cents)

    def text(self, cents: int, shows_currency: bool, cell: Cell | None = None) -> Text:
        """Spell an amount, and mark its number as `cell`, with the minus sign if that touches."""
        spelt = self.with_currency(cents) if shows_currency else self.number(cents)
        if cell is None:
            return marked(spelt)
        number = self.number(cents)
        if cents < 0 and ("-" not in number or number not in spelt):
            number = self.number(-cents).removesuffix(",-")
            if cell.table != "discounts":  # Any other cell would be wrong without its sign.
                return marked(f"-{number}", cell)
        before, _, after = spelt.partition(number)
        return joined(before, marked(number, cell), after)

    def decimal(self, value: float, places: int = 0) -> str:
        """Spell a quantity or a rate, with at least `places` decimals."""
        integer, _, decimals = f"{value:.3f}".partition(".")
        decimals = decimals.rstrip("0").ljust(places, "0")
        return f"{integer}{self.decimal_mark}{decimals}" if decimals else integer
