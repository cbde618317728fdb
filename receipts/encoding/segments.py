"""Joins words into segments and levels them, so that every engine's boxes look alike."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ..document import Box

Floats = NDArray[np.float64]

# The thresholds are not round numbers, so that whole-pixel boxes never tie with them.
_MAX_SPACE = 1.8713  # In character widths.
_MIN_OVERLAP = 0.5137  # Of the shorter box's height.
_MIN_HEIGHT = 0.4137  # Of the taller box's.
_WINDOW = 40  # Only boxes this close in order from the top are compared.
_SLOPES = np.array(sorted(np.arange(-30, 31) / 200, key=abs))  # The flattest wins a tie.


def join_words(boxes: Sequence[Box]) -> list[tuple[Box, list[Box]]]:
    """Return each segment, as it lies on a level page, and the boxes that it is made of."""
    pages = defaultdict(list)
    for box in boxes:
        pages[box.page].append(box)
    return [segment for page in pages.values() for segment in _segments(page)]


def _segments(boxes: list[Box]) -> list[tuple[Box, list[Box]]]:
    corners = np.array([box.upright or box.corners for box in boxes], dtype=np.float64)
    following = _next_words(corners, np.array([len(box.text) for box in boxes]))
    first_words = set(range(len(boxes))).difference(following.values())
    chains = [[index] for index in sorted(first_words)]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    members = corners[[index for chain in chains for index in chain]]
    starts = np.cumsum([0, *map(len, chains[:-1])])
    joined = np.hstack(
        [np.minimum.reduceat(members[:, :2], starts), np.maximum.reduceat(members[:, 2:], starts)]
    )
    parts = [[boxes[index] for index in chain] for chain in chains]
    return [
        (Box(" ".join([box.text for box in words]), tuple(levelled), words[0].page), words)
        for words, levelled in zip(parts, _levelled(joined).tolist(), strict=True)
    ]


def _next_words(corners: Floats, lengths: NDArray) -> dict[int, int]:
    """Map each box to the one that continues it: its nearest to the right, a space away."""
    left, top, right, bottom = corners.T
    order = np.lexsort((left, top + bottom))
    reach = np.arange(-_WINDOW, _WINDOW + 1)
    near = order.take(np.arange(len(order))[:, None] + reach, mode="clip")
    middle = (left + right) / 2
    is_level = (top[near] < bottom[order, None]) & (bottom[near] > top[order, None])
    rows, columns = np.nonzero(is_level & (middle[near] > right[order, None]))
    pair = np.stack([order[rows], near[rows, columns]])  # [2, candidate pairs]
    first, second = pair

    height = (bottom - top)[pair]
    tall, short = height.max(0), height.min(0)
    space = _MAX_SPACE * ((right - left) / lengths)[pair].max(0)
    gap = left[second] - right[first]
    # A dash or a full stop is far lower than its neighbours.
    has_punctuation = (lengths[pair] <= 2).any(0)
    fits = (
        (bottom[pair].min(0) - top[pair].max(0) > _MIN_OVERLAP * short)
        & ((short > _MIN_HEIGHT * tall) | has_punctuation)
        & (gap < np.clip(space, _MIN_OVERLAP * tall, _MAX_SPACE * tall))
        & (left[second] > middle[first])
    )
    # The closest pairs join first, and a box joins once on each side.
    cost = gap + np.abs((top + bottom)[first] - (top + bottom)[second])
    following, taken = {}, set()
    for before, after in pair.T[fits][np.argsort(cost[fits], kind="stable")].tolist():
        if before not in following and after not in taken:
            following[before] = after
            taken.add(after)
    return following


def _levelled(corners: Floats) -> Floats:
    """Return the corners with the page's slope taken out.

    The slope is the one at which rows line up best. Columns count half as much.
    """
    left, top, right, bottom = (corners - np.tile(corners[:, :2].min(0), 2)).T
    width, height = right - left, bottom - top
    x, y = (left + right) / 2, (top + bottom) / 2
    unit = median(height.tolist())
    if unit <= 0:
        return corners

    def lined_up(positions: Floats) -> Floats:
        """Count, softly, the positions that coincide with the next one."""
        gaps = np.diff(np.sort(positions, axis=-1), axis=-1) / (0.2 * unit)
        return np.exp(-(np.minimum(gaps, 6) ** 2)).sum(-1)

    slopes = _SLOPES[:, None]
    # Rows alone line up just as well when each label is paired with the next line's amount.
    columns = lined_up(np.stack([left, right])[:, None] + slopes * y).sum(0)
    fit = lined_up(y - slopes * x) + 0.5 * columns - 20 * np.abs(_SLOPES)
    slope = _SLOPES[np.argmax(fit.round(6))]
    # The upright box around a sloping line is taller than its text.
    height = np.maximum(height - abs(slope) * width, height / 3)
    x, y = x + slope * y, y - slope * x
    return np.stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2], axis=1)
