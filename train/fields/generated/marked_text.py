"""Text that knows which table cell each of its characters belongs to."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ....receipts.decoding.tables import TABLES
from ....receipts.document import Box
from ..datasets.examples import Row
from ..marks import Cell, Marks, marks_of

_PLACEHOLDER = re.compile(r"\[(\w+)\]")


@dataclass(frozen=True, slots=True)
class Text:
    """A string, with a mark for each of its characters."""

    string: str
    marks: Marks

    def __len__(self) -> int:
        return len(self.string)

    def __getitem__(self, part: slice) -> "Text":
        return Text(self.string[part], self.marks[part])

    def strip(self) -> "Text":
        """Return the text without the spaces at its ends."""
        start = len(self.string) - len(self.string.lstrip())
        return self[start : len(self.string.rstrip())]


def marked(text: str | Text, cell: Cell | None = None) -> Text:
    """Return a string with all its characters marked as `cell`. A `Text` stays as it is."""
    return text if isinstance(text, Text) else Text(text, (cell,) * len(text))


def joined(*pieces: str | Text) -> Text:
    """Return the pieces as one text, with nothing between them."""
    string = ""
    marks: Marks = ()
    for piece in map(marked, pieces):
        string += piece.string
        marks += piece.marks
    return Text(string, marks)


def filled(template: str, values: Mapping[str, str | Text]) -> Text:
    """Return the template with each `[name]` replaced by its value."""
    pieces: list[str | Text] = list(_PLACEHOLDER.split(template))
    pieces[1::2] = [values[name] for name in _PLACEHOLDER.findall(template)]
    return joined(*pieces).strip()


def wrapped(text: Text, max_length: int) -> list[Text]:
    """Break a text at spaces into lines. A word that is longer than a line stays whole."""
    lines = []
    while len(text) > max_length:
        cut = text.string.rfind(" ", 1, max_length + 1)
        if cut < 0:
            cut = text.string.find(" ", 1)
        if cut < 0:
            break
        lines.append(text[:cut])
        text = text[cut + 1 :]
    return [*lines, text]


def tables_of(boxes: Iterable[Box]) -> dict[str, list[Row]]:
    """Return the rows that the marks spell. The boxes must be in the order of printing."""
    tables: dict[str, dict[int, Row]] = {name: {} for name in TABLES}
    for box in boxes:
        marks = marks_of(box)
        for cell in filter(None, dict.fromkeys(marks)):
            start = marks.index(cell)
            text = box.text[start : start + marks.count(cell)]
            row = tables[cell.table].setdefault(cell.row, {})
            row[cell.column] = f"{row[cell.column]} {text}" if cell.column in row else text
    return {name: [rows[index] for index in sorted(rows)] for name, rows in tables.items()}
