"""Lays rows of text out as a till would, and gives their boxes."""

import textwrap
import zlib
from dataclasses import astuple, dataclass
from random import Random
from typing import Self

from ....receipts.document import Box, Document

_LINE_HEIGHT = 20.0
_DESIGNS_PER_HELD_OUT = 6  # One design in this many is kept for validation.


@dataclass(frozen=True, slots=True)
class Design:
    """The choices that make a layout."""

    columns: int
    centred: bool
    labels: str
    date_at: str
    address_at: str
    items: str
    rule: str

    @classmethod
    def draw(cls, random: Random, for_validation: bool) -> Self:
        """Return a random design. None is used both for training and for validation."""
        while True:
            design = cls(
                columns=random.choice([30, 32, 36, 40, 42, 48, 64]),
                centred=random.random() < 0.85,
                labels=random.choice(["left", "left", "right", "indented"]),
                date_at=random.choice(["head"] * 6 + ["foot"] * 3 + ["both", "top"]),
                address_at=random.choice(["head"] * 14 + ["foot", "none", "none", "none"]),
                items=random.choice(["plain", "counted", "counted", "coded", "priced"]),
                rule=random.choice(["", "", "", "-", "=", "*"]),
            )
            is_held_out = zlib.crc32(repr(astuple(design)).encode()) % _DESIGNS_PER_HELD_OUT == 0
            if is_held_out == for_validation:
                return design


class Page:
    """Collects boxes from top to bottom. Horizontal positions are counted in characters."""

    def __init__(self, design: Design, random: Random) -> None:
        self._design, self._random = design, random
        self._character_width = _LINE_HEIGHT * random.uniform(0.4, 0.68)
        self._line_spacing = random.uniform(1.0, 1.5)
        self._margin = random.choice([0, 0, 2, 3])
        self._boxes: list[Box] = []
        self._top = 0.0

    def heading(self, text: str, size: float = 1.0) -> None:
        """Print a line that is centred if the design is, and wrapped if it is too long."""
        width_scale = size if self._random.random() < 0.75 else 1.0
        if self._random.random() < 0.8:  # A logo shrinks to fit, where till type has to wrap.
            width_scale = max(min(width_scale, self._design.columns / (len(text) + 1)), 0.9)
        max_characters = max(int(self._design.columns / width_scale), 12)
        for line in textwrap.wrap(
            text, max_characters, break_long_words=False, break_on_hyphens=False
        ):
            spare = self._design.columns - len(line) * width_scale
            start = spare / 2 if self._design.centred else 0
            self._add_boxes([(start, line)], size, width_scale)

    def row(self, *cells: str, flag: str = "") -> None:
        """Print cells evenly across a row, and a tax `flag` in the margin if there is one."""
        cells = tuple(cell for cell in cells if cell)
        end = self._design.columns - self._margin
        placed = []
        cursor = 0.0
        for index, cell in enumerate(cells):
            start = max(index / max(len(cells) - 1, 1) * (end - len(cell)), cursor)
            if 0 < index < len(cells) - 1 and len(cells[0]) < 3:
                start = cursor + 1
            placed.append((start, cell))
            cursor = start + len(cell) + 1
        if flag and self._margin:
            placed.append((cursor, flag))
        self._add_boxes(placed, 1.0, 1.0)

    def amount(self, label: str, amount: str, size: float = 1.0) -> None:
        """Print a label, with its amount at the right."""
        end = self._design.columns - self._margin
        starts = {"left": 0, "indented": end // 4, "right": end - 13 - len(label)}
        start = max(starts[self._design.labels], 0)
        amount_start = max(end - len(amount), start + len(label) + 1)
        self._add_boxes([(start, label), (amount_start, amount)], size, 1)

    def gap(self) -> None:
        """End a section with a rule or some space."""
        if self._design.rule and self._random.random() < 0.4:  # OCR skips most rules.
            self._add_boxes([(0, self._design.rule * self._design.columns)], 0.7, 1.0)
        else:
            self._top += _LINE_HEIGHT * self._random.choice([0, 0.5, 1, 1, 1.5])

    def document(self) -> Document:
        return Document(tuple(self._boxes))

    def _add_boxes(
        self, cells: list[tuple[float, str]], height_scale: float, width_scale: float
    ) -> None:
        for start, text in cells:
            left = self._character_width * start
            right = self._character_width * (start + width_scale * len(text))
            bottom = self._top + _LINE_HEIGHT * height_scale
            self._boxes.append(Box(text, (left, self._top, right, bottom)))
        self._top += _LINE_HEIGHT * (height_scale + self._line_spacing - 1)
