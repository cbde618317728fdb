"""Sets a page straight, going by the direction in which its text runs.

Points are complex numbers here, x + iy, so that turning them is a multiplication.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..document import Box, enclose

Points = NDArray[np.complex128]

_CHARACTER_ASPECT = 0.55  # The width of a printed character over its height.


@dataclass(frozen=True, slots=True)
class Word:
    """Text with four corners `[4, 2]`, clockwise from its top left as it is read."""

    text: str
    quad: ArrayLike
    doubt: float = 0.0


def page_boxes(words: Sequence[Word], page: int, same_scale: bool = True) -> list[Box]:
    """Return boxes that keep the file's coordinates, and know their place on an upright page.

    `same_scale` says that x and y have one unit. Otherwise they are shares of the page's width and
    height, and the page's shape is estimated from the shape of its characters.
    """
    if not words:
        return []
    quads = np.array([word.quad for word in words], dtype=np.float64)
    points = quads[..., 0] + 1j * quads[..., 1]
    along, _ = _sides(points)
    quarter_turns = round(np.angle(along.sum()) / (np.pi / 2))
    points = points * 1j**-quarter_turns
    if not same_scale:
        points = _with_usual_character_shape(points, words)
    along, across = _sides(points)
    centres = points.mean(1) * np.exp(-1j * _skew(along))
    half_sizes = (abs(along) + 1j * abs(across)) / 2
    upright = np.stack([centres - half_sizes, centres + half_sizes], axis=1).view(np.float64)
    return [
        Box(word.text, enclose(np.ravel(word.quad).tolist()), page, tuple(corners), word.doubt)
        for word, corners in zip(words, upright.tolist(), strict=True)
    ]


def _with_usual_character_shape(points: Points, words: Sequence[Word]) -> Points:
    along, across = _sides(points)
    aspects = abs(along) / [len(word.text) or 1 for word in words] / (abs(across) + 1e-12)
    return points.real * _CHARACTER_ASPECT / (np.median(aspects) or 1) + 1j * points.imag


def _skew(along: Points) -> float:
    """Return the median angle of the words, weighted by their lengths.

    A short word's angle is mostly noise, and a stamp lies at an angle of its own.
    """
    angles = np.angle(along)
    order = np.argsort(angles)
    lengths = abs(along)[order].cumsum()
    return float(angles[order][np.searchsorted(lengths, lengths[-1] / 2)])


def _sides(points: Points) -> tuple[Points, Points]:
    """Return each word's vector along its text, and the one from its top to its bottom."""
    top_left, top_right, bottom_right, bottom_left = points.T
    along = (top_right - top_left + bottom_right - bottom_left) / 2
    across = (bottom_left - top_left + bottom_right - top_right) / 2
    return along, across
