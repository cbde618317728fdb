"""The node features that version 2 adds: a receipt's arithmetic, and its repeated wording.

A small model cannot work these out from the characters.
"""

import re
from collections import Counter
from itertools import chain, combinations
from statistics import median

import numpy as np
from numpy.typing import NDArray

from .layout import Layout
from .nodes import NO_AMOUNT, Cents, Features

# An amount with one decimal or none, at the end of a text.
_ROUND_AMOUNT = re.compile(r"(?:^|[$€£¥₹:] ?|[A-Za-z] )([1-9]\d{0,3})(?:[.,](\d|-+))?(?: ?[$€£])?$")
_SIGN_OR_DECIMAL_MARK = re.compile(r"[$€£¥₹]|\d[.,]")
_MAX_OFFSET_FROM_COLUMN = 2.01  # In text heights.

_TWO_DECIMALS = re.compile(r"\d[.,]\d\d(?![.,]?\d)")
_RECEIPT_WORDS = re.compile(
    r"TOTA|SUMME|GESAMT|BALANCE|AMOUNT|CASH|CHANGE|TAX|VAT\b|MWST|TVA|IVA\b|BTW"
)

# How many amounts before and after one take part in its arithmetic.
_BEFORE = 6
_AFTER = 3
# [subsets, _BEFORE]: every choice of two, three or four of the amounts before.
_SUBSETS = np.array(
    [
        np.isin(range(_BEFORE), chosen)
        for size in (2, 3, 4)
        for chosen in combinations(range(_BEFORE), size)
    ]
)

_NOT_LETTERS = re.compile(r"[\W\d_]+")
_NGRAM_LETTERS = 5
_HEADING_BOXES = 8


def with_round_amounts(layout: Layout, cents: Cents) -> Cents:
    """Add amounts such as `39` and `38.7`, where they end a line in the column of amounts."""
    cents = cents.copy()
    right = layout.corners[:, 2]
    has_amount = cents != NO_AMOUNT
    column = median(right[has_amount].tolist()) if has_amount.any() else right.max()
    is_in_column = np.abs(right - column) < _MAX_OFFSET_FROM_COLUMN
    ends_line = layout.line_breaks[1:]
    for index in np.flatnonzero(ends_line & is_in_column & ~has_amount):
        text = layout.boxes[index].text
        match = _ROUND_AMOUNT.search(text[-16:])
        # A bare number at the end of a longer text is more often a code or a quantity.
        if match and (len(text) < 9 or _SIGN_OR_DECIMAL_MARK.search(match[0])):
            tenths = int((match[2] or "").strip("-") or 0)
            cents[index] = 100 * int(match[1]) + 10 * tenths
    return cents


def evidence_features(layout: Layout, cents: Cents) -> Features:
    """Describe each box's part in the sums, its wording, and the page that it is on."""
    return _arithmetic_features(cents) | _wording_features(layout) | _page_features(layout)


def _arithmetic_features(cents: Cents) -> Features:
    """Describe each amount's part in the receipt's sums.

    What holds of an amount holds wherever it is printed. A box with no amount gets zeros.
    """
    is_positive = cents > 0
    amounts = cents[is_positive]
    positions = np.arange(len(amounts))
    values, first_position, value_index = np.unique(amounts, return_index=True, return_inverse=True)
    padded = np.concatenate([np.zeros(_BEFORE, np.int64), amounts, np.zeros(_AFTER, np.int64)])
    before = padded[positions[:, None] + np.arange(_BEFORE)]
    after = padded[positions[:, None] + _BEFORE + 1 + np.arange(_AFTER)]
    own = amounts[:, None]

    # Subtotal, taxes and tip add up to the total. The subtotal is over half of it.
    has_two_terms = (before > 0) @ _SUBSETS.T.astype(int) > 1
    adds_up = (before @ _SUBSETS.T == own) & has_two_terms
    is_main_term = (adds_up @ _SUBSETS) & (2 * before > own)

    # A discount comes off the amount above it.
    is_discounted = (before[:, :-1] - before[:, 1:] == own) & (before[:, 1:] > 0)

    # The items add up to the subtotal, if the running sum was once exactly this much less.
    running = np.concatenate([[0], amounts.cumsum()])
    before_items = running[:-1] - amounts
    first_item = np.searchsorted(running, before_items)
    sums_items = (running[first_item] == before_items) & (positions - first_item > 1)

    # Cash less change is the total.
    cash, change = after[:, :-1], after[:, 1:]
    is_paid = (cash - change == own) & (change > 0)

    def anywhere(holds: NDArray) -> NDArray:
        return np.bincount(value_index, holds)[value_index] > 0

    of_amounts = {
        "is_sum_of_amounts_before": anywhere(adds_up.any(1)),
        "is_main_term_of_a_sum": np.isin(amounts, before[is_main_term]),
        "is_amount_less_discount": anywhere(is_discounted.any(1)),
        "is_sum_of_items": anywhere(sums_items),
        "is_cash_less_change": anywhere(is_paid.any(1)),
        "is_cash": np.isin(amounts, cash[is_paid]),
        "reciprocal_rank_from_largest": 1 / (len(values) - value_index),
        "is_first_of_its_value": first_position[value_index] == positions,
        "is_multiple_of_five": amounts % 500 == 0,
    }
    of_boxes = {name: np.zeros(len(cents)) for name in of_amounts}
    for name, column in of_amounts.items():
        of_boxes[name][is_positive] = column
    return of_boxes


def _wording_features(layout: Layout) -> Features:
    """Describe the signs of a shop's name: it is early and large, and it comes again later."""
    letters = [_NOT_LETTERS.sub("", box.text).casefold() for box in layout.boxes]
    ngrams = [_ngrams(text) for text in letters]
    boxes_with = Counter(chain.from_iterable(ngrams))
    repeated = {ngram for ngram, count in boxes_with.items() if count > 1}

    letter_counts = np.array([len(text) for text in letters])
    has_words = letter_counts > 2
    rank = has_words.cumsum() - 1  # Among the boxes with words.
    is_in_heading = rank < _HEADING_BOXES
    left, top, right, bottom = layout.corners.T
    height = np.maximum(bottom - top, 0.1)
    tallest = height[has_words & is_in_heading].max(initial=0.1)
    return {
        "share_repeated_elsewhere": np.array([len(n & repeated) / (len(n) or 1) for n in ngrams]),
        "share_of_letters": letter_counts / np.bincount(layout.character_box),
        "has_first_words": has_words * (rank == 0),
        "nearness_to_first_words": has_words * np.exp(-rank / 4),
        "height_within_heading": np.minimum(height / tallest, 1.5) * is_in_heading,
        "share_of_page_width": np.minimum((right - left) / np.maximum(right.max(), 1), 1),
    }


def _ngrams(text: str) -> set[str]:
    return {text[start : start + _NGRAM_LETTERS] for start in range(len(text) - _NGRAM_LETTERS + 1)}


def _page_features(layout: Layout) -> Features:
    """Tell every box how much its page looks like a receipt at all."""
    boxes, text = len(layout.boxes), layout.text.upper()

    def log_count(pattern: re.Pattern[str]) -> float:
        return min(np.log1p(len(pattern.findall(text))), 2.5) - 1

    return {
        "log_boxes_on_page": np.full(boxes, np.log(boxes) - 3.5),
        "log_amounts_on_page": np.full(boxes, log_count(_TWO_DECIMALS)),
        "log_receipt_words_on_page": np.full(boxes, log_count(_RECEIPT_WORDS)),
    }
