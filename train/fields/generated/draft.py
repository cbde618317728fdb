"""A document in the making: its shop, its page, and the answers printed so far."""

from collections import Counter
from datetime import datetime, timedelta
from random import Random

from ....receipts.document import Document
from ..datasets.examples import Example
from ..marks import Cell
from .marked_text import Text, joined, tables_of
from .money import Money
from .typesetting import Design, Page
from .wording import Wording


class Draft:
    """What the sections of one document share.

    Attributes:
        moment: When the document was issued.
        sign: -1 on a refund, which prints its amounts as negative, and otherwise 1.
        discounts: The reductions printed so far, in cents.
        deferred_vat: The cents at each rate whose included tax has yet to be printed.
    """

    def __init__(self, random: Random, design: Design, is_letter_sized: bool) -> None:
        self.random = random
        self.design = design
        self.is_letter_sized = is_letter_sized
        self.wording = Wording(random)
        self.money = Money(self.wording, random)
        self.page = Page(design, random, is_letter_sized)
        self.moment = datetime(2004, 1, 1) + timedelta(seconds=random.randrange(10**9))
        self.colon = ":" if self.one_in(4) else ""
        self.items_show_currency = self.one_in(2)
        self.sums_show_currency = self.items_show_currency or self.one_in(3)
        self.sign = 1
        self.answers: dict[str, str] = {}
        self.discounts: list[int] = []
        self.deferred_vat: Counter[float] = Counter()

    def example(self) -> Example:
        """Return the finished document."""
        boxes = tuple(self.page.boxes)
        return Example("generated", Document(boxes), self.answers, tables_of(boxes))

    def one_in(self, count: float) -> bool:
        """Return true with a probability of 1 / `count`."""
        return self.random.random() * count < 1

    def some(self, key: str, max_count: int, min_count: int = 0) -> list[str]:
        """Return up to `max_count` different phrases of one kind."""
        count = self.random.randint(min_count, max_count)
        return list(dict.fromkeys(self.wording(key) for _ in range(count)))

    def date(self) -> str:
        """Return the date of issue, which the caller must print."""
        return self.answers.setdefault("date", self.wording.date(self.moment))

    def other_date(self, min_days: int, max_days: int) -> str:
        """Return a date some days after the date of issue."""
        days = self.random.randint(min_days, max_days)
        return self.wording.date(self.moment + timedelta(days=days))

    def numbered(self, key: str) -> str:
        """Return a caption with a number. The first one that is asked for is the answer."""
        number = self.wording("serial")
        self.answers.setdefault("number", number)
        return self.wording(key).replace("[number]", number)

    def sum_line(
        self,
        label: str | Text,
        cents: int,
        field: str = "",
        cell: Cell | None = None,
        size: float = 1.0,
    ) -> None:
        """Print a captioned amount. It is the answer for `field`, unless there is one already."""
        shows_currency = self.sums_show_currency or field == "total"
        cents *= self.sign
        if cents < 0 and cell and cell.table == "taxes":
            shows_currency = False
        amount = self.money.text(cents, shows_currency, cell)
        self.page.amount(joined(label, self.colon), amount, size)
        if field:
            answer = self.money.answer(cents, shows_currency)
            self.answers.setdefault(field, amount.string if cell and cents < 0 else answer)

    def discount(self, cents: int, shows_currency: bool) -> Text:
        """Record a reduction, and return its amount for the caller to print."""
        cell = Cell("discounts", len(self.discounts), "amount")
        self.discounts.append(cents)
        has_minus = not self.one_in(6)
        number = self.money.number(cents)
        if len(self.discounts) == 1:
            self.answers["discount"] = number.removesuffix(",-") if has_minus else number
        else:  # No one number gives the whole, unless the sum is printed later.
            self.answers.pop("discount", None)
        return self.money.text(-cents if has_minus else cents, shows_currency, cell)
