"""Joins words into segments and levels them, so that every engine's boxes look alike."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ..document import Box

Floats = NDArray[np.float64]

# The thresholds are odd numbers, so that whole-pixel boxes never tie with them.
_WIDEST_SPACE = 1.8713  # In character widths.
_LEAST_OVERLAP = 0.5137  # Of the shorter box's height.
_LEAST_HEIGHT = 0.4137  # Of the taller box's.
_WINDOW = 40
_SLOPES = np.array(sorted(np.arange(-30, 31) / 200, key=abs))


def join_words(boxes: Sequence[Box]) -> list[tuple[Box, list[Box]]]:
    """Each segment, as it lies on a level page, and the boxes that it is made of."""
    pages = defaultdict(list)
    for box in boxes:
        pages[box.page].append(box)
    return [segment for page in pages.values() for segment in _segments(page)]


def _segments(boxes: list[Box]) -> list[tuple[Box, list[Box]]]:
    corners = np.array([box.upright or box.corners for box in boxes], dtype=np.float64)
    following = _following(corners, np.array([len(box.text) for box in boxes]))
    chains = [[at] for at in sorted(set(range(len(boxes))).difference(following.values()))]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    members = corners[[at for chain in chains for at in chain]]
    starts = np.cumsum([0, *map(len, chains[:-1])])
    joined = np.hstack(
        [np.minimum.reduceat(members[:, :2], starts), np.maximum.reduceat(members[:, 2:], starts)]
    )
    parts = [[boxes[at] for at in chain] for chain in chains]
    return [
        (Box(" ".join([box.text for box in words]), tuple(place), words[0].page), words)
        for words, place in zip(parts, _levelled(joined).tolist(), strict=True)
    ]


def _following(corners: Floats, lengths: NDArray) -> dict[int, int]:
    """Which box goes on from which: two join if each is the other's nearest, a space apart."""
    left, top, right, bottom = corners.T
    order = np.lexsort((left, top + bottom))
    reach = np.arange(-_WINDOW, _WINDOW + 1)
    near = order.take(np.arange(len(order))[:, None] + reach, mode="clip")
    middle = (left + right) / 2
    level = (top[near] < bottom[order, None]) & (bottom[near] > top[order, None])
    rows, columns = np.nonzero(level & (middle[near] > right[order, None]))
    first, second = pair = np.stack([order[rows], near[rows, columns]])

    height = (bottom - top)[pair]
    tall, short = height.max(0), height.min(0)
    space = _WIDEST_SPACE * ((right - left) / lengths)[pair].max(0)
    gap = left[second] - right[first]
    mark = (lengths[pair] <= 2).any(0)  # A dash or a full stop is far lower than its neighbours.
    fits = (
        (bottom[pair].min(0) - top[pair].max(0) > _LEAST_OVERLAP * short)
        & ((short > _LEAST_HEIGHT * tall) | mark)
        & (gap < np.clip(space, _LEAST_OVERLAP * tall, _WIDEST_SPACE * tall))
        & (left[second] > middle[first])
    )
    cost = gap + np.abs((top + bottom)[first] - (top + bottom)[second])
    following, taken = {}, set()
    for before, after in pair.T[fits][np.argsort(cost[fits], kind="stable")].tolist():
        if before not in following and after not in taken:
            following[before] = after
            taken.add(after)
    return following


def _levelled(corners: Floats) -> Floats:
    """Undoes the slope at which rows, and less so columns, line up best."""
    left, top, right, bottom = (corners - np.tile(corners[:, :2].min(0), 2)).T
    width, height = right - left, bottom - top
    x, y, unit = (left + right) / 2, (top + bottom) / 2, median(height.tolist())
    if unit <= 0:
        return corners

    def lined_up(places: Floats) -> Floats:
        gaps = np.diff(np.sort(places, axis=-1), axis=-1) / (0.2 * unit)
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
