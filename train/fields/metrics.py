"""The metrics of field extraction: micro F1 over all fields of all documents, in percent.

Exact F1 compares strings. Normalised F1 ignores letter case and white space, and compares amounts
as numbers. A wrong answer lowers both precision and recall, and a missing one only recall.
"""

from collections.abc import Collection, Mapping, Sequence

from ...receipts.decoding.fields import Field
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
    """Return F1 over all fields and for each one, and over the shops not in `known_shops`."""
    pairs = list(zip(examples, found, strict=True))
    metrics = _f1_scores("", pairs, kinds)
    for name, kind in kinds.items():
        metrics |= _f1_scores(f"{name}_", pairs, {name: kind})
    if known_shops is not None:
        unseen = [
            (example, answers) for example, answers in pairs if example.shop not in known_shops
        ]
        if unseen:
            metrics |= _f1_scores("unseen_shops_", unseen, kinds)
        metrics["unseen_shops_count"] = len(unseen)
    return metrics


def _f1_scores(
    prefix: str, pairs: Sequence[tuple[Example, Answers]], kinds: Mapping[str, Kind]
) -> dict[str, float]:
    wanted = given = right_exactly = right_when_normalised = 0
    for example, answers in pairs:
        for name, kind in kinds.items():
            gold, field = example.answers.get(name), answers.get(name)
            wanted += gold is not None
            given += field is not None
            if gold is not None and field is not None:
                right_exactly += gold == field.text
                right_when_normalised += normalised(kind, gold) == normalised(kind, field.text)

    def f1(right: int) -> float:
        return round(200 * right / (given + wanted), 2) if given + wanted else 100.0

    return {
        f"{prefix}normalised_f1": f1(right_when_normalised),
        f"{prefix}exact_f1": f1(right_exactly),
    }
