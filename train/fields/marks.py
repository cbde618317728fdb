"""Marks the characters of a text box with the table cells that they belong to.

A field is looked for in the text anew after each augmentation. That will not do for a table, in
which the same price may stand in many rows. So a box carries its marks through augmentation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...receipts.document import Box, Corners


class Cell(NamedTuple):
    """One cell of one of the `TABLES`, such as `Cell("items", 0, "amount")`."""

    table: str
    row: int
    column: str


# Marks text that may belong to a cell. The loss leaves it out.
UNSURE = Cell("", -1, "")

Marks = tuple[Cell | None, ...]  # One for each character.


@dataclass(frozen=True, slots=True)
class MarkedBox(Box):
    """A box with a mark for each character of its text, which has single spaces between words."""

    marks: Marks = ()


def marks_of(box: Box) -> Marks:
    """Return the mark of each of the box's characters."""
    return box.marks if isinstance(box, MarkedBox) else (None,) * len(box.text)


def marked_box(text: str, marks: Sequence[Cell | None], corners: Corners, page: int = 1) -> Box:
    """Return a box with these marks. It is a plain `Box` if no character is marked."""
    if not any(marks):
        return Box(text, corners, page)

    # Layout would take out spare spaces, and the marks would then be out of step.
    kept = [i for i, letter in enumerate(text) if letter != " " or text[i + 1 : i + 2].strip()]
    if kept and text[kept[0]] == " ":
        del kept[0]
    tidy_text = "".join(text[i] for i in kept)
    return MarkedBox(tidy_text, corners, page, marks=tuple(marks[i] for i in kept))


def moved(box: Box, corners: Corners) -> Box:
    """Return the box at other corners, with its marks."""
    if isinstance(box, MarkedBox):
        return MarkedBox(box.text, corners, box.page, marks=box.marks)
    return Box(box.text, corners, box.page)
