"""Lays rows of text out as a till would, and gives their boxes."""

import textwrap
import zlib
from dataclasses import astuple, dataclass
from random import Random
from typing import Self

from ....receipts.document import Box, Document

_HEIGHT = 20.0
_HELD_OUT = 6  # One design in this many is kept for validation.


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
        """No design is used both for training and for validation."""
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
            if (zlib.crc32(repr(astuple(design)).encode()) % _HELD_OUT == 0) == for_validation:
                return design


class Page:
    def __init__(self, design: Design, random: Random) -> None:
        self._design, self._random = design, random
        self._character = _HEIGHT * random.uniform(0.4, 0.68)
        self._leading = random.uniform(1.0, 1.5)
        self._margin = random.choice([0, 0, 2, 3])
        self._boxes: list[Box] = []
        self._top = 0.0

    def banner(self, text: str, size: float = 1.0) -> None:
        """Centred if the design is, and wrapped if it is too long."""
        wide = size if self._random.random() < 0.75 else 1.0
        if self._random.random() < 0.8:  # A logo shrinks to fit, where till type has to wrap.
            wide = max(min(wide, self._design.columns / (len(text) + 1)), 0.9)
        room = max(int(self._design.columns / wide), 12)
        for line in textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False):
            start = (self._design.columns - len(line) * wide) / 2 if self._design.centred else 0
            self._row([(start, line)], size, wide)

    def spread(self, *cells: str, flag: str = "") -> None:
        """The first cell at the left, the last at the right, and the rest between them."""
        cells, end = tuple(filter(None, cells)), self._design.columns - self._margin
        placed, cursor = [], 0.0
        for at, cell in enumerate(cells):
            start = max(at / max(len(cells) - 1, 1) * (end - len(cell)), cursor)
            if 0 < at < len(cells) - 1 and len(cells[0]) < 3:
                start = cursor + 1
            placed.append((start, cell))
            cursor = start + len(cell) + 1
        self._row(placed + [(cursor, flag)] * bool(flag and self._margin), 1.0, 1.0)

    def amount(self, label: str, amount: str, size: float = 1.0) -> None:
        end = self._design.columns - self._margin
        starts = {"left": 0, "indented": end // 4, "right": end - 13 - len(label)}
        start = max(starts[self._design.labels], 0)
        self._row(
            [(start, label), (max(end - len(amount), start + len(label) + 1), amount)], size, 1
        )

    def gap(self) -> None:
        if self._design.rule and self._random.random() < 0.4:  # OCR skips most rules.
            self._row([(0, self._design.rule * self._design.columns)], 0.7, 1.0)
        else:
            self._top += _HEIGHT * self._random.choice([0, 0.5, 1, 1, 1.5])

    def document(self) -> Document:
        return Document(tuple(self._boxes))

    def _row(self, cells: list[tuple[float, str]], tall: float, wide: float) -> None:
        for start, text in cells:
            left, right = (self._character * at for at in (start, start + wide * len(text)))
            self._boxes.append(Box(text, (left, self._top, right, self._top + _HEIGHT * tall)))
        self._top += _HEIGHT * (tall + self._leading - 1)
