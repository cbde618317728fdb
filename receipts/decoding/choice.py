"""Chooses the text of each field, such as a receipt's total, among the model's likely spans.

No rule looks for the word "TOTAL" or for the largest amount. The model scores every span, and
these steps follow:

1. The field is absent if the model gives that a probability of a half or more.
2. An amount's span is widened to its whole number, and loses a dash that is no minus sign.
3. Spans that say the same add up their probabilities. A total is often printed three times.
4. The likeliest value wins. If it cannot be read as a date or an amount, and a runner-up with
   over a tenth of its probability can, the runner-up wins.

For a model that reads tables, `sums.py` may then prefer a runner-up that makes the receipt add up.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..encoding.layout import Layout
from .amounts import SPACED_AMOUNT, without_separating_dashes
from .dates import read_date
from .span_scores import Span, likely_spans
from .values import Kind, is_readable, normalised

_ABSENT_THRESHOLD = 0.5
_MIN_RUNNER_UP_RATIO = 0.1
_MAX_RUNNERS_UP = 2
_MIN_POOLED_DATE_PROBABILITY = 0.002  # Reading a date is slow.
# How many characters before an amount's span are searched for the rest of it, and for its label.
_MAX_THOUSANDS_LENGTH = 12
_MAX_LABEL_LENGTH = 32


@dataclass(frozen=True, slots=True)
class Choice:
    """A field is `layout.text[start:stop]`. Its confidence rests on the three numbers after."""

    start: int
    stop: int
    probability: float  # The model's, for all the spans that say the same.
    doubt: float  # How many of its characters the OCR engine expects to have misread.
    adds_up: bool = False  # It takes part in a sum that holds.
    # A description may go on in other boxes, and a tax may be the sum of several lines.
    more_spans: tuple[tuple[int, int], ...] = ()

    @property
    def spans(self) -> tuple[tuple[int, int], ...]:
        """The start and the stop of each of its parts."""
        return ((self.start, self.stop), *self.more_spans)

    def texts(self, layout: Layout) -> list[str]:
        """Return the text of each of its parts."""
        return [layout.text[start:stop] for start, stop in self.spans]


@dataclass(frozen=True, slots=True)
class Candidates:
    """The likely values of one field, best first, and the probability that it is absent."""

    choices: list[Choice]
    absent_probability: float

    @property
    def best(self) -> Choice | None:
        """The choice that the model's probabilities alone make."""
        is_absent = not self.choices or self.absent_probability >= _ABSENT_THRESHOLD
        return None if is_absent else self.choices[0]


def find_candidates(
    layout: Layout, scores: NDArray, kinds: Mapping[str, Kind], pools_dates: bool = False
) -> dict[str, Candidates]:
    """Return the candidates for each field.

    `scores` is `[characters, fields, 3]`. Its last axis holds a character's scores for being the
    start of the field, inside it, and its end. `span_scores.py` adds them up for each span.
    With `pools_dates`, two spellings of one date say the same.
    """
    code_points = np.frombuffer(layout.text.encode("utf-32-le", "surrogatepass"), np.uint32)
    is_space = code_points == ord(" ")
    candidates = {}
    for column, (name, kind) in enumerate(kinds.items()):
        spans, absent_probability = likely_spans(scores[:, column], is_space)
        candidates[name] = Candidates(_rank(layout, kind, spans, pools_dates), absent_probability)
    return candidates


def choice_of(layout: Layout, span: Span) -> Choice:
    """Return the choice of one span, with the OCR engine's doubt of it."""
    return Choice(span.start, span.stop, min(span.probability, 1.0), _doubt(layout, span))


def joined(parts: Sequence[Choice], probability: float) -> Choice:
    """Return one choice that is made of all of `parts`."""
    first, *others = sorted(span for part in parts for span in part.spans)
    doubt = sum(part.doubt for part in parts)
    return Choice(*first, probability, doubt, more_spans=tuple(others))


def _rank(layout: Layout, kind: Kind, spans: list[Span], pools_dates: bool) -> list[Choice]:
    if not spans:
        return []
    if kind == "amount":
        spans = [span._replace(start=_start_of_amount(layout, span)) for span in spans]
    pooled = _pool_equal_values(layout, kind, spans, pools_dates)
    winner = _first_readable(layout, kind, pooled) or pooled[0]
    runners_up = [span for span in pooled if span != winner][:_MAX_RUNNERS_UP]
    return [choice_of(layout, span) for span in (winner, *runners_up)]


def _start_of_amount(layout: Layout, span: Span) -> int:
    """Return where the amount really starts, within the span's own box.

    The `234,56` of `1 234,56` starts at the 1, and the `- 9.00` of `TOTAL - 9.00` at the 9.
    """
    start = span.start
    box_start = int(layout.character_box.searchsorted(layout.character_box[start]))
    search_from = max(box_start, start - _MAX_THOUSANDS_LENGTH)
    for number in SPACED_AMOUNT.finditer(layout.text, search_from, span.stop):
        if number.end() > span.start:
            start = min(start, number.start())

    label_start = max(box_start, start - _MAX_LABEL_LENGTH)
    with_label = without_separating_dashes(layout.text[label_start : span.stop])
    amount = with_label[start - label_start :].lstrip()
    return span.stop - len(amount) if amount else start


def _pool_equal_values(
    layout: Layout, kind: Kind, spans: list[Span], pools_dates: bool
) -> list[Span]:
    """Return each value's likeliest span with the sum of its probabilities, best first."""
    by_value = defaultdict(list)
    for span in spans:
        text = layout.text[span.start : span.stop]
        is_likely_date = kind == "date" and span.probability > _MIN_POOLED_DATE_PROBABILITY
        day = read_date(text)[0] if pools_dates and is_likely_date else None
        by_value[day or normalised(kind, text)].append(span)
    pooled = [
        equal[0]._replace(probability=sum(span.probability for span in equal))
        for equal in by_value.values()
    ]
    return sorted(pooled, reverse=True)


def _first_readable(layout: Layout, kind: Kind, candidates: list[Span]) -> Span | None:
    min_probability = _MIN_RUNNER_UP_RATIO * candidates[0].probability
    for probability, start, stop in candidates:
        if probability > min_probability and is_readable(kind, layout.text[start:stop]):
            return Span(probability, start, stop)
    return None


def _doubt(layout: Layout, span: Span) -> float:
    """Return the span's share, by length, of the OCR engine's doubt of its boxes."""
    boxes = layout.boxes_of(span.start, span.stop)
    share = min((span.stop - span.start) / sum(len(box.text) for box in boxes), 1)
    return share * sum(box.doubt for box in boxes)
