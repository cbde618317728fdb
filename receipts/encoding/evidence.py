"""What a small model cannot work out from characters: a receipt's arithmetic, and its echoes.

These are the node features that feature version 2 adds.
"""

import re
from collections import Counter
from itertools import chain, combinations
from statistics import median

import numpy as np
from numpy.typing import NDArray

from .layout import Layout

COLUMNS = 18

_ROUND = re.compile(r"(?:^|[$€£¥₹:] ?|[A-Za-z] )([1-9]\d{0,3})(?:[.,](\d|-+))?(?: ?[$€£])?$")
_PRICED = re.compile(r"[$€£¥₹]|\d[.,]")
_MONEY = re.compile(r"\d[.,]\d\d(?![.,]?\d)")
_TILL_WORDS = re.compile(
    r"TOTA|SUMME|GESAMT|BALANCE|AMOUNT|CASH|CHANGE|TAX|VAT\b|MWST|TVA|IVA\b|BTW"
)
_BEFORE = 6
_TERMS = np.array(
    [
        np.isin(range(_BEFORE), chosen)
        for n in (2, 3, 4)
        for chosen in combinations(range(_BEFORE), n)
    ]
)
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_ECHO = 5  # Letters.

Cents = NDArray[np.int64]


def with_round_amounts(layout: Layout, cents: Cents) -> Cents:
    """`39` and `38.7` count as amounts too, where they end a line in the column of amounts."""
    right, cents = layout.corners[:, 2], cents.copy()
    column = median(right[cents >= 0].tolist()) if (cents >= 0).any() else right.max()
    ends_line = layout.line_breaks[1:]
    for at in np.flatnonzero(ends_line & (cents < 0) & (np.abs(right - column) < 2.01)):
        text = layout.boxes[at].text
        if (found := _ROUND.search(text[-16:])) and (len(text) < 9 or _PRICED.search(found[0])):
            cents[at] = 100 * int(found[1]) + 10 * int((found[2] or "").strip("-") or 0)
    return cents


def columns(layout: Layout, cents: Cents) -> list[NDArray]:
    arithmetic = np.zeros((9, len(cents)))
    if (cents > 0).any():
        arithmetic[:, cents > 0] = _arithmetic(cents[cents > 0])
    # Every box is told how much its page looks like a receipt at all.
    clues = (np.log1p(len(clue.findall(layout.text.upper()))) for clue in (_MONEY, _TILL_WORDS))
    return [*arithmetic, *_wording(layout), *(np.full(len(cents), min(c, 2.5) - 1) for c in clues)]


def _arithmetic(amounts: Cents) -> list[NDArray]:
    """For the amounts in reading order. What holds of a value holds wherever it is printed."""
    values, first, value_of = np.unique(amounts, return_index=True, return_inverse=True)
    places = np.arange(len(amounts))
    padded = np.concatenate([np.zeros(_BEFORE, np.int64), amounts, np.zeros(3, np.int64)])
    before = padded[places[:, None] + np.arange(_BEFORE)]
    after = padded[places[:, None] + _BEFORE + np.arange(1, 4)]

    # Subtotal, taxes and tip add up to the total; a discount comes off.
    adds_up = (before @ _TERMS.T == amounts[:, None]) & ((before > 0) @ _TERMS.T.astype(int) > 1)
    is_term = (adds_up @ _TERMS) & (2 * before > amounts[:, None])
    discounted = ((before[:, :-1] - before[:, 1:] == amounts[:, None]) & (before[:, 1:] > 0)).any(1)
    # The items add up to the subtotal: the running sum was once just this much less.
    running = np.concatenate([[0], amounts.cumsum()])
    start = np.searchsorted(running, running[:-1] - amounts)
    sums_items = (running[start] == running[:-1] - amounts) & (places - start > 1)
    # Cash less change is the total.
    pays = (after[:, :-1] - after[:, 1:] == amounts[:, None]) & (after[:, 1:] > 0)

    def among(chosen: Cents) -> NDArray:
        return np.bincount(values.searchsorted(chosen), minlength=len(values))[value_of] > 0

    def by_value(holds: NDArray) -> NDArray:
        return np.bincount(value_of, holds)[value_of] > 0

    return [
        by_value(adds_up.any(1)),
        among(before[is_term & (before > 0)]),
        by_value(discounted),
        by_value(sums_items),
        by_value(pays.any(1)),
        among(after[:, :-1][pays]),
        1 / (len(values) - value_of),
        first[value_of] == places,
        amounts % 500 == 0,
    ]


def _wording(layout: Layout) -> list[NDArray]:
    """A shop's name is early and large, and comes again in its web address or its thanks."""
    letters = [_NOT_LETTERS.sub("", box.text).casefold() for box in layout.boxes]
    pieces = [{text[at : at + _ECHO] for at in range(len(text) - _ECHO + 1)} for text in letters]
    seen = Counter(chain.from_iterable(pieces))
    echoes = {piece for piece, count in seen.items() if count > 1}
    counts = np.array([len(text) for text in letters])
    worded = counts > 2
    rank = worded.cumsum() - 1
    left, top, right, bottom = layout.corners.T
    height = np.maximum(bottom - top, 0.1)
    tallest = height[worded & (rank < 8)].max(initial=0.1)
    return [
        np.array([len(own & echoes) / (len(own) or 1) for own in pieces]),
        counts / np.bincount(layout.character_box),
        worded * (rank == 0),
        worded * np.exp(-rank / 4),
        np.minimum(height / tallest, 1.5) * (rank < 8),
        np.minimum((right - left) / np.maximum(right.max(), 1), 1),
        np.full(len(counts), np.log(len(counts)) - 3.5),
    ]
