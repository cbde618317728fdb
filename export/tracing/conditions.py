"""Decides from a condition itself for which counts it holds. Nothing is sampled."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import sympy

from . import torch_private

Condition = Any  # A sympy Boolean whose symbols are counts.

MAX_COUNT = 2**31 - 1
_MAX_CASE_SPLITS = 4


@lru_cache(maxsize=4096)
def value_from(smallest: int, condition: Condition) -> bool | None:
    """Return the value that `condition` has whenever every count is at least `smallest`.

    It is None if the value varies, or cannot be shown not to.
    """
    if not all(symbol.is_integer for symbol in condition.free_symbols):
        return None
    extremes = sorted(condition.atoms(torch_private.Min, torch_private.Max), key=str)
    if 0 < len(extremes) <= _MAX_CASE_SPLITS:
        values = {value_from(smallest, case) for case in _cases(condition, extremes[0], smallest)}
        if values in ({True}, {False}):
            return values.pop()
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


def _cases(condition: Condition, extreme: sympy.Expr, smallest: int) -> Iterator[Condition]:
    """Yield `condition` once for each argument that the min or max `extreme` may come to."""
    for chosen in extreme.args:
        case = condition.xreplace({extreme: chosen})
        for other in set(extreme.args) - {chosen}:
            low, high = (chosen, other) if isinstance(extreme, torch_private.Min) else (other, chosen)
            if high.is_Symbol and not low.has(high):  # Keep the fact that high >= low.
                case = case.xreplace({high: low + high - smallest})
                break
        yield case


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
