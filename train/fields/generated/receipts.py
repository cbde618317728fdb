"""Makes up a receipt whose sums add up, and knows its answers."""

from datetime import datetime, timedelta
from random import Random

from ..datasets.examples import Example
from .typesetting import Design, Page
from .wording import Wording


class ReceiptMaker:
    """The total is what was owed in the end. The company is the name over the door, except in
    Malaysia, where it is the registered one, as in SROIE."""

    def __init__(self, random: Random, design: Design) -> None:
        self._random, self._design = random, design
        self._say, self._page = Wording(random), Page(design, random)
        self._moment = datetime(2004, 1, 1) + timedelta(seconds=random.randrange(10**9))
        self._colon = ":" if self._one_in(4) else ""
        self._signed_items = self._one_in(2)
        self._way = -1 if self._one_in(16) else 1  # A refund prints its amounts as negative.
        self._answers: dict[str, str] = {}

    def make(self) -> Example:
        dated = "" if self._one_in(14) else self._design.date_at
        if dated == "top":
            self._date()
        self._heading()
        self._details(dated in ("head", "both"))
        subtotal = self._items()
        if not self._one_in(40):  # The photo may stop short.
            self._payment(self._totals(subtotal))
            self._foot(dated in ("foot", "both"))
        return Example("generated", self._page.document(), self._answers)

    def _one_in(self, count: float) -> bool:
        return self._random.random() * count < 1

    def _some(self, key: str, most: int) -> list[str]:
        return [self._say(key) for _ in range(self._random.randint(0, most))]

    def _heading(self) -> None:
        say, page = self._say, self._page
        if self._one_in(12):  # A scribble, or the edge of another paper.
            page.spread(say("stray"), *self._some("stray", 1))
        if self._one_in(8):
            for line in [say("preamble"), *self._some("preamble", 1)]:
                page.banner(line)
            page.gap()
        elif self._one_in(16) and "registered" not in say.country:
            for line in [say("offer"), say("offer"), *self._some("offer", 6)]:
                page.banner(line)
            page.gap()
        named = not self._one_in(30)  # A logo may hold no text.
        registered = named and "registered" in say.country and not self._one_in(5)
        if named and not (registered and self._one_in(1.8)):
            self._answers["company"] = say.shop
            if self._one_in(25):
                page.banner(say("greeting") % say.shop)
            else:
                self._name()
            if self._one_in(5):
                page.banner(say("byline"), self._random.choice([0.9, 1, 1, 1.5]))
            if self._one_in(5):
                page.banner(say("slogan"), self._random.uniform(0.8, 1.1))
            if self._one_in(12) and "registered" not in say.country:
                page.banner(f"{say.shop if self._one_in(2) else say('name')} {say('legal')}")
            if self._one_in(4):
                page.gap()
        if registered:
            self._registered_name()
        lines = [*self._some("heading", 2), *[say("phone")] * (not self._one_in(5))]
        self._random.shuffle(lines)
        above = self._random.randint(0, len(lines)) if self._one_in(4) else 0
        for line in lines[:above]:
            page.banner(line)
        if self._design.address_at == "head":
            self._address()
        for line in lines[above:]:
            page.banner(line)
        page.gap()

    def _name(self) -> None:
        """A logo may stack its words."""
        words, size = self._say.shop.split(), self._random.choice([1, 1, 1, 1.2, 1.5, 2, 2, 2.8])
        cut = self._random.randint(1, len(words)) if self._one_in(8) else len(words)
        self._page.banner(" ".join(words[:cut]), size)
        self._page.banner(" ".join(words[cut:]), size)

    def _registered_name(self) -> None:
        say = self._say
        self._answers["company"] = name = say("registered")
        line, number = say("owner") + name, say("number")
        for text in (
            [f"{line} {number}"] if self._one_in(4) else [line, number][: 2 - self._one_in(5)]
        ):
            self._page.banner(text)
        if self._one_in(8):
            self._page.banner(say("byline"))

    def _address(self) -> None:
        districts = self._some("district", 2) if "district" in self._say.country else []
        lines = [self._say("street"), *districts, self._say("town")]
        if self._one_in(10):
            del lines[self._random.randrange(2)]
        elif self._one_in(6):
            lines = [self._random.choice([", ", " ", " - "]).join(lines)]
        for line in lines:
            self._page.banner(line)
        self._answers["address"] = " ".join(lines)

    def _details(self, dated: bool) -> None:
        rows = self._random.randint(0, 4)
        date_row = self._random.randint(0, rows) if dated else -1
        for row in range(rows + 1):
            if row == date_row:
                self._date()
            else:
                self._page.spread(self._say("detail"), *self._some("detail", 1))
        self._page.gap()

    def _date(self) -> None:
        say = self._say
        self._answers["date"] = day = say.date(self._moment)
        if self._one_in(12):
            day = f"{say.weekday(self._moment)} {day}"
        cells = [f"{say('date_label')} {day}", f"{say('time_label')} {say.time(self._moment)}"]
        cells = [cell.strip() for cell in cells[: 1 if self._one_in(7) else 2]]
        cells = cells[::-1] if self._one_in(10) else cells
        cells = [" ".join(cells)] if self._one_in(1.6) else cells
        if self._one_in(2):
            cells.insert(self._random.randint(0, len(cells)), say("detail"))
        if self._one_in(4):
            self._page.banner(" ".join(cells))
        else:
            self._page.spread(*cells)

    def _items(self) -> int:
        say, random, style, subtotal = self._say, self._random, self._design.items, 0
        show = say.money if self._signed_items else say.number
        if self._one_in(5):
            self._page.spread(*say.country["columns"].split("|"))
        usual = random.lognormvariate(6.4, 0.9) * (10 if "round_prices" in say.country else 1)
        usual *= random.choice([1] * 14 + [20, 100])
        for _ in range(min(1 + int(random.expovariate(0.3)), 20)):
            price = int(usual * random.lognormvariate(0, 0.6))
            price += 100 - price % 100 if say.round_prices else random.choice([1, 99 - price % 100])
            count = 1 if style in ("plain", "coded") else random.choice([1, 1, 1, 2, 2, 3, 4])
            cells = {
                "plain": [say("item")],
                "counted": [f"{count} {say('item')}"] if self._colon else [str(count), say("item")],
                "coded": [say("item")[:14], f"{random.randrange(10**12):012}"],
                "priced": [say("item")[:16], str(count), say.number(price)],
            }[style]
            self._page.spread(*cells, show(self._way * count * price), flag=random.choice("ABFNTX"))
            if self._one_in(7):
                self._page.spread(say("remark"))
            subtotal += count * price
        self._page.gap()
        return subtotal

    def _line(self, key: str, cents: int, size: float = 1.0) -> None:
        signed = self._signed_items or key == "total" or self._colon
        show = self._say.money if signed else self._say.number
        self._page.amount(self._say(key) + self._colon, show(self._way * cents), size)

    def _totals(self, total: int) -> int:
        random, added = self._random, self._say.country["tax_added"] and not self._one_in(10)
        if self._one_in(1.1 if added else 3):
            self._line("subtotal", total)
        if self._one_in(9):
            self._line("discount", -(off := int(total * random.uniform(0.03, 0.3))))
            total -= off
            if self._one_in(2):
                self._line("subtotal", total)
        for _ in range(random.choice([1, 1, 1, 1, 2]) * added):
            self._line(
                "tax", tax := int(total * random.uniform(0.02, 0.11)) * (not self._one_in(12))
            )
            total += tax
        if self._one_in(9):
            if self._one_in(3):
                self._line("subtotal" if self._one_in(2) else "total", total)
            self._line("tip", tip := int(total * random.uniform(0.08, 0.22)))
            total += tip
        included = self._random.choice(["before", "after", "after", ""]) * (not added)
        if included == "before":
            self._included_tax(total)
        if self._one_in(3):
            self._page.gap()
        self._line("total", total, random.choice([1, 1, 1, 1.3, 1.9]))
        self._answers["total"] = self._say.answer(self._way * total)
        if self._one_in(5):
            self._page.gap()
            self._line("due", total, random.choice([1, 1.8]))
        if included == "after":
            self._included_tax(total)
        return total

    def _included_tax(self, total: int) -> None:
        if not self._say.country["tax_added"]:
            net = round(total / self._random.choice([1.07, 1.1, 1.19, 1.2, 1.21]))
            if self._one_in(1.5):
                self._line("net", net)
            self._line("tax", total - net)

    def _payment(self, total: int) -> None:
        random, way = self._random, self._random.choice(["cash", "card", "unpaid"])
        taken_off = self._one_in(10 if self._way > 0 else 3)
        if taken_off or self._way < 0:
            self._line(random.choice(["cash", "card"]), -total if taken_off else total)
        elif way == "cash":
            note = random.choice([1, 100, 500, 1000, 2000, 5000, 10000])
            self._line("cash", paid := -(-total // note) * note)
            self._line("change", paid - total, random.choice([1, 1, 1, 1.8]))
        elif way == "card":
            self._line("card", total)
            for line in self._some("slip", 4):
                self._page.spread(line)
            if self._one_in(2):
                self._line("change", 0)
        elif self._say.country["tax_added"] and self._one_in(2.5):
            self._page.gap()
            self._page.banner(self._say("suggestion"))
            style = random.choice(["{0}% = {1}", "{0}%: {1}", "{0}% Tip {1} Total {2}"])
            for percent in random.choice([(15, 18, 20), (18, 20, 22), (20, 25)]):
                tip = total * percent // 100
                self._page.banner(style.format(percent, *map(self._say.money, (tip, total + tip))))
        if self._one_in(5):
            self._page.amount(self._say("count"), str(random.randint(1, 20)))
        if self._one_in(7):
            self._line("aside", int(total * random.lognormvariate(-1.2, 1)))
        self._page.gap()

    def _foot(self, dated: bool) -> None:
        lines = self._some("footer", 4)
        lines += self._some("small_print", 10) if self._one_in(3) else []
        if self._one_in(8):
            later = self._moment + timedelta(days=self._random.randint(7, 120))
            lines.append(self._say("other_date") % self._say.date(later))
        if "company" in self._answers and self._one_in(8):
            lines.append(self._say("greeting") % self._say.shop)
        self._random.shuffle(lines)
        date_row = self._random.randint(0, len(lines)) if dated else -1
        for row, line in enumerate([*lines, ""]):
            if row == date_row:
                self._date()
            self._page.banner(line)
        if self._design.address_at == "foot":
            self._address()
