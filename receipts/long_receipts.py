"""Cuts the middle out of a receipt that is far longer than any that the model was trained on.

On such a receipt the model may miss a field that it finds on the same receipt with fewer items.
The fields are printed above and below the items, so those parts are enough to look again.
"""

import numpy as np

from .encoding.layout import Layout

_MIN_LONG_LINES = 150
_TOP_LINES = 15
_BOTTOM_LINES = 35


def top_and_bottom(layout: Layout) -> Layout | None:
    """Return the layout of a long receipt's first and last lines, or `None` if it is not long."""
    line_count = int(layout.line[-1]) + 1
    if line_count < _MIN_LONG_LINES:
        return None
    in_bottom = layout.line >= line_count - _BOTTOM_LINES
    is_kept = (layout.line < _TOP_LINES) | in_bottom

    # The bottom moves up to where the first line that is cut began.
    tops = layout.corners[:, 1]
    rise = tops[in_bottom].min() - tops[~is_kept].min()
    corners = layout.corners - np.outer(in_bottom, [0, rise, 0, rise])
    line = layout.line - in_bottom * (line_count - _BOTTOM_LINES - _TOP_LINES)

    kept = np.flatnonzero(is_kept)
    boxes = [layout.boxes[number] for number in kept.tolist()]
    return Layout.of(boxes, list(layout.words_in(kept)), corners[kept], line[kept])
