"""The node features that version 3 adds: the signs that a box is part of an item or a tax line."""

import re
from collections import Counter
from statistics import median

import numpy as np
from numpy.typing import NDArray

from .layout import Layout
from .nodes import NO_AMOUNT, Cents, Features, all_amounts, squash

# An amount in a currency that has no cents, such as 25.000 or 18000.
_LARGE_AMOUNT = re.compile(r"(?<![\d.,])([1-9]\d{0,2}(?:[.,]\d{3}){1,2}|[1-9]\d{1,4}00)(?![.,]?\d)")
_NEGATIVE = re.compile(r"(?<![\w-])-[$€£ ]{0,2}\d+[.,]\d|[.,]\d\d-(?!\d)|\(\$?\d+[.,]\d\d\)")
_RATE = re.compile(r"(?<![\d.,])(\d\d?(?:[.,]\d{1,3})?) ?%")
_WORD = re.compile(r"[^\W\d]{3}")

_MAX_OFFSET_FROM_COLUMN = 3.01  # In text heights.
_MAX_RATES = 6
_MAX_LIKELY_TOTALS = 4
_MAX_QUANTITY = 24
_PRODUCT_REACH = 2  # How many amounts before and after a price are searched for a multiple of it.


def with_large_amounts(layout: Layout, cents: Cents) -> Cents:
    """Add amounts such as `25.000`, on a page where they outnumber those with two decimals."""
    found = [_LARGE_AMOUNT.findall(box.text) for box in layout.boxes]
    large = np.array([100 * int(re.sub("[.,]", "", own[-1])) if own else 0 for own in found])
    is_added = (large > 0) & (cents == NO_AMOUNT)
    if is_added.sum() <= (cents != NO_AMOUNT).sum():
        return cents
    return np.where(is_added, large, cents)


def table_features(layout: Layout, cents: Cents) -> Features:
    """Describe each box's place in its line, and its part in the sums of items and taxes."""
    texts = [box.text for box in layout.boxes]
    # A box that holds a whole row of a table has several amounts.
    amounts = [
        [amount for amount in all_amounts(text) or [last] if amount > 0]
        for text, last in zip(texts, cents.tolist(), strict=True)
    ]
    is_negative = np.array([_NEGATIVE.search(text) is not None for text in texts])
    in_lines = _line_features(layout, cents, amounts) | {"is_negative": is_negative}
    is_line_amount = in_lines["is_last_amount_of_line"] & in_lines["is_in_amount_column"]
    signed = np.where(is_negative, -cents, cents)
    return (
        in_lines
        | _item_sum_features(layout, signed, is_line_amount & (cents > 0))
        | _product_features(amounts)
        | _tax_features(layout, amounts)
    )


def _line_features(layout: Layout, cents: Cents, amounts: list[list[int]]) -> Features:
    has_amount = cents != NO_AMOUNT
    has_rate = np.array(["%" in box.text for box in layout.boxes])
    has_word = np.array([_WORD.search(box.text) is not None for box in layout.boxes])

    def in_line(values: NDArray) -> NDArray:
        return np.bincount(layout.line, values)[layout.line]

    amounts_so_far = has_amount.cumsum()
    last_box_of_line = np.flatnonzero(layout.line_breaks[1:])[layout.line]
    amounts_to_the_right = amounts_so_far[last_box_of_line] - amounts_so_far
    is_last = has_amount & (amounts_to_the_right == 0)
    right = layout.corners[:, 2]
    column = median(right[is_last].tolist()) if is_last.any() else right.max()
    return {
        "log_amounts_in_box": np.log1p([len(own) for own in amounts]),
        "log_amounts_in_line": np.log1p(in_line(has_amount)),
        "log_amounts_to_the_right": np.log1p(amounts_to_the_right),
        "is_last_amount_of_line": is_last,
        "is_in_amount_column": right > column - _MAX_OFFSET_FROM_COLUMN,
        "offset_from_amount_column": squash(right - column) / 2,
        "share_of_amounts_before": (amounts_so_far - has_amount) / max(has_amount.sum(), 1),
        "has_percent_sign": has_rate,
        "line_has_percent_sign": in_line(has_rate) > 0,
        "line_has_word": in_line(has_word) > 0,
        "is_on_later_page": np.array([box.page for box in layout.boxes]) > layout.boxes[0].page,
    }


def _item_sum_features(layout: Layout, signed: Cents, is_line_amount: NDArray) -> Features:
    """Find the first amount that is the sum of the lines above it, and mark those lines."""
    boxes = np.flatnonzero(is_line_amount)
    first, total = _first_summed_run(signed[boxes].tolist())
    is_term = np.zeros(len(signed), bool)
    is_term[boxes[first:total]] = True
    is_found = total > first
    lines_below_sum = layout.line - layout.line[boxes[total]] if is_found else 0 * layout.line
    return {
        "is_term_of_item_sum": is_term,
        "line_has_term_of_item_sum": np.bincount(layout.line, is_term)[layout.line] > 0,
        "equals_item_sum": signed == signed[boxes[total]] if is_found else is_term,
        "lines_below_item_sum": squash(lines_below_sum.astype(float)) / 2,
    }


def _first_summed_run(amounts: list[int]) -> tuple[int, int]:
    """Return `(first, total)`, where `amounts[first:total]` add up to `amounts[total]`.

    A run from the very first amount is preferred, then the longest. If there is none, both are 0.
    """
    position_of_sum = {0: 0}
    running = 0
    best = (0, 0)
    for position, amount in enumerate(amounts):
        first = position_of_sum.get(running - amount, position)
        if first == 0 and position > 1:
            return 0, position
        if position - first > max(best[1] - best[0], first > 0):
            best = (first, position)
        running += amount
        position_of_sum.setdefault(running, position + 1)
    return best


def _product_features(amounts: list[list[int]]) -> Features:
    """Mark a unit price, and the amount near it that is a multiple of it."""
    box_of = np.repeat(np.arange(len(amounts)), [len(own) for own in amounts])
    values = np.array([amount for own in amounts for amount in own], np.int64)
    is_price, is_product = np.zeros((2, len(amounts)), bool)
    for step in range(1, _PRODUCT_REACH + 1):
        earlier, later = slice(None, -step), slice(step, None)
        for price, product in ((earlier, later), (later, earlier)):
            quantity, remainder = np.divmod(values[product], values[price])
            fits = (remainder == 0) & (quantity > 1) & (quantity <= _MAX_QUANTITY)
            is_price[box_of[price][fits]] = True
            is_product[box_of[product][fits]] = True
    return {"divides_a_near_amount": is_price, "is_multiple_of_a_near_amount": is_product}


def _tax_features(layout: Layout, amounts: list[list[int]]) -> Features:
    """Mark the amounts that are a tax or a net amount, by a printed rate or by their sum."""
    counts = Counter(amount for own in amounts for amount in own)
    printed_rates = (float(rate.replace(",", ".")) for rate in _RATE.findall(layout.text))
    rates = [rate for rate in dict.fromkeys(printed_rates) if rate][:_MAX_RATES]

    def printed_near(value: float) -> set[int]:
        return {int(value), int(value) + 1, round(value, -2)}.intersection(counts)  # pyright: ignore

    taxes, bases = set(), set()
    for rate in rates:
        for base in counts:
            added = printed_near(base * rate / 100)
            taxes |= added | printed_near(base * rate / (100 + rate))
            if added:
                bases.add(base)

    # A total is large, and is often printed again.
    likely_totals = sorted(counts, key=lambda amount: -amount * counts[amount])[:_MAX_LIKELY_TOTALS]
    small_terms, large_terms = set(), set()
    for total in likely_totals:
        for amount in counts:
            if 3 * amount < total and total - amount in counts:
                small_terms.add(amount)
                large_terms.add(total - amount)

    def holds_one_of(values: set[int]) -> NDArray:
        return np.array([not values.isdisjoint(own) for own in amounts])

    return {
        "is_printed_rate_of_an_amount": holds_one_of(taxes),
        "is_base_of_a_printed_rate": holds_one_of(bases),
        "is_small_term_of_a_total": holds_one_of(small_terms),
        "is_large_term_of_a_total": holds_one_of(large_terms),
    }
