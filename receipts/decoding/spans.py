"""From character scores to fields.

A field is one span of the text, or absent. A span scores its first character's start score, its
last one's end score, and the inside score of all of them; absence scores 0. The softmax over all
those choices is what training fits, and what confidences are read from.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoding.layout import Layout
from .amounts import SPACED_AMOUNT, without_separating_dashes
from .confidence import Calibration, confidence
from .dates import DateOrder
from .values import Kind, is_readable, normalised, typed

_CANDIDATES = 12
_NEGLIGIBLE = 1e-4
_NOTHING = 50  # A score this far below the best adds nothing to a float64 sum.
_RIVAL = 0.1  # A date or amount that can be read beats one that cannot, at these odds or better.


@dataclass(frozen=True, slots=True)
class Field:
    """One answer. `text` is as printed, `value` is typed, and `pages` runs parallel to `boxes`."""

    kind: Kind
    text: str
    value: str | None
    confidence: float
    boxes: list[tuple[float, float, float, float]]
    pages: list[int]
    ambiguous: bool | None = None  # Dates: the order of day and month is a guess.
    currency: str | None = None  # Amounts: the ISO 4217 code, where the receipt prints one.

    def to_json(self) -> dict[str, Any]:
        extras = {"date": {"ambiguous": self.ambiguous}, "amount": {"currency": self.currency}}
        return {
            "text": self.text,
            "value": self.value,
            **extras.get(self.kind, {}),
            "confidence": self.confidence,
            "boxes": [list(box) for box in self.boxes],
            "pages": self.pages,
        }


@dataclass(frozen=True, slots=True)
class Choice:
    """The span that a field is read from, with the two things that its confidence rests on."""

    start: int
    stop: int
    chance: float
    doubt: float


def decode(
    layout: Layout,
    scores: NDArray,
    kinds: Mapping[str, Kind],
    calibration: Calibration | None = None,
    date_order: DateOrder | None = None,
) -> dict[str, Field | None]:
    """Each field's likeliest answer, from `scores [characters, fields, 3]`."""
    page = "\n".join(box.text for box in layout.boxes)

    def field(name: str, choice: Choice) -> Field:
        text = layout.text[choice.start : choice.stop]
        boxes = layout.boxes_of(choice.start, choice.stop)
        weights = (calibration or {}).get(name)
        return Field(
            kind=kinds[name],
            text=text,
            confidence=round(confidence(weights, choice.chance, choice.doubt), 4),
            boxes=[box.corners for box in boxes],
            pages=[box.page for box in boxes],
            **typed(kinds[name], text, layout.line_of(choice.start), page, date_order),
        )

    return {name: it and field(name, it) for name, it in choose(layout, scores, kinds).items()}


def choose(layout: Layout, scores: NDArray, kinds: Mapping[str, Kind]) -> dict[str, Choice | None]:
    blank = np.frombuffer(layout.text.encode("utf-32-le", "surrogatepass"), np.uint32) == ord(" ")
    return {
        name: _best_choice(layout, kind, *likely_spans(scores[:, column], blank))
        for column, (name, kind) in enumerate(kinds.items())
    }


def likely_spans(
    scores: NDArray, blank: NDArray[np.bool_]
) -> tuple[list[tuple[float, int, int]], float]:
    """The likeliest spans as (probability, start, stop), best first, and the probability of none.

    `scores` is `[characters, 3]`. No span starts or ends on a `blank`. With a running sum of the
    inside scores, a span's score is `opening[first] + closing[last]`, so this takes linear time.
    """
    start, inside, end = scores.astype(np.float64).T
    running = np.cumsum(inside)
    opening = np.where(blank, -np.inf, start - running + inside)
    closing = np.where(blank, -np.inf, end + running)
    ending_here = np.logaddexp.accumulate(opening) + closing
    starting_here = np.logaddexp.accumulate(closing[::-1])[::-1] + opening
    peak = ending_here.max(initial=0.0)
    total = peak + np.log(
        np.exp(-peak) + np.exp(ending_here[ending_here > peak - _NOTHING] - peak).sum()
    )
    count = min(_CANDIDATES, len(blank))
    firsts = np.argpartition(-starting_here, count - 1)[:count, None]
    lasts = np.argpartition(-ending_here, count - 1)[None, :count]
    chances = np.exp(np.where(firsts <= lasts, opening[firsts] + closing[lasts] - total, -np.inf))
    rows, columns = kept = np.nonzero(chances > _NEGLIGIBLE)
    starts, stops = firsts[rows, 0].tolist(), (lasts[0, columns] + 1).tolist()
    spans = zip(chances[kept].tolist(), starts, stops, strict=True)
    return sorted(spans, reverse=True), float(np.exp(-total))


def _best_choice(
    layout: Layout, kind: Kind, spans: list[tuple[float, int, int]], absent: float
) -> Choice | None:
    """Spans that say the same pool their probability: a total is often printed three times."""
    readings = defaultdict(list)
    for chance, start, stop in spans:
        first = _start_of_amount(layout, start, stop) if kind == "amount" else start
        readings[normalised(kind, layout.text[first:stop])].append((chance, first, stop))
    pooled = sorted((sum(s[0] for s in same), *same[0][1:]) for same in readings.values())[::-1]
    if not pooled or absent >= 0.5:
        return None
    rivals = (span for span in pooled if span[0] > _RIVAL * pooled[0][0])
    readable = (span for span in rivals if is_readable(kind, layout.text[span[1] : span[2]]))
    chance, start, stop = next(readable, pooled[0])
    boxes = layout.boxes_of(start, stop)
    share = min((stop - start) / sum(len(box.text) for box in boxes), 1)
    return Choice(start, stop, min(chance, 1.0), share * sum(box.doubt for box in boxes))


def _start_of_amount(layout: Layout, start: int, stop: int) -> int:
    """The `234,56` of `1 234,56` is no amount of its own."""
    box_start = int(layout.character_box.searchsorted(layout.character_box[start]))
    wholes = SPACED_AMOUNT.finditer(layout.text, max(box_start, start - 12), stop)
    start = min([start, *(whole.start() for whole in wholes if whole.end() > start)])
    label_start = max(box_start, start - 32)
    cleared = without_separating_dashes(layout.text[label_start:stop])[start - label_start :]
    return stop - len(cleared.lstrip()) if cleared.strip() else start
