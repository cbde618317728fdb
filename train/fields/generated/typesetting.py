"""Lays rows of text out as a till or an office printer would, and gives their boxes."""

import zlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from random import Random
from typing import NamedTuple, Self

from ....receipts.document import Box
from ..marks import marked_box
from .marked_text import Text, joined, marked, wrapped

_LINE_HEIGHT = 20.0
_TYPED_SHARE = 0.1
_DESIGNS_PER_HELD_OUT = 6  # One design in this many is kept for validation.
_FIRST_WIDE_CHARACTER = "\u2e80"  # Chinese and Japanese characters take two columns.


@dataclass(frozen=True, slots=True)
class Design:
    """The choices that make a layout."""

    columns: int
    centred: bool
    labels: str
    date_at: str
    address_at: str
    number_at: str
    rule: str

    @classmethod
    def draw(cls, random: Random, for_validation: bool) -> Self:
        """Return a random design. None is used both for training and for validation."""
        while True:
            design = cls(
                columns=random.choice([30, 32, 36, 40, 42, 48, 56]),
                centred=random.random() < 0.85,
                labels=random.choice(["left", "left", "right", "indented"]),
                date_at=random.choice(["head"] * 6 + ["foot"] * 3 + ["both", "top"]),
                address_at=random.choice(["head"] * 14 + ["foot", "none", "none", "none"]),
                number_at=random.choice(["head"] * 5 + ["foot", "foot", "none", "none"]),
                rule=random.choice(["", "", "", "-", "=", "*"]),
            )
            is_held_out = zlib.crc32(repr(astuple(design)).encode()) % _DESIGNS_PER_HELD_OUT == 0
            if is_held_out == for_validation:
                return design


class Placed(NamedTuple):
    """A text and the column at which it starts."""

    start: float
    text: Text


def width_of(text: Text) -> int:
    """Return the number of columns that a text takes."""
    if text.string.isascii():
        return len(text)
    return len(text) + sum(letter >= _FIRST_WIDE_CHARACTER for letter in text.string)


class Page:
    """Collects boxes from top to bottom. Horizontal positions are counted in characters.

    Attributes:
        width: The number of columns, without the margin in which tax letters stand.
        top: Where the next line goes. Set it back to print one block beside another.
    """

    def __init__(self, design: Design, random: Random, is_letter_sized: bool) -> None:
        self._design = design
        self._random = random
        self._is_letter_sized = is_letter_sized
        self._character_width = _LINE_HEIGHT * random.uniform(0.4, 0.68)
        self._line_spacing = random.uniform(1.0, 1.7 if is_letter_sized else 1.5)
        self._columns = design.columns + 55 if is_letter_sized else design.columns
        self.margin = 0 if is_letter_sized else random.choice([0, 0, 2, 3])
        self.width = self._columns - self.margin
        # A receipt that was typed, as in a mail, has no columns.
        self._is_typed = not is_letter_sized and random.random() < _TYPED_SHARE
        self._dash = random.choice(["", "", " -", " -", " =", " ..."]) if self._is_typed else ""
        self.boxes: list[Box] = []
        self.top = 0.0
        self.number = 1

    def heading(self, text: str | Text, size: float = 1.0) -> None:
        """Print a line that is centred if the design is, and wrapped if it is too long."""
        if not text:
            return
        width_scale = size if self._random.random() < 0.75 else 1.0
        if self._random.random() < 0.8:  # A logo shrinks to fit, where till type has to wrap.
            width_scale = max(min(width_scale, self._columns / (len(text) + 1)), 0.9)
        for line in wrapped(marked(text), max(int(self._columns / width_scale), 12)):
            spare = self._columns - width_of(line) * width_scale
            start = spare / 2 if self._design.centred and not self._is_typed else 0
            self._add_boxes([Placed(start, line)], size, width_scale)

    def line(
        self, text: str | Text, position: float = 0, align: float = 0, size: float = 1
    ) -> None:
        """Print a text at `position`, which is a share of the page's width.

        `align` is 0 if the text starts there, 0.5 if it is centred there, and 1 if it ends there.
        """
        text = marked(text)
        start = position * self.width - align * size * width_of(text)
        self._add_boxes([Placed(start, text)], size, size)

    def row(self, *cells: str | Text) -> None:
        """Print cells evenly across a row."""
        texts = [marked(cell) for cell in cells if cell]
        gaps = max(len(texts) - 1, 1)
        self.place(
            [
                Placed(index / gaps * (self.width - width_of(text)), text)
                for index, text in enumerate(texts)
            ]
        )

    def amount(self, label: str | Text, amount: str | Text, size: float = 1.0) -> None:
        """Print a label, with its amount at the right."""
        label = marked(label)
        amount = marked(amount)
        if self._dash and not label.string.endswith(":"):
            label = joined(label, self._dash)
        starts = {"left": 0, "indented": self.width // 4}
        if self._is_letter_sized:
            starts = {"left": self.width // 2, "indented": self.width * 2 // 3 - 4}
            if self._design.rule == "=":
                starts["left"] = 0
        start = starts.get(self._design.labels, self.width - 13 - width_of(label))
        self.place([Placed(start, label), Placed(self.width - width_of(amount), amount)], size)

    def place(self, cells: Sequence[Placed], size: float = 1.0) -> None:
        """Print cells on one line. A cell moves right if the one before it is in its way."""
        placed = []
        cursor = 0.0
        for start, text in cells:
            if text:
                placed.append(Placed(cursor if self._is_typed else max(start, cursor), text))
                cursor = placed[-1].start + width_of(text) + 1
        if placed:
            self._add_boxes(placed, size, 1.0)

    def gap(self) -> None:
        """End a section with a rule or some space."""
        if self._is_letter_sized:
            self.skip(self._random.uniform(0.6, 3))
        elif self._design.rule and self._random.random() < 0.4:  # OCR skips most rules.
            self._add_boxes([Placed(0, marked(self._design.rule * self._columns))], 0.7, 1.0)
        else:
            self.skip(self._random.choice([0, 0.5, 1, 1, 1.5]))

    def skip(self, lines: float) -> None:
        """Leave some lines empty."""
        self.top += _LINE_HEIGHT * lines

    def turn(self) -> None:
        """Go on at the top of a new page."""
        self.number += 1
        self.top = 0.0

    def _add_boxes(self, cells: list[Placed], height_scale: float, width_scale: float) -> None:
        bottom = self.top + _LINE_HEIGHT * height_scale
        for start, text in cells:
            if text.string.strip():
                left = self._character_width * start
                right = self._character_width * (start + width_scale * width_of(text))
                corners = (left, self.top, right, bottom)
                self.boxes.append(marked_box(text.string, text.marks, corners, self.number))
        self.top += _LINE_HEIGHT * (height_scale + self._line_spacing - 1)
