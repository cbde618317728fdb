"""Finds the cells of tables, such as an item's description or its amount, in each box.

The model gives each character a logit for each of the `COLUMNS`. A number is a cell as a whole,
and a description is the run of characters whose logits have the largest sum.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..encoding.layout import Layout
from .choice import Choice, choice_of
from .numbers import decimal_mark_of, number_spans, without_tax_class
from .span_scores import Span
from .tables import COLUMNS

# A cell this likely is kept, in case the sums need its amount, or its row has no other description.
MIN_PROBABILITY = 0.02

_DESCRIPTION = COLUMNS.index(("items", "description"))
_AMOUNT = COLUMNS.index(("items", "amount"))
_NUMBER_COLUMNS = [index for index in range(len(COLUMNS)) if index != _DESCRIPTION]
_MAX_LOGIT = 6.0  # So that no one character outweighs a word.


@dataclass(frozen=True, slots=True)
class Cell:
    """A piece of text in one column of a table, with the numbers of its box and its line."""

    table: str
    column: str
    choice: Choice
    box: int
    line: int


def find_cells(layout: Layout, logits: NDArray) -> list[Cell]:
    """Return the cells in reading order. `logits` is `[characters, columns]`."""
    probabilities = sigmoid(logits)
    starts = np.searchsorted(layout.character_box, np.arange(len(layout.boxes) + 1))
    peaks = np.maximum.reduceat(probabilities.max(1), starts[:-1])
    decimal_mark = decimal_mark_of(layout.text)
    cells = []
    for box in np.flatnonzero(peaks > MIN_PROBABILITY).tolist():
        start, stop = int(starts[box]), int(starts[box + 1]) - 1  # A space follows each box.
        spans = _numbers(layout.text, probabilities, start, stop)
        taken = [span for _, span in spans if span.probability >= 0.5]
        if description := _description(layout.text, logits, start, stop, taken):
            spans.append((_DESCRIPTION, description))
        for column, span in sorted(spans, key=lambda pair: pair[1].start):
            if column == _AMOUNT:
                end = without_tax_class(layout.text, span.start, span.stop, decimal_mark)
                span = span._replace(stop=end)
            cells.append(
                Cell(*COLUMNS[column], choice_of(layout, span), box, int(layout.line[box]))
            )
    return cells


def sigmoid(logits: NDArray) -> NDArray[np.float64]:
    """Return the probabilities of logits, with no overflow."""
    return 0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2)


def _numbers(text: str, probabilities: NDArray, start: int, stop: int) -> list[tuple[int, Span]]:
    """Return the numbers of one box that may be cells, each with its likeliest column."""
    found = []
    for first, after in number_spans(text, start, stop):
        if "/" in text[first:after]:  # As in "1/2 Chicken".
            continue
        digits = [offset for offset in range(first, after) if text[offset].isdigit()]
        means = probabilities[digits].mean(0)
        column = max(_NUMBER_COLUMNS, key=means.__getitem__)
        if means[column] > MIN_PROBABILITY and means[_DESCRIPTION] < max(means[column], 0.5):
            found.append((column, Span(float(means[column]), first, after)))
    return found


def _description(
    text: str, logits: NDArray, start: int, stop: int, taken: list[Span]
) -> Span | None:
    """Return the part of one box that describes an item. It holds none of the `taken` numbers."""
    own = logits[start:stop, _DESCRIPTION].clip(-_MAX_LOGIT, _MAX_LOGIT).astype(np.float64)
    if sigmoid(own.max()) < MIN_PROBABILITY:
        return None
    # Where the model doubts the whole box, the part that it doubts least is the candidate.
    gains = own - min(own.max() - 1, 0)
    for span in taken:
        gains[span.start - start : span.stop - start] = -_MAX_LOGIT * len(own)

    running = np.concatenate([[0], gains.cumsum()])
    after = int(np.argmax(running - np.minimum.accumulate(running)))
    first = int(np.argmin(running[: after + 1]))
    first, after = _whole_words(text[start:stop], first, after)
    if first >= after:
        return None
    return Span(float(sigmoid(own[first:after]).mean()), start + first, start + after)


def _whole_words(text: str, start: int, stop: int) -> tuple[int, int]:
    """Return the span with no spaces at its ends, and with the rest of any word that it cuts."""
    while start < stop and text[start] == " ":
        start += 1
    while start < stop and text[stop - 1] == " ":
        stop -= 1
    if start == stop:
        return start, stop
    # The x of "2xTea" belongs to the quantity.
    while (
        start > 0 and text[start - 1 : start + 1].isalpha() and not _follows_digit(text, start - 1)
    ):
        start -= 1
    while stop < len(text) and text[stop - 1 : stop + 1].isalpha():
        stop += 1
    return start, stop


def _follows_digit(text: str, offset: int) -> bool:
    return text[:offset].rstrip()[-1:].isdigit() and text[offset] in "xX"
