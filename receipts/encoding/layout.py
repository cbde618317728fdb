"""Puts a document's boxes in reading order, in units of its text height."""

import re
import unicodedata
from dataclasses import dataclass
from statistics import median
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..document import Box, Document
from .segments import join_words

# Positions snap to this many steps per text height, so that a scaled copy ties exactly where the
# original does. The offset keeps whole-pixel ratios away from the rounding boundary.
_STEPS_PER_TEXT_HEIGHT = 64
_ROUNDING_OFFSET = 0.4871393
_MAX_DISTANCE = 1e6  # In text heights.
_PAGE_GAP = 2.0  # In text heights.
_MAX_BOXES_COMPARED = 16  # Of those already on a line.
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

    @classmethod
    def of(cls, boxes: list[Box], words: list[Box], corners: NDArray, line: NDArray) -> Self:
        """Return the layout of boxes and words that are in reading order already."""
        return cls(
            boxes=boxes,
            corners=corners,
            line=line,
            text="".join(box.text + " " for box in boxes),
            character_box=_box_of_each_character(boxes),
            words=words,
            character_word=_box_of_each_character(words),
        )

    @property
    def line_breaks(self) -> NDArray[np.bool_]:
        """For each of the N + 1 gaps before, between and after boxes, whether a line ends."""
        return np.concatenate([[True], self.line[1:] != self.line[:-1], [True]])

    def boxes_of(self, start: int, stop: int) -> list[Box]:
        """Return the document's boxes that `text[start:stop]` lies in."""
        return self.words[self.character_word[start] : self.character_word[stop - 1] + 1]

    def words_in(self, boxes: NDArray[np.int64]) -> tuple[Box, ...]:
        """Return the document's boxes that make up those of `self.boxes` with these numbers."""
        words = np.unique(self.character_word[np.isin(self.character_box, boxes)])
        return tuple(self.words[word] for word in words.tolist())

    def line_of(self, offset: int) -> str:
        """Return the text of the whole line that `text[offset]` is on."""
        line = self.line[self.character_box[offset]]
        first, stop = np.searchsorted(self.line, [line, line + 1])
        return " ".join(box.text for box in self.boxes[first:stop])


def lay_out(document: Document, join: bool = False) -> Layout | None:
    """Return the layout, or `None` if no box holds text. `join` joins words into segments."""
    tidied = map(_tidy, document.boxes)
    # Sorting by content makes the result independent of the order in which boxes were given.
    given = sorted((box for box in tidied if box.text), key=lambda box: (box.text, box.corners))
    if not given:
        return None
    segments = join_words(given) if join else [(box, [box]) for box in given]
    segments.sort(key=lambda segment: segment[0].text)
    corners = _in_text_heights([box for box, _ in segments])
    line = _line_numbers(corners)
    order = np.lexsort((corners[:, 1], corners[:, 0], line))
    segments = [segments[index] for index in order.tolist()]
    boxes = [box for box, _ in segments]
    words = [word for _, own in segments for word in own]
    return Layout.of(boxes, words, corners[order], line[order])


def _box_of_each_character(boxes: list[Box]) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(boxes)), [len(box.text) + 1 for box in boxes])


def _tidy(box: Box) -> Box:
    """Return the box with its accents composed, and with one space between words."""
    # Normalising takes quadratic time in a run of combining marks, so long words go in pieces.
    words = (
        "".join(unicodedata.normalize("NFC", piece) for piece in _PIECE.findall(word))
        for word in box.text.split()
    )
    text = " ".join(box.text.split() if box.text.isascii() else words)
    return box if text == box.text else Box(text, box.corners, box.page, box.upright, box.doubt)


def _in_text_heights(boxes: list[Box]) -> NDArray[np.float64]:
    """Return the boxes' corners in text heights, with the pages one under another."""
    corners = np.array([box.upright or box.corners for box in boxes], dtype=np.float64)
    heights = corners[:, 3] - corners[:, 1]
    if heights.any():
        unit = median(heights[heights > 0].tolist())
    else:
        unit = np.ptp(corners) / len(boxes) or 1.0
    pages = np.array([box.page for box in boxes])
    top = 0.0
    for page in sorted({box.page for box in boxes}):
        on_page = corners[pages == page]
        on_page -= np.tile(on_page[:, :2].min(axis=0), 2)
        on_page = np.minimum(on_page, _MAX_DISTANCE * unit) / unit
        on_page = (
            np.floor(on_page * _STEPS_PER_TEXT_HEIGHT + _ROUNDING_OFFSET) / _STEPS_PER_TEXT_HEIGHT
        )
        on_page[:, 1::2] += top
        corners[pages == page] = on_page
        top = on_page[:, 3].max() + _PAGE_GAP
    return corners


def _line_numbers(corners: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return each box's line.

    Going down the page, a box joins the current line if it is level with it, and does not lie over
    or under a box that is already on it.
    """
    middles = (corners[:, 1] + corners[:, 3]) / 2
    lines = np.empty(len(corners), dtype=np.int64)
    number, level = -1, -np.inf
    taken: list[tuple[float, float]] = []
    order = np.lexsort((corners[:, 0], middles))
    for index, (left, top, right, bottom) in zip(
        order.tolist(), corners[order].tolist(), strict=True
    ):
        middle = (top + bottom) / 2
        is_lower = middle - level > 0.6 * min(bottom - top, 1.2)
        if is_lower or any(
            min(right, end) - max(left, start) > 0.5 * min(right - left, end - start)
            for start, end in taken[-_MAX_BOXES_COMPARED:]
        ):
            number, level, taken = number + 1, middle, []
        taken.append((left, right))
        level += (middle - level) / len(taken)  # The mean of the line's middles.
        lines[index] = number
    return lines
