"""Finds the first receipt in a file that holds several, so that their fields are never mixed.

The file is cut into regions: its pages, and the parts of a page that wide white space separates.
White space may also lie within a receipt, so regions are joined in order until the model finds a
total in them. They are a second receipt if they have a company too, and are another purchase.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from .decoding.fields import Field
from .decoding.values import normalised
from .document import Document
from .encoding.layout import Layout

Fields = Mapping[str, Field | None]

_COMPARED = ("total", "company", "date", "number")
_MIN_COLUMN_GAP = 2.0  # In text heights, between receipts that lie side by side.
_MIN_ROW_GAP = 5.0  # In text heights, between receipts that lie one above the other.
_MIN_RECEIPT_BOXES = 4
_MAX_REGIONS = 50
_MAX_REGIONS_JOINED = 4
_MIN_CONFIDENCE = 0.5
_MIN_SAME_NAME_RATIO = 0.6  # OCR reads one name a little differently each time.
_MAX_NAME_LENGTH = 100


def first_of_several(layout: Layout, read: Callable[[Document], Fields]) -> Document | None:
    """Return the boxes before the second receipt, or `None` if there seems to be only one.

    `read` returns the fields of a document.
    """
    regions = list(islice(_regions(layout), _MAX_REGIONS))
    if len(regions) < 2 or len(layout.boxes) < 2 * _MIN_RECEIPT_BOXES:
        return None
    first = None
    first_length = 0  # In regions, up to the last that has a total.
    for length in range(1, len(regions) + 1):
        boxes = np.concatenate(regions[max(first_length, length - _MAX_REGIONS_JOINED) : length])
        is_all = len(boxes) == len(layout.boxes)
        if is_all or len(boxes) < _MIN_RECEIPT_BOXES:
            continue
        fields = read(Document(layout.words_in(boxes)))
        if not _is_sure(fields.get("total")):
            continue
        if first and _is_another_purchase(first, fields):
            return _with_footer(layout, regions[:length], first_length)
        if first is None and fields.get("company"):
            first = fields
        first_length = length
    return None


def _with_footer(layout: Layout, regions: list[NDArray], first_length: int) -> Document:
    """Return the first receipt, given the regions up to the second one's total.

    What follows the first total on its page is a footer, unless the second is on that page too.
    """
    pages = [layout.boxes[region[0]].page for region in regions]
    if pages[-1] > pages[first_length - 1]:
        first_length = bisect_right(pages, pages[first_length - 1])
    return Document(layout.words_in(np.concatenate(regions[:first_length])))


def _regions(layout: Layout) -> Iterator[NDArray]:
    """Yield the numbers of each region's boxes: by page, from left to right, and from the top."""
    pages = np.array([box.page for box in layout.boxes])
    left, top, right, bottom = layout.corners.T
    for page in sorted({box.page for box in layout.boxes}):
        for column in _split_at_gaps(np.flatnonzero(pages == page), left, right, _MIN_COLUMN_GAP):
            yield from _split_at_gaps(column, top, bottom, _MIN_ROW_GAP)


def _split_at_gaps(
    boxes: NDArray, starts: NDArray, stops: NDArray, min_gap: float
) -> list[NDArray]:
    """Split the numbers of `boxes` wherever none covers a stretch of `min_gap` along one axis."""
    boxes = boxes[np.argsort(starts[boxes], kind="stable")]
    covered_until = np.maximum.accumulate(stops[boxes])
    gaps = starts[boxes[1:]] - covered_until[:-1]
    return np.split(boxes, np.flatnonzero(gaps >= min_gap) + 1)


def _is_sure(field: Field | None) -> bool:
    return field is not None and field.confidence >= _MIN_CONFIDENCE


def _is_another_purchase(first: Fields, second: Fields) -> bool:
    """Whether the totals differ, and so does the company, the date or the number.

    Equal totals are a receipt and its card slip. The pages of one invoice may each repeat its
    company and its date, above a sum so far. A card slip that adds a tip has a number of its own.
    """
    totals, companies, dates, numbers = (_in_both(first, second, name) for name in _COMPARED)
    if not (totals and companies):
        return False
    if normalised("amount", totals[0].text) == normalised("amount", totals[1].text):
        return False
    one, other = (company.text.casefold()[:_MAX_NAME_LENGTH] for company in companies)
    if SequenceMatcher(None, one, other).ratio() < _MIN_SAME_NAME_RATIO:
        return True
    return _surely_differ(dates) or (_surely_differ(numbers) and not second.get("tip"))


def _surely_differ(pair: tuple[Field, Field] | None) -> bool:
    return pair is not None and all(map(_is_sure, pair)) and pair[0].value != pair[1].value


def _in_both(first: Fields, second: Fields, name: str) -> tuple[Field, Field] | None:
    one, other = first.get(name), second.get(name)
    return (one, other) if one and other else None
