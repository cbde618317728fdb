"""The edges between a receipt's boxes, and their features."""

import numpy as np
from numpy.typing import NDArray

from .layout import Layout
from .nodes import Cents, Features, squash

NEIGHBOURS = 8

_WINDOW = 24  # Only boxes this close in reading order are candidates, so the cost is linear.
_OFFSETS = np.array([sign * step for step in range(1, _WINDOW + 1) for sign in (-1, 1)])
_HORIZONTAL_DISCOUNT = 16  # A label and its amount are far apart on one line, yet belong together.
_MAX_ROUNDING_CENTS = 4


def nearest_neighbours(layout: Layout) -> NDArray[np.int64]:
    """Return `edge_index`, with an edge into each box from each of its nearest boxes."""
    count = len(layout.boxes)
    left, top, right, bottom = layout.corners.T
    middle = (top + bottom) / 2
    target = np.arange(count)[:, None]
    source = (target + _OFFSETS) % count  # [boxes, candidates]
    exists = source == target + _OFFSETS
    gap = np.maximum(left[source] - right[target], left[target] - right[source]).clip(min=0)
    distance = np.abs(middle[source] - middle[target]) + gap / _HORIZONTAL_DISCOUNT
    distance[:, :2] = -1  # The previous and the next box always count.
    nearest = np.argsort(np.where(exists, distance, np.inf), axis=1, kind="stable")[:, :NEIGHBOURS]
    keep = exists[target, nearest]
    sources = source[target, nearest][keep]
    targets = np.nonzero(keep)[0]
    return np.stack([sources, targets]).astype(np.int64)


def edge_features(layout: Layout, cents: Cents, edge_index: NDArray[np.int64]) -> Features:
    """Describe each edge's source as seen from its target."""
    source, target = edge_index
    left, top, right, bottom = (layout.corners[source] - layout.corners[target]).T
    both_have_amounts = (cents[source] > 0) & (cents[target] > 0)
    difference = cents[source] - cents[target]
    return {
        "left_offset": squash(left),
        "right_offset": squash(right),
        "centre_offset": squash((left + right) / 2),
        "vertical_offset": squash(top + bottom),
        "vertical_distance": squash(np.abs(top + bottom)),
        "height_difference": squash(4 * (bottom - top)),
        "is_on_same_line": layout.line[source] == layout.line[target],
        "is_previous": source == target - 1,
        "is_next": source == target + 1,
        "has_same_amount": both_have_amounts & (difference == 0),
        "sign_of_amount_difference": both_have_amounts * np.sign(difference),
        "has_same_amount_but_for_rounding": (
            both_have_amounts & (np.abs(difference) <= _MAX_ROUNDING_CENTS)
        ),
    }


def row_features(layout: Layout, edge_index: NDArray[np.int64]) -> Features:
    """Describe how likely each edge's two boxes are to share a row or a column of a table."""
    source, target = edge_index
    corners = layout.corners[edge_index]  # [2, edges, 4]
    shared = corners[..., 2:].min(0) - corners[..., :2].max(0)
    smaller = (corners[..., 2:] - corners[..., :2]).min(0)
    horizontal, vertical = (shared / np.maximum(smaller, 0.1)).clip(-1, 1).T
    lines_down = layout.line[source] - layout.line[target]
    pages = np.array([box.page for box in layout.boxes])
    return {
        "horizontal_overlap": horizontal,
        "vertical_overlap": vertical,
        "is_on_line_above": lines_down == -1,
        "is_on_line_below": lines_down == 1,
        "is_on_other_page": pages[source] != pages[target],
    }
