"""Chooses, among the close candidates for a receipt's amounts, the reading that adds up.

A reading has one option for each of `SUMS`, and a set of items. Its score is the sum of the
model's log probabilities, plus a bonus for each of the `Equations` that holds, and one where the
tax lines add up to the tax, or the discount lines to the discount.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from ..encoding.layout import Layout
from .amounts import read_amount
from .choice import Candidates, Choice, joined
from .equations import Amounts, Equations
from .item_sets import ItemSet, item_sets
from .rows import Row
from .tables import TABLES

SUMS = Amounts._fields
TABLE_OF_SUM = {"tax": "taxes", "discount": "discounts"}

# Each bonus is the log of how many times less likely a reading may be, and still win by it.
_ITEMS_BONUS = math.log(100)
_SUBTOTAL_BONUS = math.log(10)
_LINES_BONUS = math.log(4)

_MIN_PROBABILITY = 0.01


class _Option(NamedTuple):
    """One way to read a field. `choice` is `None` if it is absent, and `value` if unreadable."""

    score: float
    choice: Choice | None
    value: Decimal | None


class _Reading(NamedTuple):
    """An option for each of `SUMS`, and the best items that add up with them, if any do."""

    score: float
    options: dict[str, _Option]
    amounts: Amounts
    items: ItemSet | None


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
    rows = {table: [r for r in tables[table] if _amount_of(layout, r) != 0] for table in TABLES}
    lines = {name: list(filter(_is_likely, rows[table])) for name, table in TABLE_OF_SUM.items()}
    options = [_options(layout, name, candidates.get(name), lines.get(name, [])) for name in SUMS]
    amounts = [_amount_of(layout, row) for row in rows["items"]]
    sets = item_sets(amounts, [row["amount"].probability for row in rows["items"]])

    equations = Equations(layout.text)
    readings = (_score(own, sets, equations) for own in product(*options))
    best = max(readings, key=lambda reading: reading.score)
    confirmed = equations.confirmed(best.items.sum if best.items else None, best.amounts)

    changed = best.items.changed if best.items else ()
    items = [row for i, row in enumerate(rows["items"]) if _is_likely(row) != (i in changed)]
    balanced = best.items is not None
    settled = {"items": _with_support(items, balanced)}
    for name, table in TABLE_OF_SUM.items():
        line_sum = _sum_of(layout, name, [row["amount"] for row in lines[name]])
        agrees = best.options[name].value == line_sum
        settled[table] = _with_support(lines[name], agrees and name in confirmed)

    choices = {
        name: option.choice and replace(option.choice, adds_up=name in confirmed)
        for name, option in best.options.items()
        if name in candidates
    }
    return Sums(choices, settled, balanced if items and choices.get("total") else None)


def value_of(layout: Layout, name: str, choice: Choice) -> Decimal | None:
    """Return the amount of a field, which adds up its parts. A discount is never negative."""
    return _sum_of(layout, name, [choice])


def _options(
    layout: Layout, name: str, candidates: Candidates | None, lines: Sequence[Row]
) -> list[_Option]:
    """Return the ways to read one field. If it is not printed, it is the sum of `lines`."""
    amounts = [row["amount"] for row in lines]
    line_sum = _sum_of(layout, name, amounts)
    candidates = candidates or Candidates([], 1.0)

    def option(choice: Choice | None, probability: float) -> _Option:
        value = choice and value_of(layout, name, choice)
        bonus = _LINES_BONUS if value is not None and value == line_sum else 0
        return _Option(math.log(max(probability, _MIN_PROBABILITY)) + bonus, choice, value)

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


def _score(options: Sequence[_Option], sets: Sequence[ItemSet], equations: Equations) -> _Reading:
    amounts = Amounts(*(option.value for option in options))
    score = sum(option.score for option in options)
    if equations.subtotal_adds_up(amounts):
        score += _SUBTOTAL_BONUS
    affordable = (own for own in sets if own.cost < _ITEMS_BONUS)
    items = next((own for own in affordable if equations.items_add_up(own.sum, amounts)), None)
    if items:
        score += _ITEMS_BONUS - items.cost
    return _Reading(score, dict(zip(SUMS, options, strict=True)), amounts, items)


def _sum_of(layout: Layout, name: str, choices: Sequence[Choice]) -> Decimal | None:
    amounts = [read_amount(text) for choice in choices for text in choice.texts(layout)]
    readable = [amount for amount in amounts if amount is not None]
    if not amounts or len(readable) < len(amounts):
        return None
    return sum(map(abs, readable) if name == "discount" else readable, Decimal(0))


def _amount_of(layout: Layout, row: Row) -> Decimal | None:
    return value_of(layout, "amount", row["amount"])


def _is_likely(row: Row) -> bool:
    return row["amount"].probability >= 0.5


def _with_support(rows: Sequence[Row], adds_up: bool) -> list[Row]:
    return [{name: replace(cell, adds_up=adds_up) for name, cell in row.items()} for row in rows]
