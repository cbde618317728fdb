"""Keeps a text of several lines apart from a block that is printed beside it.

On an invoice, reading order interleaves the lines of the seller's address with those of the
buyer's, or with a list of dates. A span then runs across both, and the other block is cut out.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..encoding.layout import Layout
from .choice import Choice

_MIN_GAP = 2.0  # In text heights, between two blocks.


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
