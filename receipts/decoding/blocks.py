"""Keeps the seller's name and address apart from the other blocks of an invoice.

On an invoice, reading order interleaves the lines of the seller's address with those of the
buyer's, or with a list of dates. A span then runs across both, and the other block is cut out.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..encoding.layout import Layout
from .choice import Candidates, Choice

_MIN_GAP = 2.0  # In text heights, between two blocks.
_MAX_LINES_IN_HEADING = 3  # From a company's name down to its address.
_MIN_RUNNER_UP_RATIO = 0.1


def boxes_in_block(layout: Layout, first: int, last: int) -> NDArray[np.int64]:
    """Return the boxes from `first` to `last` that lie in the same columns as those two."""
    ends = layout.corners[[first, last]]
    left, _, right, _ = layout.corners[first : last + 1].T
    is_beside = (left > ends[:, 2].max() + _MIN_GAP) | (right < ends[:, 0].min() - _MIN_GAP)
    return first + np.flatnonzero(~is_beside)


def within_block(layout: Layout, choice: Choice) -> Choice:
    """Return the choice without the boxes of any other block."""
    first, last = layout.character_box[[choice.start, choice.stop - 1]].tolist()
    boxes = boxes_in_block(layout, first, last)
    if len(boxes) == last - first + 1:
        return choice
    starts = layout.character_box.searchsorted(boxes).clip(min=choice.start)
    stops = (layout.character_box.searchsorted(boxes + 1) - 1).clip(max=choice.stop)
    (start, stop), *more_spans = zip(starts.tolist(), stops.tolist(), strict=True)
    return replace(choice, start=start, stop=stop, more_spans=tuple(more_spans))


def company_of_address(layout: Layout, company: Candidates, address: Choice) -> Choice | None:
    """Return the company's best choice, unless a close runner-up heads the address and it does not.

    The model is often surer which address is the seller's than which name is.
    """
    address_box = int(layout.character_box[address.start])
    left, _, right, _ = layout.corners[address_box]

    def lines_above_address(choice: Choice) -> float:
        box = layout.character_box[choice.stop - 1]
        is_beside = layout.corners[box, 0] > right or layout.corners[box, 2] < left
        lines = layout.line[address_box] - layout.line[box]
        return np.inf if is_beside or lines < 0 else lines

    best = company.best
    if best is None or lines_above_address(best) <= _MAX_LINES_IN_HEADING:
        return best
    close = (c for c in company.choices if c.probability > _MIN_RUNNER_UP_RATIO * best.probability)
    return next((choice for choice in close if lines_above_address(choice) == 1), best)
