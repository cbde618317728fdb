"""The sets of items that a receipt may have, where the model doubts some of its rows."""

import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations
from typing import NamedTuple

_MAX_DOUBTFUL_ITEMS = 6
_MAX_CHANGED_ITEMS = 2
_MAX_PROBABILITY = 1 - 1e-9


class ItemSet(NamedTuple):
    """The likely rows, but with those at the positions `changed` added or left out.

    `cost` is the log of how many times less likely that is than the likely rows alone.
    """

    cost: float
    changed: tuple[int, ...]
    sum: Decimal


def item_sets(amounts: Sequence[Decimal | None], probabilities: Sequence[float]) -> list[ItemSet]:
    """Return the likeliest sets, best first, given each row's amount and its probability.

    There is none if the amount of a likely row cannot be read.
    """
    is_likely = [probability >= 0.5 for probability in probabilities]
    likely = [amount for amount, keep in zip(amounts, is_likely, strict=True) if keep]
    if None in likely:
        return []
    likely_sum = sum(filter(None, likely), Decimal(0))

    # What it does to the sum, and what it costs, to take the other view of each row.
    changes = {row: -a if is_likely[row] else a for row, a in enumerate(amounts) if a}
    costs = {row: abs(_log_odds(probabilities[row])) for row in changes}
    doubtful = sorted(costs, key=costs.__getitem__)[:_MAX_DOUBTFUL_ITEMS]

    sets = []
    for size in range(_MAX_CHANGED_ITEMS + 1):
        for changed in combinations(doubtful, size):
            count = len(likely) + sum(-1 if is_likely[row] else 1 for row in changed)
            if count > 0:
                cost = sum(costs[row] for row in changed)
                sets.append(ItemSet(cost, changed, likely_sum + sum(changes[r] for r in changed)))
    return sorted(sets)


def _log_odds(probability: float) -> float:
    probability = min(probability, _MAX_PROBABILITY)
    return math.log(probability / (1 - probability))
