"""From the scores of characters to the probabilities of spans.

A field is one span of the text, or absent. A span scores its first character's start score, its
last one's end score, and the inside score of all of them; absence scores 0. The softmax over all
those choices is what training fits, and what confidences are read from.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MAX_CANDIDATES = 12  # For the first character, and as many for the last.
_MIN_PROBABILITY = 1e-4
_NEGLIGIBLE_SCORE_GAP = 50  # A score this far below the best adds nothing to a float64 sum.


class Span(NamedTuple):
    """The probability that a field is `text[start:stop]`."""

    probability: float
    start: int
    stop: int


def likely_spans(scores: NDArray, is_space: NDArray[np.bool_]) -> tuple[list[Span], float]:
    """Return one field's likeliest spans, best first, and the probability that it is absent.

    `scores` is `[characters, 3]`: start, inside and end. No span starts or ends on a space.
    With a running sum of the inside scores, a span's score is `opening[first] + closing[last]`,
    so this takes linear time.
    """
    start, inside, end = scores.astype(np.float64).T
    running = np.cumsum(inside)
    opening = np.where(is_space, -np.inf, start - running + inside)
    closing = np.where(is_space, -np.inf, end + running)

    # For each character, the log-sum-exp of the spans that end on it, or that start on it.
    ending_here = np.logaddexp.accumulate(opening) + closing
    starting_here = np.logaddexp.accumulate(closing[::-1])[::-1] + opening
    peak = ending_here.max(initial=0.0)
    significant = ending_here[ending_here > peak - _NEGLIGIBLE_SCORE_GAP]
    log_normaliser = peak + np.log(np.exp(-peak) + np.exp(significant - peak).sum())

    # Pair each likely first character (a row) with each likely last one (a column).
    count = min(_MAX_CANDIDATES, len(is_space))
    firsts = np.argpartition(-starting_here, count - 1)[:count, None]
    lasts = np.argpartition(-ending_here, count - 1)[None, :count]
    log_probabilities = opening[firsts] + closing[lasts] - log_normaliser
    probabilities = np.exp(np.where(firsts <= lasts, log_probabilities, -np.inf))
    rows, columns = np.nonzero(probabilities > _MIN_PROBABILITY)
    starts = firsts[rows, 0].tolist()
    stops = (lasts[0, columns] + 1).tolist()
    spans = map(Span, probabilities[rows, columns].tolist(), starts, stops)
    return sorted(spans, reverse=True), float(np.exp(-log_normaliser))
