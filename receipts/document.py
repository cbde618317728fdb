"""A document is the text boxes of a receipt, whatever they were read from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from reprlib import repr as show
from typing import Any

from ..base.errors import InputError, TooLargeError

MAX_BOXES = 20_000
MAX_CHARACTERS = 200_000
MAX_COORDINATE = 1e9
MAX_PAGE = 10_000

Corners = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Box:
    """A piece of text and its corners (left, top, right, bottom), on a page counted from 1."""

    text: str
    corners: Corners
    page: int = 1
    upright: Corners | None = None  # Where it lies once a turned or skewed page is set straight.
    doubt: float = 0.0  # How many of its characters the OCR engine expects to have misread.


@dataclass(frozen=True, slots=True)
class Document:
    """The text boxes of one receipt, in any order and at any scale."""

    boxes: tuple[Box, ...]
    id: str | int | None = None

    def __post_init__(self) -> None:
        check_limit(len(self.boxes), MAX_BOXES, "boxes")
        check_limit(sum(len(box.text) for box in self.boxes), MAX_CHARACTERS, "characters")


def coordinate(value: Any, place: str) -> float:
    """Return an input's value as a checked number. `place` says where it is, for errors."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isnan(number):
        raise InputError(f"{place} is {show(value)}, which is not a number")
    if abs(number) > MAX_COORDINATE:
        raise InputError(f"{place} is {show(value)}, past the limit of ±{MAX_COORDINATE:,.0f}")
    return int(number) if number.is_integer() else number


def page_number(value: Any, place: str) -> int:
    """Return an input's value as a checked page number, which is 1 for `None`."""
    if value is not None and (isinstance(value, bool) or value not in range(1, MAX_PAGE + 1)):
        raise InputError(f"{place} must be from 1 to {MAX_PAGE}, but is {show(value)}")
    return int(value or 1)


def enclose(points: Sequence[float]) -> Corners:
    """Return the rectangle around points that are given as x, y, x, y and so on."""
    xs, ys = points[0::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def check_limit(count: int, limit: int, what: str) -> None:
    """Raise `TooLargeError` if a document has more than `limit` of `what`."""
    if count > limit:
        raise TooLargeError(f"the document has {count:,} {what}, past the limit of {limit:,}")
