"""Finds an answer of several lines that reading order interleaves with a block beside it."""

from rapidfuzz import fuzz

from ...receipts.decoding.blocks import boxes_in_block
from ...receipts.encoding.layout import Layout
from .span_labels import Span, as_printed, find_spans

_MAX_BOXES = 14  # From the answer's first box to its last.
_END_LENGTH = 8  # So many characters at each end of the answer tell which boxes to try.
_MIN_END_SIMILARITY = 75


def find_in_block(layout: Layout, answer: str) -> tuple[str, Span] | None:
    """Return the answer as its block prints it, and the span from its start to its end."""
    compact = "".join(answer.split())
    texts = [box.text.replace(" ", "") for box in layout.boxes]

    def boxes_with(end: str) -> list[int]:
        scores = (fuzz.partial_ratio(end, text) * (len(text) > 2) for text in texts)
        return [box for box, score in enumerate(scores) if score >= _MIN_END_SIMILARITY]

    lasts = boxes_with(compact[-_END_LENGTH:])
    for first in boxes_with(compact[:_END_LENGTH]):
        for last in (box for box in lasts if first + 1 < box < first + _MAX_BOXES):
            boxes = boxes_in_block(layout, first, last).tolist()
            offsets = [
                offset
                for box in boxes
                for offset in range(*layout.character_box.searchsorted([box, box + 1]))
            ]
            text = "".join(layout.text[offset] for offset in offsets)
            printed = as_printed(text, answer, "text") if len(boxes) <= last - first else None
            for start, stop in find_spans(text, printed, "text") if printed else ():
                return text[start:stop], (offsets[start], offsets[stop - 1] + 1)
    return None
