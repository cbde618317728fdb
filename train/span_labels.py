"""Finds a gold string in a receipt's text, so that nobody has to label boxes."""

import re
from dataclasses import replace

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from ..receipts.layout import lay_out
from ..receipts.values import Kind
from .datasets.sroie import FIELDS, Example

Span = tuple[int, int]

_CLOSE_ENOUGH = 0.85
_SLACK = 4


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
    spans = [span for span in spans if not any(_inside_number(text, edge) for edge in span)]
    if kind == "amount":
        spans = [
            (start, stop) for start, stop in spans if not re.search(r"\d \d", text[start:stop])
        ]
        bare = re.sub(r"^[^\d-]+", "", answer)
        if not spans and bare and bare != answer:
            return find_spans(text, bare, kind)
    return spans


def as_printed(text: str, answer: str, kind: Kind) -> str | None:
    """`answer` as this receipt spells it, or `None` if it is not there.

    Gold names and addresses often differ from the boxes by a letter or a comma.
    """
    if find_spans(text, answer, kind):
        return answer
    places, squeezed = _squeeze(text)
    wanted = _squeeze(answer)[1]
    rough = fuzz.partial_ratio_alignment(wanted, squeezed)
    if kind != "text" or rough is None:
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


def respell(example: Example) -> tuple[Example, set[str]]:
    """The example with its answers as printed, and the fields whose answer is not printed."""
    layout = lay_out(example.document)
    assert layout is not None
    printed = {
        name: as_printed(layout.text, answer, FIELDS[name])
        for name, answer in example.answers.items()
    }
    answers = {name: text for name, text in printed.items() if text}
    return replace(example, answers=answers), printed.keys() - answers.keys()


def _squeeze(text: str) -> tuple[list[int], str]:
    """The text in capitals without spaces, and where each of its characters came from."""
    places = [place for place, character in enumerate(text) if not character.isspace()]
    return places, "".join(text[place].upper()[0] for place in places)


def _inside_number(text: str, cut: int) -> bool:
    before, after = text[max(cut - 2, 0) : cut], text[cut : cut + 2]
    return re.search(r"\d\|\d|\d\.\|\d|\d\|\.\d", f"{before}|{after}") is not None
