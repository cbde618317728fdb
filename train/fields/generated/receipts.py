"""Makes up a receipt whose sums add up, and knows its answers."""

import math
from datetime import datetime, timedelta
from random import Random

from ..datasets.examples import Example
from .typesetting import Design, Page
from .wording import Wording


class ReceiptMaker:
    """Makes one receipt, section by section.

    Its total is what was owed in the end. Its company is the shop's trading name, except in
    Malaysia, where it is the registered name, as in SROIE.
    """

    def __init__(self, random: Random, design: Design) -> None:
        self._random, self._design = random, design
        self._wording = Wording(random)
        self._page = Page(design, random)
        self._moment = datetime(2004, 1, 1) + timedelta(seconds=random.randrange(10**9))
        self._colon = ":" if self._one_in(4) else ""
        self._items_show_currency = self._one_in(2)
        self._sign = -1 if self._one_in(16) else 1  # A refund prints its amounts as negative.
        self._answers: dict[str, str] = {}

    def make(self) -> Example:
        date_at = "" if self._one_in(14) else self._design.date_at
        if date_at == "top":
            self._date()
        self._heading()
        self._details(date_at in ("head", "both"))
        subtotal = self._items()
        if not self._one_in(40):  # The photo may stop short.
            self._payment(self._totals(subtotal))
            self._foot(date_at in ("foot", "both"))
        return Example("generated", self._page.document(), self._answers)

    def _one_in(self, count: float) -> bool:
        """Return true with a probability of 1 / `count`."""
        return self._random.random() * count < 1

    def _some(self, key: str, max_count: int) -> list[str]:
        """Return up to `max_count` random phrases of one kind."""
        return [self._wording(key) for _ in range(self._random.randint(0, max_count))]

    def _heading(self) -> None:
        wording, page = self._wording, self._page
        if self._one_in(12):  # A scribble, or the edge of another paper.
            page.row(wording("stray"), *self._some("stray", 1))
        if self._one_in(8):
            for line in [wording("preamble"), *self._some("preamble", 1)]:
                page.heading(line)
            page.gap()
        elif self._one_in(16) and "registered" not in wording.country:
            for line in [wording("offer"), wording("offer"), *self._some("offer", 6)]:
                page.heading(line)
            page.gap()
        prints_name = not self._one_in(30)  # A logo may hold no text.
        registered = prints_name and "registered" in wording.country and not self._one_in(5)
        if prints_name and not (registered and self._one_in(1.8)):
            self._answers["company"] = wording.shop
            if self._one_in(25):
                page.heading(wording("greeting") % wording.shop)
            else:
                self._name()
            if self._one_in(5):
                page.heading(wording("byline"), self._random.choice([0.9, 1, 1, 1.5]))
            if self._one_in(5):
                page.heading(wording("slogan"), self._random.uniform(0.8, 1.1))
            if self._one_in(12) and "registered" not in wording.country:
                name = wording.shop if self._one_in(2) else wording("name")
                page.heading(f"{name} {wording('legal')}")
            if self._one_in(4):
                page.gap()
        if registered:
            self._registered_name()
        lines = self._some("heading", 2)
        phone = wording("phone")
        if not self._one_in(5):
            lines.append(phone)
        self._random.shuffle(lines)
        above = self._random.randint(0, len(lines)) if self._one_in(4) else 0
        for line in lines[:above]:
            page.heading(line)
        if self._design.address_at == "head":
            self._address()
        for line in lines[above:]:
            page.heading(line)
        page.gap()

    def _name(self) -> None:
        """Print the shop's name, sometimes on two lines, as a logo may stack its words."""
        words = self._wording.shop.split()
        size = self._random.choice([1, 1, 1, 1.2, 1.5, 2, 2, 2.8])
        cut = self._random.randint(1, len(words)) if self._one_in(8) else len(words)
        self._page.heading(" ".join(words[:cut]), size)
        self._page.heading(" ".join(words[cut:]), size)

    def _registered_name(self) -> None:
        wording = self._wording
        self._answers["company"] = name = wording("registered")
        line, number = wording("owner") + name, wording("number")
        if self._one_in(4):
            lines = [f"{line} {number}"]
        else:
            lines = [line] if self._one_in(5) else [line, number]
        for text in lines:
            self._page.heading(text)
        if self._one_in(8):
            self._page.heading(wording("byline"))

    def _address(self) -> None:
        districts = self._some("district", 2) if "district" in self._wording.country else []
        lines = [self._wording("street"), *districts, self._wording("town")]
        if self._one_in(10):
            del lines[self._random.randrange(2)]
        elif self._one_in(6):
            lines = [self._random.choice([", ", " ", " - "]).join(lines)]
        for line in lines:
            self._page.heading(line)
        self._answers["address"] = " ".join(lines)

    def _details(self, prints_date: bool) -> None:
        rows = self._random.randint(0, 4)
        date_row = self._random.randint(0, rows) if prints_date else -1
        for row in range(rows + 1):
            if row == date_row:
                self._date()
            else:
                self._page.row(self._wording("detail"), *self._some("detail", 1))
        self._page.gap()

    def _date(self) -> None:
        wording = self._wording
        self._answers["date"] = day = wording.date(self._moment)
        if self._one_in(12):
            day = f"{wording.weekday(self._moment)} {day}"
        date_cell = f"{wording('date_label')} {day}".strip()
        time_cell = f"{wording('time_label')} {wording.time(self._moment)}".strip()
        cells = [date_cell] if self._one_in(7) else [date_cell, time_cell]
        cells = cells[::-1] if self._one_in(10) else cells
        cells = [" ".join(cells)] if self._one_in(1.6) else cells
        if self._one_in(2):
            cells.insert(self._random.randint(0, len(cells)), wording("detail"))
        if self._one_in(4):
            self._page.heading(" ".join(cells))
        else:
            self._page.row(*cells)

    def _items(self) -> int:
        """Print the items, and return their sum in cents."""
        wording, random = self._wording, self._random
        style = self._design.items
        subtotal = 0
        spell = wording.money if self._items_show_currency else wording.number
        if self._one_in(5):
            self._page.row(*wording.country["columns"].split("|"))
        typical_price = random.lognormvariate(6.4, 0.9) * (
            10 if "round_prices" in wording.country else 1
        )
        typical_price *= random.choice([1] * 14 + [20, 100])
        for _ in range(min(1 + int(random.expovariate(0.3)), 20)):
            price = int(typical_price * random.lognormvariate(0, 0.6))
            if wording.round_prices:
                price += 100 - price % 100
            else:
                price += random.choice([1, 99 - price % 100])
            count = 1 if style in ("plain", "coded") else random.choice([1, 1, 1, 2, 2, 3, 4])
            cells = {
                "plain": [wording("item")],
                "counted": [f"{count} {wording('item')}"]
                if self._colon
                else [str(count), wording("item")],
                "coded": [wording("item")[:14], f"{random.randrange(10**12):012}"],
                "priced": [wording("item")[:16], str(count), wording.number(price)],
            }[style]
            amount = spell(self._sign * count * price)
            self._page.row(*cells, amount, flag=random.choice("ABFNTX"))
            if self._one_in(7):
                self._page.row(wording("remark"))
            subtotal += count * price
        self._page.gap()
        return subtotal

    def _line(self, key: str, cents: int, size: float = 1.0) -> None:
        """Print an amount under a label of the kind `key`."""
        shows_currency = self._items_show_currency or key == "total" or self._colon
        spell = self._wording.money if shows_currency else self._wording.number
        self._page.amount(self._wording(key) + self._colon, spell(self._sign * cents), size)

    def _totals(self, total: int) -> int:
        """Print the lines from the subtotal to the total, and return the total in cents."""
        random = self._random
        tax_is_added = self._wording.country["tax_added"] and not self._one_in(10)
        if self._one_in(1.1 if tax_is_added else 3):
            self._line("subtotal", total)
        if self._one_in(9):
            discount = int(total * random.uniform(0.03, 0.3))
            self._line("discount", -discount)
            total -= discount
            if self._one_in(2):
                self._line("subtotal", total)
        tax_lines = random.choice([1, 1, 1, 1, 2])
        for _ in range(tax_lines if tax_is_added else 0):
            tax = int(total * random.uniform(0.02, 0.11))
            if self._one_in(12):
                tax = 0
            self._line("tax", tax)
            total += tax
        if self._one_in(9):
            if self._one_in(3):
                self._line("subtotal" if self._one_in(2) else "total", total)
            tip = int(total * random.uniform(0.08, 0.22))
            self._line("tip", tip)
            total += tip
        included_tax_at = random.choice(["before", "after", "after", ""])
        if not tax_is_added and included_tax_at == "before":
            self._included_tax(total)
        if self._one_in(3):
            self._page.gap()
        self._line("total", total, random.choice([1, 1, 1, 1.3, 1.9]))
        self._answers["total"] = self._wording.answer(self._sign * total)
        if self._one_in(5):
            self._page.gap()
            self._line("due", total, random.choice([1, 1.8]))
        if not tax_is_added and included_tax_at == "after":
            self._included_tax(total)
        return total

    def _included_tax(self, total: int) -> None:
        if not self._wording.country["tax_added"]:
            net = round(total / self._random.choice([1.07, 1.1, 1.19, 1.2, 1.21]))
            if self._one_in(1.5):
                self._line("net", net)
            self._line("tax", total - net)

    def _payment(self, total: int) -> None:
        random = self._random
        method = random.choice(["cash", "card", "unpaid"])
        printed_as_negative = self._one_in(10 if self._sign > 0 else 3)
        if printed_as_negative or self._sign < 0:
            self._line(random.choice(["cash", "card"]), -total if printed_as_negative else total)
        elif method == "cash":
            note = random.choice([1, 100, 500, 1000, 2000, 5000, 10000])
            paid = math.ceil(total / note) * note
            self._line("cash", paid)
            self._line("change", paid - total, random.choice([1, 1, 1, 1.8]))
        elif method == "card":
            self._line("card", total)
            for line in self._some("slip", 4):
                self._page.row(line)
            if self._one_in(2):
                self._line("change", 0)
        elif self._wording.country["tax_added"] and self._one_in(2.5):
            self._page.gap()
            self._page.heading(self._wording("suggestion"))
            style = random.choice(["{0}% = {1}", "{0}%: {1}", "{0}% Tip {1} Total {2}"])
            for percent in random.choice([(15, 18, 20), (18, 20, 22), (20, 25)]):
                tip = total * percent // 100
                amounts = self._wording.money(tip), self._wording.money(total + tip)
                self._page.heading(style.format(percent, *amounts))
        if self._one_in(5):
            self._page.amount(self._wording("count"), str(random.randint(1, 20)))
        if self._one_in(7):
            self._line("aside", int(total * random.lognormvariate(-1.2, 1)))
        self._page.gap()

    def _foot(self, prints_date: bool) -> None:
        lines = self._some("footer", 4)
        lines += self._some("small_print", 10) if self._one_in(3) else []
        if self._one_in(8):
            later = self._moment + timedelta(days=self._random.randint(7, 120))
            lines.append(self._wording("other_date") % self._wording.date(later))
        if "company" in self._answers and self._one_in(8):
            lines.append(self._wording("greeting") % self._wording.shop)
        self._random.shuffle(lines)
        date_row = self._random.randint(0, len(lines)) if prints_date else -1
        for row, line in enumerate([*lines, ""]):
            if row == date_row:
                self._date()
            self._page.heading(line)
        if self._design.address_at == "foot":
            self._address()
