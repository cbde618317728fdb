"""Decides from a condition itself for which counts it holds. Nothing is sampled."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import sympy

from . import torch_private

Condition = Any  # A sympy Boolean whose symbols are counts.

MAX_COUNT = 2**31 - 1


@lru_cache(maxsize=4096)
def value_from(smallest: int, condition: Condition) -> bool | None:
    """Return the value that `condition` has whenever every count is at least `smallest`.

    It is None if the value varies, or cannot be shown not to.
    """
    if not all(symbol.is_integer for symbol in condition.free_symbols):
        return None
    values = (_value_by_intervals(each, smallest) for each in _loosened(condition, smallest))
    return next((value for value in values if value is not None), None)


def _value_by_intervals(condition: Condition, smallest: int) -> bool | None:
    # Intervals alone cannot tell that n * n >= n. They can once n is written as 2 + t and expanded.
    offsets = {
        symbol: smallest + sympy.Dummy(integer=True, nonnegative=True)
        for symbol in condition.free_symbols
    }
    expanded = condition.xreplace(offsets).replace(
        lambda part: part.is_Relational, lambda part: part.func((part.lhs - part.rhs).expand(), 0)
    )
    if not expanded.free_symbols:
        return bool(expanded)
    return torch_private.value_within(expanded, 0, MAX_COUNT - smallest)


def _loosened(condition: Condition, smallest: int) -> Iterator[Condition]:
    """Yield `condition`, and then versions with `min(a, b)` written as a or b, less some slack.

    Each version covers all cases of the original, so whatever settles one settles the original.
    """
    yield condition
    for kind, sign in ((torch_private.Min, -1), (torch_private.Max, 1)):
        for extreme in sorted(condition.atoms(kind), key=str):
            slack = sympy.Dummy(integer=True) - smallest
            for argument in extreme.args:
                yield condition.xreplace({extreme: argument + sign * slack})


def usual_value(condition: Condition) -> bool | None:
    """Return the value that `condition` has unless some count is 0 or 1, or None if it varies."""
    return value_from(2, condition)


def small_exceptions(condition: Condition, usual: bool) -> list[tuple[str, int]]:
    """Return each count and size, 0 or 1, at which `condition` may not have its usual value."""
    return [
        (symbol.name, size)
        for symbol in sorted(condition.free_symbols, key=str)
        for size in (0, 1)
        if value_from(size, condition.xreplace({symbol: sympy.Integer(size)})) is not usual
    ]


def value_for_unrelated_counts(condition: Condition) -> bool | None:
    """Return the value of `condition` if no two counts happen to be equal, or None if it varies."""
    generic = condition.replace(sympy.Eq, lambda *_: sympy.false)
    return usual_value(generic.replace(sympy.Ne, lambda *_: sympy.true))
