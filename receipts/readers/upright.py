"""Sets a page straight, going by the direction in which its text runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..document import Box, enclose

_CHARACTER_SHAPE = 0.55  # The width of a printed character over its height.


@dataclass(frozen=True, slots=True)
class Word:
    """Text with four corners `[4, 2]`, clockwise from its top left as it is read."""

    text: str
    quad: ArrayLike
    doubt: float = 0.0


def page_boxes(words: Sequence[Word], page: int, square: bool = True) -> list[Box]:
    """Boxes that keep the file's coordinates, and know where they would lie on an upright page.

    Without `square`, x and y are shares of a page whose shape is not known.
    """
    if not words:
        return []
    given = np.array([word.quad for word in words], dtype=np.float64)
    points = given[..., 0] + 1j * given[..., 1]
    along, _ = _sides(points)
    points = points * 1j ** -round(np.angle(along.sum()) / (np.pi / 2))
    if not square:
        along, across = _sides(points)
        shapes = abs(along) / [len(word.text) or 1 for word in words] / (abs(across) + 1e-12)
        points = points.real * _CHARACTER_SHAPE / (np.median(shapes) or 1) + 1j * points.imag
    along, across = _sides(points)
    # The median by length: a short word's angle is mostly noise, and a stamp's is its own.
    order = np.argsort(np.angle(along))
    lengths = abs(along)[order].cumsum()
    skew = np.angle(along)[order][np.searchsorted(lengths, lengths[-1] / 2)]
    middles, halves = points.mean(1) * np.exp(-1j * skew), (abs(along) + 1j * abs(across)) / 2
    straight = np.stack([middles - halves, middles + halves], axis=1).view(np.float64)
    return [
        Box(word.text, enclose(np.ravel(word.quad).tolist()), page, tuple(upright), word.doubt)
        for word, upright in zip(words, straight.tolist(), strict=True)
    ]


def _sides(points: NDArray[np.complex128]) -> tuple[NDArray, NDArray]:
    first, second, third, fourth = points.T
    return (second - first + third - fourth) / 2, (fourth - first + third - second) / 2
