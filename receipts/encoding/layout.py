"""Puts a document's boxes in reading order, in units of its text height."""

import re
import unicodedata
from dataclasses import dataclass
from statistics import median

import numpy as np
from numpy.typing import NDArray

from ..document import Box, Document
from .segments import join_words

# Positions snap to this many steps per text height, so that a scaled copy ties exactly where the
# original does. The offset keeps whole-pixel ratios away from the rounding boundary.
_STEPS = 64
_OFFSET = 0.4871393
_FARTHEST = 1e6
_PAGE_GAP = 2.0
_LINE_MEMORY = 16
_PIECE = re.compile(r".{1,512}")


@dataclass(frozen=True, slots=True)
class Layout:
    """The boxes that hold text, in reading order, and that text as one string.

    A space follows each box in `text` and belongs to it. Where words were joined, `boxes` are the
    segments, and `words` are the document's own boxes.
    """

    boxes: list[Box]
    corners: NDArray[np.float64]  # [N, 4], pages stacked, origin at the top left
    line: NDArray[np.int64]  # [N]
    text: str
    character_box: NDArray[np.int64]  # [len(text)]
    words: list[Box]
    character_word: NDArray[np.int64]  # [len(text)]

    @property
    def line_breaks(self) -> NDArray[np.bool_]:
        """For each of the N + 1 places before, between and after boxes, whether a line ends."""
        return np.concatenate([[True], self.line[1:] != self.line[:-1], [True]])

    def boxes_of(self, start: int, stop: int) -> list[Box]:
        """The document's boxes that `text[start:stop]` lies in."""
        return self.words[self.character_word[start] : self.character_word[stop - 1] + 1]

    def line_of(self, place: int) -> str:
        """The text of the whole line that `text[place]` is on."""
        line = self.line[self.character_box[place]]
        first, stop = np.searchsorted(self.line, [line, line + 1])
        return " ".join(box.text for box in self.boxes[first:stop])


def lay_out(document: Document, join: bool = False) -> Layout | None:
    """The layout, or `None` if no box holds any text. `join` makes segments of words first."""
    tidied = map(_tidy, document.boxes)
    given = sorted((box for box in tidied if box.text), key=lambda box: (box.text, box.corners))
    if not given:
        return None
    segments = join_words(given) if join else [(box, [box]) for box in given]
    segments.sort(key=lambda segment: segment[0].text)
    corners = _in_text_heights([box for box, _ in segments])
    line = _lines(corners)
    order = np.lexsort((corners[:, 1], corners[:, 0], line))
    segments = [segments[at] for at in order.tolist()]
    boxes = [box for box, _ in segments]
    words = [word for _, own in segments for word in own]
    text = "".join(box.text + " " for box in boxes)
    return Layout(boxes, corners[order], line[order], text, _owners(boxes), words, _owners(words))


def _owners(boxes: list[Box]) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(boxes)), [len(box.text) + 1 for box in boxes])


def _tidy(box: Box) -> Box:
    # Normalising takes quadratic time in a run of combining marks, so long words go in pieces.
    words = (
        "".join(unicodedata.normalize("NFC", piece) for piece in _PIECE.findall(word))
        for word in box.text.split()
    )
    text = " ".join(box.text.split() if box.text.isascii() else words)
    return box if text == box.text else Box(text, box.corners, box.page, box.upright, box.doubt)


def _in_text_heights(boxes: list[Box]) -> NDArray[np.float64]:
    corners = np.array([box.upright or box.corners for box in boxes], dtype=np.float64)
    heights = corners[:, 3] - corners[:, 1]
    unit = (
        median(heights[heights > 0].tolist())
        if heights.any()
        else np.ptp(corners) / len(boxes) or 1.0
    )
    pages = np.array([box.page for box in boxes])
    top = 0.0
    for page in sorted({box.page for box in boxes}):
        on_page = corners[pages == page]
        on_page -= np.tile(on_page[:, :2].min(axis=0), 2)
        on_page = np.minimum(on_page, _FARTHEST * unit) / unit
        on_page = np.floor(on_page * _STEPS + _OFFSET) / _STEPS
        on_page[:, 1::2] += top
        corners[pages == page] = on_page
        top = on_page[:, 3].max() + _PAGE_GAP
    return corners


def _lines(corners: NDArray[np.float64]) -> NDArray[np.int64]:
    """Going down the page, a box joins the current line if it is level with it and has room."""
    middles = (corners[:, 1] + corners[:, 3]) / 2
    lines = np.empty(len(corners), dtype=np.int64)
    number, level = -1, -np.inf
    taken: list[tuple[float, float]] = []
    order = np.lexsort((corners[:, 0], middles))
    for at, (left, top, right, bottom) in zip(order.tolist(), corners[order].tolist(), strict=True):
        middle = (top + bottom) / 2
        if middle - level > 0.6 * min(bottom - top, 1.2) or any(
            min(right, end) - max(left, start) > 0.5 * min(right - left, end - start)
            for start, end in taken[-_LINE_MEMORY:]
        ):
            number, level, taken = number + 1, middle, []
        taken.append((left, right))
        level += (middle - level) / len(taken)
        lines[at] = number
    return lines
