"""Prints a list of items in one of the layouts of `layouts.toml`."""

from collections import Counter
from dataclasses import replace

from ..marks import Cell
from .draft import Draft
from .goods import Goods, Item, item_count
from .marked_text import Text, filled, marked, wrapped
from .templates import draw_layout, print_line, set_line
from .typesetting import Placed, width_of

_MIN_NAME_LENGTH = 9

Basket = Counter[float]  # The cents that are charged at each rate of tax.


class ItemList:
    """Prints items, with the remarks, deposits and discounts that stand among them.

    Attributes:
        basket: What the lines printed so far add up to.
        date: The text for a layout's date column.
    """

    def __init__(self, draft: Draft, layout_kind: str) -> None:
        random = draft.random
        wording = draft.wording
        self._draft = draft
        self._layout = draw_layout(draft, layout_kind)
        self._row = 0
        self._rates = [float(rate) for rate in wording.country["rates"].split("|")]
        if draft.one_in(1.2 if draft.is_letter_sized else 2):
            self._rates = [random.choice([self._rates[0], *self._rates])]
        self._letters = wording("tax_letters").split()
        self._has_header = random.random() < self._layout.get("header_share", 0.7)
        self._times = wording("times_price")
        self._code = random.choice(wording.country["code"].split("|"))
        self._quantity_places = random.choice([0] * 20 + [1, 2, 2, 3])
        self._wraps = draft.is_letter_sized or draft.one_in(2.5)
        self._amount_on_last_line = draft.one_in(4)
        self._indent = random.choice([0, 1, 2, 3])
        self.basket: Basket = Counter()
        self.date = ""

    def print_header(self) -> None:
        """Print the columns' captions, if this list has any."""
        if self._has_header and "header" in self._layout:
            print_line(self._draft, self._layout["header"], {})

    def print_purchases(self, goods: Goods) -> None:
        """Print the header and a random number of goods."""
        draft = self._draft
        has_categories = draft.one_in(12)
        has_extras = draft.one_in(2.5)
        count = item_count(draft)
        turns_pages = draft.one_in(2.5 if draft.is_letter_sized else 12)
        items_per_page = draft.random.randint(4, 16) if turns_pages else count
        self.print_header()
        for index in range(count):
            if index and index % items_per_page == 0:
                self.turn_page()
            if has_categories and (index == 0 or draft.one_in(3)):
                draft.page.line(draft.wording("category"))
            item = goods.draw()
            rate = self.print_item(item)
            if has_extras and draft.sign > 0 and draft.one_in(2.2):
                self._print_extra(goods, item, rate)

    def print_item(self, item: Item, rate: float | None = None) -> float:
        """Print one item, and return its rate of tax."""
        if rate is None:
            rate = self._draft.random.choice(self._rates)
        if item.unit:
            templates = self._layout.get("weighed", self._layout["lines"])
        elif item.quantity == 1:
            templates = self._layout.get("single", self._layout["lines"])
        else:
            templates = self._layout["lines"]
        values = self._values(item, rate)
        for template in templates:
            self._print_item_line(template, values, item.name, rate)
        self._row += 1
        self.basket[rate] += item.amount
        return rate

    def print_remark(self, text: str, amount: str | Text = "") -> None:
        """Print a line that is no item under an item's name."""
        page = self._draft.page
        start = self._layout.get("remark_at", 0) * page.width / 100 + self._indent
        amount = marked(amount)
        end = page.width
        page.place([Placed(start, marked(text)), Placed(end - width_of(amount), amount)])

    def print_payment(self, name: str, cents: int) -> None:
        """Print a payment as a line of the list, as a hotel's folio does."""
        money = self._draft.money
        amounts = {"amount": money.number(cents), "negated": money.number(-cents)}
        print_line(
            self._draft, self._layout["payment"], amounts | {"date": self.date, "name": name}
        )

    def turn_page(self) -> None:
        """End the page, and go on with the list on the next one."""
        draft = self._draft
        page = draft.page
        carried = draft.wording("carried") if draft.one_in(2) else ""
        so_far = draft.money.number(draft.sign * self.basket.total())
        if carried:
            page.amount(carried, so_far)
        page.gap()
        page.line(draft.wording("page").replace("[number]", str(page.number)), 1, 1)
        page.turn()
        if "company" in draft.answers and draft.one_in(2):
            page.row(draft.answers["company"], draft.answers.get("number", ""))
            page.gap()
        if not draft.one_in(5):
            self.print_header()
        if carried:
            page.amount(carried, so_far)

    def _values(self, item: Item, rate: float) -> dict[str, str | Text]:
        """Return what a layout may print of an item, apart from its name."""
        draft = self._draft
        money = draft.money
        shows_currency = draft.items_show_currency
        quantity = money.decimal(item.quantity, 2 if item.unit else self._quantity_places)
        price_cell = Cell("items", self._row, "unit_price")
        amount_cell = Cell("items", self._row, "amount")
        values: dict[str, str | Text] = {
            "quantity": marked(quantity, Cell("items", self._row, "quantity")),
            "price": money.text(item.price, shows_currency and draft.is_letter_sized, price_cell),
            "amount": money.text(draft.sign * item.amount, shows_currency, amount_cell),
            "unit": item.unit or draft.wording("piece"),
            "code": draft.wording.expand(self._code),
            "position": str(self._row + 1),
            "rate": money.decimal(rate),
            "zero": money.number(0),
            "date": self.date,
        }
        times = draft.wording("times_weight") if item.unit else self._times
        values["times"] = filled(times, values)
        return values

    def _print_item_line(
        self, template: str, values: dict[str, str | Text], name: str, rate: float
    ) -> None:
        """Print one line of an item. A name that is too long for its column is wrapped or cut."""
        draft = self._draft
        page = draft.page
        letter = []
        if page.margin and "[amount]" in template:
            index = self._rates.index(rate) % len(self._letters)
            letter = [Placed(page.width + 1, marked(self._letters[index]))]
        cells = set_line(draft, template, values | {"name": ""})
        if "[name]" not in template:
            page.place(cells + letter)
            return

        column = template[: template.index("[name]")].count("|")
        start = cells[column].start
        end = cells[column + 1].start if column + 1 < len(cells) else page.width
        room = max(int(end - start) - len(cells[column].text) - 2, _MIN_NAME_LENGTH)
        description = marked(name, Cell("items", self._row, "description"))
        lines = wrapped(description, room) if self._wraps else [description[:room].strip()]
        cells = set_line(draft, template, values | {"name": lines[0]}) + letter
        rows = [cells] + [[Placed(start + self._indent % 3, line)] for line in lines[1:]]
        if self._amount_on_last_line and len(rows) > 1:
            rows[0] = cells[: column + 1]
            rows[-1] += cells[column + 1 :]
        for row in rows:
            page.place(row)

    def _print_extra(self, goods: Goods, item: Item, rate: float) -> None:
        """Print something that belongs to the item above it."""
        draft = self._draft
        wording = draft.wording
        money = draft.money
        kinds = {"remark": 6, "discount": 3}
        if not draft.is_letter_sized:
            kinds |= {"free": 1, "saving": 2, "add_on": 2, "deposit": 2, "return": 1, "void": 0.6}
        (kind,) = draft.random.choices(list(kinds), list(kinds.values()))
        reduction = money.rounded(item.amount * draft.random.choice([0.1, 0.2, 0.25, 0.3, 0.5]))
        deposit = money.rounded(draft.random.choice([8, 10, 15, 25, 25]) * money.scale)
        if kind == "remark":
            for remark in draft.some("item_note" if draft.is_letter_sized else "remark", 3, 1):
                self.print_remark(remark)
        elif kind == "free":
            self.print_remark(wording("add_on"), money.text(0, draft.items_show_currency))
        elif kind == "saving":
            self.print_remark(f"{wording('saving')} {money.number(reduction)}")
        elif kind == "discount" and reduction:
            amount = draft.discount(reduction, draft.items_show_currency)
            self.print_remark(wording("discount"), amount)
            self.basket[rate] -= reduction
        elif kind == "add_on":
            price = goods.price(0.15)
            self.print_item(Item(wording("add_on"), 1, price, price), rate)
        elif kind == "deposit":
            count = 1 if item.unit else int(item.quantity)
            self.print_item(Item(wording("deposit"), count, deposit, count * deposit), rate)
        elif kind == "return":
            count = draft.random.randint(1, 12)
            if count * deposit < self.basket[rate]:
                self.print_item(Item(wording("returned"), count, -deposit, -count * deposit), rate)
        elif kind == "void" and self.basket.total() > item.amount:
            self.print_remark(wording("void"))
            self.print_item(replace(item, price=-item.price, amount=-item.amount), rate)
