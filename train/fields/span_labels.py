"""Finds an answer in a document's text, so that nobody has to label boxes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import get_args

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from ...receipts.decoding.dates import DateOrder, read_date
from ...receipts.decoding.numbers import number_spans
from ...receipts.decoding.values import Kind, read_number
from ...receipts.encoding.features import layout_for
from .datasets.examples import Example
from .datasets.sroie import FIELDS

Span = tuple[int, int]  # The offsets of its first character, and of the one after its last.

_MIN_SIMILARITY = 0.85
_SEARCH_MARGIN = 4  # How many characters each end of a fuzzy match may move.
_WORD_EDGE_BONUS = 1.5  # In edits: a match that ends at a word's edge is worth more than one.
# An answer this long is recognised even where a lost space has run it into a number.
_MIN_UNMISTAKABLE_LENGTH = 8
# Both patterns look ahead, so that they find overlapping candidates.
_AMOUNTS = re.compile(
    r"(?<![\d.,'/:-])(?=(\d{1,3}(?:\s\d{3}){1,3}[.,]\d\d(?![\d/:%])|\d+(?:[.,']\d+)*(?![\d/:%])))"
)
# A lost space may run a date into its time, and OCR reads the O of a month as a zero.
_MONTH = r"(?:[^\W\d]{3,9}|0[CK]T|N0V)"
_DATE_END = r"(?:(?!\d)|(?=\d\d?:\d\d))"
_DATES = re.compile(
    rf"(?=((?<!\d)\d{{1,4}}[ ./-]{{0,2}}\d\d?[ ,.'/-]{{1,2}}(?:\d{{4}}|\d\d?){_DATE_END}"
    rf"|(?<!\d)\d{{1,4}}(?:st|nd|rd|th|er)?[ ./-]{{0,2}}(?:de |of )?{_MONTH}(?: de)?"
    rf"[ ,.'/-]{{0,2}}(?:\d{{4}}|\d\d?){_DATE_END}"
    rf"|(?<![^\W\d]){_MONTH}\.? ?\d\d?(?:[^\W\d]{{2}})?[ ,']{{0,2}}(?:\d{{4}}|\d\d){_DATE_END}"
    r"|\d{4} ?年 ?\d\d? ?月 ?\d\d? ?日?))",
    re.IGNORECASE,
)


def find_spans(text: str, answer: str, kind: Kind) -> list[Span]:
    """Return every span of `text` that prints `answer`, apart from spaces and letter case.

    A match is never part of a longer number. An amount may lack the answer's currency sign.
    """
    offsets, compact_text = _compact(text)
    _, wanted = _compact(answer)
    spans = [
        (offsets[match.start()], offsets[match.start() + len(wanted) - 1] + 1)
        for match in re.finditer(f"(?={re.escape(wanted)})", compact_text)
    ]
    separate = [span for span in spans if not any(_cuts_a_number(text, edge) for edge in span)]
    if separate or kind == "amount" or len(wanted) < _MIN_UNMISTAKABLE_LENGTH:
        spans = separate
    if kind == "amount":
        if not re.search(r"\d\s\d", answer):  # Then "1 9.00" is a quantity and a price.
            spans = [span for span in spans if not re.search(r"\d \d", text[slice(*span)])]
        without_currency = re.sub(r"^[^\d-]+", "", answer)
        if not spans and without_currency and without_currency != answer:
            return find_spans(text, without_currency, kind)
    return spans


def right_spans(text: str, answer: str, kind: Kind) -> list[Span]:
    """Return the spans that a model may give for `answer`, which is spelt as `text` prints it.

    OCR confuses the marks of an amount, and a receipt may print its date in several ways.
    """
    if kind == "amount":
        return find_spans(text.replace(",", "."), answer.replace(",", "."), kind)
    spellings = {answer, *other_spellings(text, answer)} if kind == "date" else {answer}
    spans = {span for spelling in spellings for span in find_spans(text, spelling, kind)}
    # 02/01/18 is also the start of 02/01/2018.
    return sorted(
        s for s in spans if not any(o != s and o[0] <= s[0] and s[1] <= o[1] for o in spans)
    )


def other_spellings(text: str, day: str) -> list[str]:
    """Return the dates in `text` that can be the same day as `day`."""
    wanted = _possible_values(day, "date")
    # Reading a date is slow, and most candidates do not even have the right day and year.
    numbers = [{value.day, value.year % 100} for value in wanted if isinstance(value, date)]
    spellings = []
    for other in _DATES.findall(text):
        own = {int(number) for number in re.findall(r"\d\d?", other)}
        if any(own >= needed for needed in numbers) and wanted & _possible_values(other, "date"):
            spellings.append(other)
    return spellings


def as_printed(text: str, answer: str, kind: Kind) -> str | None:
    """Return `answer` as `text` spells it, or `None` if it is not there.

    A name or an address often differs from the document by a letter or a comma, and a date or an
    amount may be spelt another way.
    """
    # A spreadsheet turns 9.00 into 9, which must not be matched with a quantity of 9.
    lacks_cents = kind == "amount" and not re.search(r"[.,]\d\d", answer)
    spans = find_spans(text, answer, kind)
    if kind == "date":  # 3/14/2026 is not printed where it is only the end of 03/14/2026.
        spans = [span for span in spans if not re.search(r"(?<!\d)0$", text[: span[0]][-2:])]
    if spans and not lacks_cents:
        return answer
    return _closest_text(text, answer) if kind == "text" else _same_value(text, answer, kind)


def respell(
    example: Example, kinds: Mapping[str, Kind] = FIELDS, version: int = 1
) -> tuple[Example, set[str]]:
    """Return the example with its answers as printed, and the fields whose answer is not found."""
    layout = layout_for(example.document, version)
    printed = {
        name: layout and as_printed(layout.text, answer, kinds[name])
        for name, answer in example.answers.items()
        if name in kinds
    }
    answers = {name: text for name, text in printed.items() if text}
    return replace(example, answers=answers), printed.keys() - answers.keys()


def _closest_text(text: str, answer: str) -> str | None:
    """Return the part of `text` that is fewest edits from `answer`, if it is similar enough."""
    offsets, compact_text = _compact(text)
    _, wanted = _compact(answer)
    rough = fuzz.partial_ratio_alignment(wanted, compact_text)
    if rough is None:
        return None
    word_edges = {i for i, offset in enumerate(offsets) if offset == 0 or text[offset - 1] == " "}
    word_edges.add(len(compact_text))

    def score(span: Span) -> float:
        edits = Levenshtein.distance(wanted, compact_text[slice(*span)])
        return _WORD_EDGE_BONUS * len(word_edges.intersection(span)) - edits

    last_stop = min(rough.dest_end + _SEARCH_MARGIN, len(compact_text))
    starts = range(max(rough.dest_start - _SEARCH_MARGIN, 0), rough.dest_start + _SEARCH_MARGIN + 1)
    stops = range(rough.dest_end - _SEARCH_MARGIN, last_stop + 1)
    candidates = [(start, stop) for start in starts for stop in stops if start < stop]
    start, stop = max(candidates, key=score)
    if Levenshtein.normalized_similarity(wanted, compact_text[start:stop]) < _MIN_SIMILARITY:
        return None
    return text[offsets[start] : offsets[stop - 1] + 1]


def _same_value(text: str, answer: str, kind: Kind) -> str | None:
    """Return the longest date or amount in `text` that can have the value of `answer`."""
    wanted = _possible_values(answer, kind)
    if kind == "date":
        return max(other_spellings(text, answer), key=len, default=None)
    signed = [text[start:stop] for start, stop in number_spans(text)]
    # A discount's answer has no sign, though it is printed with one.
    for candidates in (_AMOUNTS.findall(text), signed, [number.strip("-") for number in signed]):
        if matches := [other for other in candidates if wanted & _possible_values(other, kind)]:
            return max(matches, key=len)
    return None


@lru_cache(maxsize=2**16)
def _possible_values(spelling: str, kind: Kind) -> frozenset[object]:
    if kind == "date":
        return frozenset(read_date(spelling, order=order)[0] for order in get_args(DateOrder)) - {
            None
        }
    return frozenset({read_number(kind, spelling)}) - {None}


@lru_cache(maxsize=16)  # Each field of a document is looked for in the same text.
def _compact(text: str) -> tuple[list[int], str]:
    """Return the offsets of the characters that are not spaces, and those in capitals."""
    offsets = [offset for offset, character in enumerate(text) if not character.isspace()]
    capitals = "".join(text.upper().split())
    if len(capitals) != len(offsets):  # The capital of ß is two letters.
        capitals = "".join([text[offset].upper()[0] for offset in offsets])
    return offsets, capitals


def _cuts_a_number(text: str, offset: int) -> bool:
    """Return whether `offset` lies between two digits, or beside the point between two."""
    before, after = text[max(offset - 2, 0) : offset], text[offset : offset + 2]
    return re.search(r"\d\|\d|\d\.\|\d|\d\|\.\d", f"{before}|{after}") is not None
