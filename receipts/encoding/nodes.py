"""The features of a node in every feature version: where its box is, and what amount it holds.

Lengths are in text heights. The constants only centre and scale each feature.
"""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ..decoding.amounts import SPACED_AMOUNT
from .layout import Layout

Features = dict[str, NDArray]  # Each feature's value for every node, or for every edge.
Cents = NDArray[np.int64]  # Each box's amount, or `NO_AMOUNT`.

NO_AMOUNT = -1

_AMOUNT = re.compile(r"(?<![\d.,])(\d{1,3}(?:[.,]\d{3}){1,2}|\d{1,7})[.,](\d\d)(?![.,]?\d)")
_REACH = 4  # How many amounts before and after one are searched for a sum or a difference.
_PAIRS = np.array(np.triu_indices(_REACH, 1))  # [2, pairs]: every two of that many, in order.


def squash(distance: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compress a distance: linear for a few text heights, and logarithmic beyond."""
    return np.arcsinh(distance / 2)


def geometry_features(layout: Layout) -> Features:
    """Describe each box's position and size."""
    left, top, right, bottom = layout.corners.T
    page_width = max(right.max(), 1.0)
    page_height = max(bottom.max(), 1.0)
    characters = np.bincount(layout.character_box)
    vertical_steps = squash(np.concatenate([[0], top[1:] - top[:-1], [0]]))
    return {
        "left": 2 * left / page_width - 1,
        "right": 2 * right / page_width - 1,
        "distance_from_centre": 4 * np.abs((left + right) / page_width - 1) - 1,
        "top": 4 * top / page_height - 2,
        "distance_from_top": squash(top) - 2,
        "distance_from_bottom": squash(page_height - bottom) - 2,
        "nearness_to_first_line": np.exp(-layout.line / 3),
        "log_height": 2 * np.log(np.clip(bottom - top, 0.25, 4)),
        "log_character_width": np.log(np.clip(2 * (right - left) / characters, 0.1, 10)),
        "log_characters": np.log(characters) - 2,
        "starts_line": layout.line_breaks[:-1],
        "ends_line": layout.line_breaks[1:],
        "step_down_from_previous": vertical_steps[:-1],
        "step_down_to_next": vertical_steps[1:],
    }


def amounts_in_cents(layout: Layout, allow_spaces: bool) -> Cents:
    """Return each box's last amount with two decimals. `allow_spaces` reads `1 234,56` as one."""
    texts = [box.text for box in layout.boxes]
    if allow_spaces:
        texts = [_without_thousands_spaces(text) for text in texts]
    return np.array([_last_amount(text) for text in texts])


def all_amounts(text: str) -> list[int]:
    """Return every amount with two decimals in a text, in cents."""
    return _amounts(_without_thousands_spaces(text))


def amount_features(cents: Cents) -> Features:
    """Describe each box's amount. A total tends to be large and repeated, and to fit a sum."""
    has_amount = cents != NO_AMOUNT
    is_positive = cents > 0
    repeats = Counter(cents.tolist())

    amounts = cents[has_amount]
    padded = np.concatenate([[0] * _REACH, amounts, [0] * _REACH])
    # Column i holds the amounts before amount i, then itself, then those after it.
    nearby = padded[np.arange(2 * _REACH + 1)[:, None] + np.arange(len(amounts))]
    first, second = nearby[_PAIRS]
    cash, change = nearby[_PAIRS + _REACH + 1]
    is_sum, is_difference = np.zeros((2, len(cents)), dtype=bool)
    is_sum[has_amount] = ((first > 0) & (second > 0) & (first + second == amounts)).any(0)
    is_difference[has_amount] = ((cash > 0) & (cash - change == amounts)).any(0)
    return {
        "has_positive_amount": is_positive,
        "has_zero_amount": cents == 0,
        "share_of_largest_amount": is_positive * cents / max(cents.max(), 1),
        "log_repeats_of_amount": is_positive * np.log([repeats[c] for c in cents.tolist()]),
        "is_sum_of_two_before": is_positive & is_sum,
        "is_difference_of_two_after": is_positive & is_difference,
    }


def _without_thousands_spaces(text: str) -> str:
    if "," not in text:  # Quicker than the pattern.
        return text
    return SPACED_AMOUNT.sub(lambda match: match[0].replace(" ", ""), text)


def _last_amount(text: str) -> int:
    amounts = _amounts(text)
    return amounts[-1] if amounts else NO_AMOUNT


def _amounts(text: str) -> list[int]:
    amounts = _AMOUNT.findall(text) if "." in text or "," in text else []
    return [int(units.replace(".", "").replace(",", "") + cents) for units, cents in amounts]
