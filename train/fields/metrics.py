"""Micro F1 over (receipt, field), in percent.

Exact compares strings. Normalised ignores letter case and white space, and compares amounts as
numbers. A wrong answer counts against both precision and recall; no answer, against recall alone.
"""

from collections.abc import Collection, Mapping, Sequence

from ...receipts.decoding.spans import Field
from ...receipts.decoding.values import Kind, normalised
from .datasets.examples import Example
from .datasets.sroie import FIELDS

Answers = Mapping[str, Field | None]


def field_metrics(
    examples: Sequence[Example],
    found: Sequence[Answers],
    known_shops: Collection[str] | None = None,
    kinds: Mapping[str, Kind] = FIELDS,
) -> dict[str, float]:
    """F1 over all fields and for each; with `known_shops`, also over receipts from other shops."""
    pairs = list(zip(examples, found, strict=True))
    groups: dict[str, tuple[list, Mapping[str, Kind]]] = {"": (pairs, kinds)}
    for name, kind in kinds.items():
        groups[f"{name}_"] = (pairs, {name: kind})
    metrics: dict[str, float] = {}
    if known_shops is not None:
        unseen = [pair for pair in pairs if pair[0].shop not in known_shops]
        metrics["unseen_shops_count"] = len(unseen)
        if unseen:
            groups["unseen_shops_"] = (unseen, kinds)
    return {
        f"{prefix}{'exact' if exact else 'normalised'}_f1": _f1(receipts, fields, exact)
        for prefix, (receipts, fields) in groups.items()
        for exact in (False, True)
    } | metrics


def _f1(pairs: Sequence[tuple[Example, Answers]], kinds: Mapping[str, Kind], exact: bool) -> float:
    right = given = wanted = 0
    for example, answers in pairs:
        for name, kind in kinds.items():
            gold, field = example.answers.get(name), answers.get(name)
            wanted += gold is not None
            given += field is not None
            if gold is not None and field is not None:
                same = normalised(kind, gold) == normalised(kind, field.text)
                right += gold == field.text if exact else same
    return round(200 * right / (given + wanted), 2) if given + wanted else 100.0
