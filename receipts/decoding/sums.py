"""Chooses, among the close candidates for a receipt's amounts, the reading that adds up.

A reading has one option for each of `SUMS`, and a set of items. Its score is the sum of the
model's log probabilities, plus a bonus for each of these that holds:

    items - discount + tip = total       with or without the tax, as prices may include it
    subtotal + tax + tip = total         with or without the discount
    the tax lines add up to the tax, and the discount lines to the discount
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import combinations, product
from typing import NamedTuple

from ..encoding.layout import Layout
from .amounts import read_amount
from .choice import Candidates, Choice, joined
from .numbers import number_spans
from .rows import Row
from .tables import TABLES

SUMS = ("subtotal", "discount", "tax", "tip", "total")
TABLE_OF_SUM = {"tax": "taxes", "discount": "discounts"}

# Each bonus is the log of how many times less likely a reading may be, and still win by it.
_ITEMS_BONUS = math.log(100)
_SUBTOTAL_BONUS = math.log(10)
_LINES_BONUS = math.log(4)

_MIN_PROBABILITY = 0.01
_MAX_DOUBTFUL_ITEMS = 6
_MAX_CHANGED_ITEMS = 2
_ZERO = Decimal(0)
# Totals are rounded to one of these steps. Past two cents, the difference must be printed.
_ROUNDING_STEPS = tuple(map(Decimal, ("0.05", "0.1", "1", "100", "500")))
_MAX_SILENT_ROUNDING = Decimal("0.02")


class _Option(NamedTuple):
    """One way to read a field. `choice` is `None` if it is absent, and `value` if unreadable."""

    score: float
    choice: Choice | None
    value: Decimal | None


class _ItemSet(NamedTuple):
    """The likely items, with the candidates at the positions `changed` added or left out."""

    score: float
    changed: tuple[int, ...]
    sum: Decimal | None


@dataclass(frozen=True, slots=True)
class Sums:
    """The winning reading. `balanced` is `None` where there is no total or no item to check."""

    choices: dict[str, Choice | None]
    tables: dict[str, list[Row]]
    balanced: bool | None


def settle_sums(
    layout: Layout, candidates: Mapping[str, Candidates], tables: Mapping[str, list[Row]]
) -> Sums:
    """Return the best reading of the fields of `SUMS` that are among `candidates`, and its rows."""
    # A free extra, or a rate at which nothing was taxed, is no row.
    tables = {
        table: [row for row in tables[table] if not _is_zero(layout, row)] for table in TABLES
    }
    lines = {
        table: [row for row in tables[table] if _is_likely(row)] for table in TABLE_OF_SUM.values()
    }
    options = [
        _options(layout, name, candidates.get(name), lines.get(TABLE_OF_SUM.get(name, ""), []))
        for name in SUMS
    ]
    item_sets = list(_item_sets(layout, tables["items"]))
    arithmetic = _Arithmetic(layout)

    def best_items(reading: Sequence[_Option]) -> _ItemSet | None:
        values = [option.value for option in reading]
        return next(
            (own for own in item_sets if arithmetic.items_add_up(own.sum, *values[1:])), None
        )

    def score(reading: Sequence[_Option]) -> float:
        items = best_items(reading)
        from_items = max(items.score + _ITEMS_BONUS, 0) if items else 0
        from_subtotal = _SUBTOTAL_BONUS * arithmetic.subtotal_adds_up(*(o.value for o in reading))
        return sum(option.score for option in reading) + from_items + from_subtotal

    reading = max(product(*options), key=score)
    items = best_items(reading)
    balanced = items is not None and items.score + _ITEMS_BONUS > 0
    changed = items.changed if items and balanced else ()
    rows = [row for i, row in enumerate(tables["items"]) if _is_likely(row) != (i in changed)]
    item_sum = items.sum if items and balanced else None

    confirmed = arithmetic.confirmed(item_sum, *(option.value for option in reading))
    choices = {
        name: option.choice and replace(option.choice, adds_up=name in confirmed)
        for name, option in zip(SUMS, reading, strict=True)
        if name in candidates
    }
    settled = {"items": _with_support(rows, balanced)}
    for name, table in TABLE_OF_SUM.items():
        option = reading[SUMS.index(name)]
        agrees = option.value == _sum_of(layout, name, [row["amount"] for row in lines[table]])
        settled[table] = _with_support(lines[table], agrees and name in confirmed)
    can_tell = bool(rows) and reading[-1].choice is not None
    return Sums(choices, settled, balanced if can_tell else None)


def value_of(layout: Layout, name: str, choice: Choice) -> Decimal | None:
    """Return the amount of a field, which adds up its parts. A discount is never negative."""
    return _sum_of(layout, name, [choice])


class _Arithmetic:
    """The equations of one receipt. A value of `None` is an amount that is absent or unreadable."""

    def __init__(self, layout: Layout) -> None:
        self._text = layout.text
        self._printed: set[Decimal] | None = None

    def items_add_up(
        self,
        items: Decimal | None,
        discount: Decimal | None,
        tax: Decimal | None,
        tip: Decimal | None,
        total: Decimal | None,
    ) -> bool:
        if items is None or total is None:
            return False
        owed = items - (discount or _ZERO) + (tip or _ZERO)
        return self._comes_to(owed, total) or self._comes_to(owed + (tax or _ZERO), total)

    def subtotal_adds_up(
        self,
        subtotal: Decimal | None,
        discount: Decimal | None,
        tax: Decimal | None,
        tip: Decimal | None,
        total: Decimal | None,
    ) -> bool:
        # That a subtotal equals the total proves nothing, as both may be one printed number.
        if not subtotal or total is None or subtotal == total:
            return False
        owed = subtotal + (tax or _ZERO) + (tip or _ZERO)
        return self._comes_to(owed, total) or self._comes_to(owed - (discount or _ZERO), total)

    def confirmed(self, items: Decimal | None, *values: Decimal | None) -> set[str]:
        """Return the fields that a sum bears out, given the values of `SUMS`.

        `items` is the sum of the items if they come to the total.
        """
        subtotal, discount, _, tip, total = values
        names = set()
        if self.subtotal_adds_up(*values):
            names |= {"subtotal", "tax", "tip", "total"}
        if items is not None:
            names |= {"discount", "tip", "total"}
            if not self.items_add_up(items, discount, None, tip, total):
                names.add("tax")
            if subtotal == items != total:
                names.add("subtotal")
        return names

    def _comes_to(self, owed: Decimal, total: Decimal) -> bool:
        """Whether the amounts are equal, but for rounding to the smallest coin."""
        difference = abs(owed - total)
        if not difference:
            return True
        if not any(difference < step and not total % step for step in _ROUNDING_STEPS):
            return False
        if difference <= _MAX_SILENT_ROUNDING:
            return True
        return 50 * difference < abs(total) and difference in self._printed_amounts()

    def _printed_amounts(self) -> set[Decimal]:
        if self._printed is None:
            texts = {self._text[start:stop] for start, stop in number_spans(self._text)}
            self._printed = {abs(amount) for amount in map(read_amount, texts) if amount}
        return self._printed


def _options(
    layout: Layout, name: str, candidates: Candidates | None, lines: Sequence[Row]
) -> list[_Option]:
    """Return the ways to read one field. If it is not printed, it is the sum of `lines`."""
    amounts = [row["amount"] for row in lines]
    line_sum = _sum_of(layout, name, amounts)
    candidates = candidates or Candidates([], 1.0)

    def option(choice: Choice | None, probability: float) -> _Option:
        value = choice and value_of(layout, name, choice)
        score = math.log(max(probability, _MIN_PROBABILITY))
        return _Option(
            score + _LINES_BONUS * (value is not None and value == line_sum), choice, value
        )

    # The model's own choice goes first and counts as at least as likely as any other.
    best = candidates.best
    others = [c for c in candidates.choices if c is not best and c.probability >= _MIN_PROBABILITY]
    absent = candidates.absent_probability
    top = max([absent, *(choice.probability for choice in candidates.choices)])
    options = [option(best, top), *(option(choice, choice.probability) for choice in others)]
    if best and absent >= _MIN_PROBABILITY:
        options.append(option(None, absent))
    if amounts and all(known.value != line_sum for known in options):
        probability = math.prod(amount.probability for amount in amounts)
        options.append(option(joined(amounts, probability), absent * probability))
    return options


def _item_sets(layout: Layout, rows: Sequence[Row]) -> Iterator[_ItemSet]:
    """Yield the likely items, then the sets that differ in a few doubtful ones, likeliest first."""
    amounts = [value_of(layout, "items", row["amount"]) for row in rows]
    likely = [amount for amount, row in zip(amounts, rows, strict=True) if _is_likely(row)]
    if None in likely:
        return
    likely_sum = sum(filter(None, likely), _ZERO)

    def cost(position: int) -> float:
        probability = min(rows[position]["amount"].probability, 1 - 1e-9)
        return abs(math.log(probability / (1 - probability)))

    doubtful = sorted((i for i, amount in enumerate(amounts) if amount), key=cost)[
        :_MAX_DOUBTFUL_ITEMS
    ]
    sets = []
    for size in range(_MAX_CHANGED_ITEMS + 1):
        for changed in combinations(doubtful, size):
            signs = [-1 if _is_likely(rows[i]) else 1 for i in changed]
            if len(likely) + sum(signs) > 0:
                change = sum(
                    sign * (amounts[i] or _ZERO) for sign, i in zip(signs, changed, strict=True)
                )
                sets.append(_ItemSet(-sum(map(cost, changed)), changed, likely_sum + change))
    yield from sorted((own for own in sets if own.score + _ITEMS_BONUS > 0), reverse=True)


def _sum_of(layout: Layout, name: str, choices: Sequence[Choice]) -> Decimal | None:
    amounts = [read_amount(text) for choice in choices for text in choice.texts(layout)]
    readable = [amount for amount in amounts if amount is not None]
    if not amounts or len(readable) < len(amounts):
        return None
    return sum(map(abs, readable) if name == "discount" else readable, _ZERO)


def _is_zero(layout: Layout, row: Row) -> bool:
    return value_of(layout, "items", row["amount"]) == 0


def _is_likely(row: Row) -> bool:
    return row["amount"].probability >= 0.5


def _with_support(rows: Sequence[Row], adds_up: bool) -> list[Row]:
    return [{name: replace(cell, adds_up=adds_up) for name, cell in row.items()} for row in rows]
