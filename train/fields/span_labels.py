"""Finds a gold string in a receipt's text, so that nobody has to label boxes."""

import re
from collections.abc import Mapping
from dataclasses import replace

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from ...receipts.decoding.amounts import read_amount
from ...receipts.decoding.dates import read_date
from ...receipts.decoding.values import Kind
from ...receipts.encoding.features import layout_for
from .datasets.examples import Example
from .datasets.sroie import FIELDS

Span = tuple[int, int]

_CLOSE_ENOUGH = 0.85
_SLACK = 4
_DISTINCT = 8  # An answer this long is itself even where a lost space runs it into a number.
_AMOUNTS = re.compile(
    r"(?<![\d.,'/:-])(?=(\d{1,3}(?:\s\d{3}){1,3}[.,]\d\d(?![\d/:%])|\d+(?:[.,']\d+)*(?![\d/:%])))"
)
_DATES = re.compile(
    r"(?=((?<!\d)\d{1,4}[ ./-]{0,2}(?:\d\d?|[^\W\d]{3,9})[ ,.'/-]{1,2}\d{1,4}(?!\d)"
    r"|\b[^\W\d]{3,9}\.? ?\d\d?(?:[^\W\d]{2})?[ ,']{1,2}\d{2,4}(?!\d)))"
)


def find_spans(text: str, answer: str, kind: Kind) -> list[Span]:
    """Every (start, stop) at which `text` prints `answer`, spaces and letter case aside.

    A match is never part of a longer number. An amount may lack its gold currency sign.
    """
    places, squeezed = _squeeze(text)
    wanted = _squeeze(answer)[1]
    spans = [
        (places[found.start()], places[found.start() + len(wanted) - 1] + 1)
        for found in re.finditer(f"(?={re.escape(wanted)})", squeezed)
    ]
    apart = [span for span in spans if not any(_inside_number(text, edge) for edge in span)]
    spans = apart if apart or kind == "amount" or len(wanted) < _DISTINCT else spans
    if kind == "amount":
        if not re.search(r"\d\s\d", answer):
            spans = [(a, b) for a, b in spans if not re.search(r"\d \d", text[a:b])]
        bare = re.sub(r"^[^\d-]+", "", answer)
        if not spans and bare and bare != answer:
            return find_spans(text, bare, kind)
    return spans


def as_printed(text: str, answer: str, kind: Kind) -> str | None:
    """`answer` as this receipt spells it, or `None` if it is not there.

    Gold names and addresses often differ from the boxes by a letter or a comma, and a date or an
    amount may be spelt another way.
    """
    # The 9 that a spreadsheet makes of 9.00 is not the quantity 9.
    shortened = kind == "amount" and not re.search(r"[.,]\d\d", answer)
    if find_spans(text, answer, kind) and not shortened:
        return answer
    if kind != "text":
        return _same_value(text, answer, kind)
    places, squeezed = _squeeze(text)
    wanted = _squeeze(answer)[1]
    rough = fuzz.partial_ratio_alignment(wanted, squeezed)
    if rough is None:
        return None
    edges = {at for at, place in enumerate(places) if place == 0 or text[place - 1] == " "}
    edges.add(len(squeezed))
    starts = range(max(rough.dest_start - _SLACK, 0), rough.dest_start + _SLACK + 1)
    stops = range(rough.dest_end - _SLACK, min(rough.dest_end + _SLACK, len(squeezed)) + 1)

    def fit(span: Span) -> float:
        """A cut at the edge of a word is worth more than one edit."""
        edits = Levenshtein.distance(wanted, squeezed[span[0] : span[1]])
        return 1.5 * len(edges.intersection(span)) - edits

    start, stop = max(((a, b) for a in starts for b in stops if a < b), key=fit)
    if Levenshtein.normalized_similarity(wanted, squeezed[start:stop]) < _CLOSE_ENOUGH:
        return None
    return text[places[start] : places[stop - 1] + 1]


def respell(
    example: Example, kinds: Mapping[str, Kind] = FIELDS, version: int = 1
) -> tuple[Example, set[str]]:
    """The example with its answers as printed, and the fields whose answer is not printed."""
    layout = layout_for(example.document, version)
    printed = {
        name: layout and as_printed(layout.text, answer, kinds[name])
        for name, answer in example.answers.items()
    }
    answers = {name: text for name, text in printed.items() if text}
    return replace(example, answers=answers), printed.keys() - answers.keys()


def _same_value(text: str, answer: str, kind: Kind) -> str | None:
    def values(spelling: str) -> set:
        if kind == "amount":
            return {read_amount(spelling)} - {None}
        return {read_date(spelling, order=order)[0] for order in ("dmy", "mdy")} - {None}

    wanted, printed = values(answer), (_AMOUNTS if kind == "amount" else _DATES).findall(text)
    return max(
        (spelling for spelling in printed if wanted & values(spelling)), key=len, default=None
    )


def _squeeze(text: str) -> tuple[list[int], str]:
    """The text in capitals without spaces, and where each of its characters came from."""
    places = [place for place, character in enumerate(text) if not character.isspace()]
    return places, "".join([text[place].upper()[0] for place in places])


def _inside_number(text: str, cut: int) -> bool:
    before, after = text[max(cut - 2, 0) : cut], text[cut : cut + 2]
    return re.search(r"\d\|\d|\d\.\|\d|\d\|\.\d", f"{before}|{after}") is not None
