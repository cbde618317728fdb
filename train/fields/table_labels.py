"""Finds the rows of a document's tables in its text, so that nobody has to label boxes.

A row is anchored at its amount. The same amount may be printed many times, so each place is scored
by how well the row's other cells fit around it, and the best places that keep the rows in order
are chosen together.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from functools import cache

import numpy as np
from rapidfuzz import fuzz

from ...receipts.decoding.amounts import read_amount
from ...receipts.decoding.numbers import (
    decimal_mark_of,
    number_spans,
    read_quantity,
    without_tax_class,
)
from ...receipts.decoding.tables import TABLES
from ...receipts.document import Document
from ...receipts.encoding.layout import Layout
from .datasets.examples import Row
from .marks import UNSURE, Cell, marked_box
from .span_labels import Span

_MAX_LINES_AWAY = 3  # From an amount to the rest of its row.
_MAX_DESCRIPTION_LINES = 3
_MIN_DESCRIPTION_FIT = 0.55
_MIN_FIT_ANYWHERE = 0.85
_COST_PER_LINE = 0.12
_MAX_PLACES = 40  # For one row, of those nearest to where its number in the table suggests.


@dataclass(frozen=True, slots=True)
class _Number:
    span: Span
    line: int
    values: frozenset[Decimal]  # Without their sign. `1,250` has two.
    has_decimals: bool


@dataclass(frozen=True, slots=True)
class _Place:
    """Where a row may be. Its description has a span in each box that it lies in."""

    score: float
    amount: _Number
    description: tuple[Span, ...]


def mark_tables(
    layout: Layout, tables: Mapping[str, Sequence[Row]]
) -> tuple[Document, list[tuple[str, Row]]]:
    """Return the layout's words with their cells marked, and each row that was not found."""
    marker = _Marker(layout)
    unfound = [
        (table, row) for table in TABLES for row in marker.mark(table, tables.get(table, ()))
    ]
    boxes, start = [], 0
    for word in layout.words:
        marks = marker.marks[start : start + len(word.text)]
        boxes.append(marked_box(word.text, marks, word.corners, word.page))
        start += len(word.text) + 1
    return Document(tuple(boxes)), unfound


class _Marker:
    """Marks each character of a layout's text with its cell, one table after another."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._text = layout, layout.text
        self._line = layout.line[layout.character_box]  # Of each character.
        self._line_starts = np.searchsorted(self._line, np.arange(self._line[-1] + 2)).tolist()
        self._decimal_mark = decimal_mark_of(layout.text)
        self._numbers = [self._number(span) for span in self._number_spans()]
        self._fit = cache(self._description_fit)
        self.marks: list[Cell | None] = [None] * len(layout.text)

    def mark(self, table: str, rows: Sequence[Row]) -> list[Row]:
        """Mark the rows of one table, and return those that are not in the text."""
        places = _in_order(
            [self._places(table, row, index / len(rows)) for index, row in enumerate(rows)]
        )
        found = [(index, rows[index], place) for index, place in enumerate(places) if place]
        own_lines = {}
        for index, _, place in found:
            self._set([place.amount.span], Cell(table, index, "amount"))
        for index, row, place in found:
            description = place.description or self._description_anywhere(row)
            self._set(description, Cell(table, index, "description"))
            own_lines[index] = {place.amount.line, *(int(self._line[a]) for a, _ in description)}

        # A row takes numbers from its own lines first, and only then from lines of no row.
        taken = set().union(*own_lines.values())
        for is_own in (True, False):
            for index, row, _ in found:
                near = {line + step for line in own_lines[index] for step in (-2, -1, 1, 2)}
                lines = own_lines[index] if is_own else near - taken
                self._mark_numbers(table, index, row, sorted(lines), own_lines[index])

        self._mark_unsure(table, rows, places)
        return [row for row, place in zip(rows, places, strict=True) if place is None]

    def _number_spans(self) -> Iterator[Span]:
        start = 0
        for box in self._layout.boxes:
            yield from number_spans(self._text, start, start + len(box.text))
            start += len(box.text) + 1

    def _number(self, span: Span) -> _Number:
        text = self._text[slice(*span)]
        amount = self._text[span[0] : without_tax_class(self._text, *span, self._decimal_mark)]
        values = (read_amount(text), read_amount(amount), read_quantity(text))
        sizes = frozenset(abs(value) for value in values if value is not None)
        return _Number(span, int(self._line[span[0]]), sizes, "." in text or "," in text)

    def _free_numbers(self, value: Decimal | None) -> list[_Number]:
        size = None if value is None else abs(value)
        return [n for n in self._numbers if size in n.values and not self.marks[n.span[0]]]

    def _places(self, table: str, row: Row, share_before: float) -> list[_Place]:
        """Return the places at which a row's amount is printed, each with a score."""
        numbers = self._free_numbers(read_amount(row.get("amount", "")))
        if any(number.has_decimals for number in numbers):  # Then a bare 2 is a quantity.
            numbers = [n for n in numbers if n.has_decimals or n.span[1] - n.span[0] > 2]
        first = max(round(share_before * len(numbers)) - _MAX_PLACES // 2, 0)
        last_item = max((i for i, cell in enumerate(self.marks) if cell), default=0)
        places = []
        for number in numbers[first : first + _MAX_PLACES]:
            start, stop = number.span
            right = self._layout.corners[self._layout.character_box[start], 2]
            rest_of_line = self._line_starts[number.line + 1] - stop
            score = (
                1 + 0.2 * right / max(self._layout.corners[:, 2].max(), 1) - 0.002 * rest_of_line
            )
            fit, description = self._description_near(row.get("description", ""), number)
            if table == "taxes":
                rates = self._free_numbers(read_quantity(row.get("rate", "")))
                fit = 0.5 * any(rate.line == number.line for rate in rates)
                score = 1 + 0.5 * (start > last_item)
            elif table == "discounts":
                fit = 0.5 * ("-" in self._text[max(start - 2, 0) : stop])
            places.append(_Place(score + 2 * fit - 0.001 * number.line, number, description))
        return places

    def _description_near(self, wanted: str, amount: _Number) -> tuple[float, tuple[Span, ...]]:
        """Return the fit and the spans of the description that goes best with an amount."""
        best: tuple[float, tuple[Span, ...]] = (0.0, ())
        line_count = len(self._line_starts) - 1
        stop = min(amount.line + _MAX_LINES_AWAY, line_count) if wanted else 0
        for first in range(max(amount.line - _MAX_LINES_AWAY, 0), stop):
            for last in range(first, min(first + _MAX_DESCRIPTION_LINES, line_count)):
                fit, spans = self._fit(wanted, first, last)
                # A description comes before its amount more often than after it.
                lines_away = max(1.2 * (first - amount.line), amount.line - last, 0)
                score = fit - _COST_PER_LINE * lines_away - 0.03 * (last - first)
                if fit >= _MIN_DESCRIPTION_FIT and score > best[0]:
                    best = (score, spans)
        return best

    def _description_anywhere(self, row: Row) -> tuple[Span, ...]:
        """Return a description that is far from its amount, as on a ticket."""
        lines = range(len(self._line_starts) - 1) if row.get("description") else ()
        for line in lines:
            fit, spans = self._fit(row["description"], line, line)
            if fit >= _MIN_FIT_ANYWHERE and not self.marks[spans[0][0]]:
                return spans
        return ()

    def _description_fit(
        self, wanted: str, first: int, last: int
    ) -> tuple[float, tuple[Span, ...]]:
        """Return how well these lines print a description, from 0 to 1, and where they do."""
        characters = range(self._line_starts[first], self._line_starts[last + 1])
        offsets = [offset for offset in characters if self._text[offset] != " "]
        printed = "".join(self._text[offset].upper()[0] for offset in offsets)
        wanted = "".join(letter.upper()[0] for letter in "".join(wanted.upper().split()))
        if fuzz.partial_ratio(wanted, printed) < 45:
            return 0.0, ()

        by_box: dict[int, list[int]] = {}
        for _, start, size in SequenceMatcher(None, wanted, printed, False).get_matching_blocks():
            if size >= min(2, len(wanted)):
                for offset in offsets[start : start + size]:
                    by_box.setdefault(int(self._layout.character_box[offset]), []).append(offset)
        # A letter or two may match in any box by chance.
        parts = [own for own in by_box.values() if len(own) >= min(3, len(wanted))]
        spans = tuple(self._whole_words(own[0], own[-1] + 1) for own in parts)
        found = "".join(self._text[start:stop] for start, stop in spans)
        return fuzz.ratio(wanted, found.upper().replace(" ", "")) / 100, spans

    def _whole_words(self, start: int, stop: int) -> Span:
        """Widen a span over the letters next to it, which OCR may have misread."""
        while start > 0 and self._text[start - 1 : start + 1].isalpha():
            if self._text[start - 1] in "xX" and self._text[start - 2 : start - 1].isdigit():
                break
            start -= 1
        while self._text[stop - 1 : stop + 1].isalpha():
            stop += 1
        return start, stop

    def _mark_numbers(
        self, table: str, index: int, row: Row, lines: Sequence[int], own_lines: set[int]
    ) -> None:
        """Mark a row's unit price, quantity or rate, if it is in `lines` and not yet marked."""
        for column in ("unit_price", "quantity", "rate"):
            cell = Cell(table, index, column)
            if column not in row or cell in self.marks:
                continue
            value = (read_amount if column == "unit_price" else read_quantity)(row[column])
            numbers = [number for number in self._free_numbers(value) if number.line in lines]

            def cost(number: _Number, column: str = column) -> tuple[int, bool]:
                distance = min(abs(number.line - line) for line in own_lines)
                if column == "rate":
                    return distance, "%" not in self._text[number.span[1] : number.span[1] + 2]
                return distance, number.has_decimals != (column == "unit_price")

            if numbers:
                number = min(numbers, key=cost)
                self._set([number.span], cell)
                own_lines.add(number.line)

    def _mark_unsure(
        self, table: str, rows: Sequence[Row], places: Sequence[_Place | None]
    ) -> None:
        """Mark the lines on which OCR misread part of a row, so that they teach nothing wrong."""
        cells = set(self.marks)
        for index, (row, place) in enumerate(zip(rows, places, strict=True)):
            lines = []
            if place is None and row.get("description"):
                every_line = range(len(self._line_starts) - 1)
                fits = [self._fit(row["description"], line, line)[0] for line in every_line]
                lines = [line for line, fit in enumerate(fits) if fit >= _MIN_DESCRIPTION_FIT]
            elif place and "description" in row and Cell(table, index, "description") not in cells:
                lines = [place.amount.line]
            self._set([(self._line_starts[n], self._line_starts[n + 1]) for n in lines], UNSURE)

    def _set(self, spans: Sequence[Span], cell: Cell) -> None:
        for start, stop in spans:
            self.marks[start:stop] = [mark or cell for mark in self.marks[start:stop]]


def _in_order(places: Sequence[Sequence[_Place]]) -> list[_Place | None]:
    """Choose at most one place for each row, in reading order, with the largest total score."""
    # Each state is the best way to place the rows so far whose last amount starts at an offset.
    best: dict[int, tuple[float, dict[int, _Place]]] = {-1: (0.0, {})}
    for index, own in enumerate(places):
        extended = {}
        for place in own:
            offset = place.amount.span[0]
            earlier = (state for end, state in best.items() if end < offset)
            score, chosen = max(earlier, key=lambda state: state[0])
            if score + place.score > best.get(offset, (0.0,))[0]:
                extended[offset] = (score + place.score, chosen | {index: place})
        best |= extended
    _, chosen = max(best.values(), key=lambda state: state[0])
    return [chosen.get(index) for index in range(len(places))]
