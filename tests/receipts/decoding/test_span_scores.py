import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnnserve.receipts.decoding.span_scores import likely_spans


@given(st.integers(0, 2**32 - 1))
def test_span_probabilities_match_enumeration(seed):
    scores, blank = np.random.default_rng(seed).normal(0, 2, (9, 3)), np.arange(9) % 4 == 2
    weights = {
        (a, b + 1): np.exp(scores[a, 0] + scores[a : b + 1, 1].sum() + scores[b, 2])
        for a in range(9)
        for b in range(a, 9)
        if not blank[a] and not blank[b]
    }
    total, (spans, absent) = 1 + sum(weights.values()), likely_spans(scores, blank)
    assert absent == pytest.approx(1 / total) and spans[0][1:] == max(weights, key=weights.get)
    assert all(found == pytest.approx(weights[a, b] / total) for found, a, b in spans)
