"""The metrics of field extraction: micro F1 over all fields of all documents, in percent.

Exact F1 compares strings. Normalised F1 ignores letter case and white space, and compares amounts
as numbers. A wrong answer lowers both precision and recall, and a missing one only recall. A field
that a document does not label is left out.

An item is right if its amount is exact and 70% of the letters of its description are alike.
"""

from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal

from rapidfuzz import fuzz

from ...receipts import Field, Item, Receipt
from ...receipts.decoding.values import Kind, normalised
from .datasets.examples import Example, Row
from .datasets.sroie import FIELDS

_MIN_DESCRIPTION_LIKENESS = 0.7

Pairs = Sequence[tuple[Example, Receipt]]


def field_metrics(
    examples: Sequence[Example],
    found: Sequence[Receipt],
    known_shops: Collection[str] | None = None,
    kinds: Mapping[str, Kind] = FIELDS,
) -> dict[str, float]:
    """Return F1 over all fields and for each one, and over the shops not in `known_shops`."""
    pairs = list(zip(examples, found, strict=True))
    metrics = _f1_scores("", pairs, kinds)
    for name, kind in kinds.items():
        if not all(name in example.unlabelled for example in examples):
            metrics |= _f1_scores(f"{name}_", pairs, {name: kind})
    if known_shops is not None:
        unseen = [(example, own) for example, own in pairs if example.shop not in known_shops]
        if unseen:
            metrics |= _f1_scores("unseen_shops_", unseen, kinds)
        metrics["unseen_shops_count"] = len(unseen)
    return metrics


def item_metrics(examples: Sequence[Example], found: Sequence[Receipt]) -> dict[str, float]:
    """Return `items_f1`, or nothing if no example labels its items."""
    pairs = [pair for pair in zip(examples, found, strict=True) if "items" in pair[0].tables]
    right = count = 0
    for example, receipt in pairs:
        rows = example.tables["items"]
        right += sum(row is not None for row in matching_rows(receipt.items, rows))
        count += len(rows) + len(receipt.items)
    return {"items_f1": _f1(right, count)} if pairs else {}


def matching_rows(items: Sequence[Item], rows: Sequence[Row]) -> list[Row | None]:
    """Return the row of the answers that each item is right for, or `None`. No row counts twice."""
    left = list(rows)
    matches = []
    for item in items:
        text = item.description.text if item.description else ""
        same_amount = [row for row in left if is_right("amount", row["amount"], item.amount)]
        likenesses = [likeness(text, row.get("description", text)) for row in same_amount]
        best = max(likenesses, default=0)
        match = same_amount[likenesses.index(best)] if best >= _MIN_DESCRIPTION_LIKENESS else None
        if match:
            left.remove(match)
        matches.append(match)
    return matches


def is_right(kind: Kind, answer: str | None, field: Field | None) -> bool:
    """Whether a field says what the answer does, apart from letter case and white space."""
    if answer is None or field is None:
        return False
    wanted = normalised(kind, answer)
    if isinstance(wanted, Decimal) and field.value is not None:
        return wanted == Decimal(field.value)
    return wanted == normalised(kind, field.text) or answer == field.value


def likeness(one: str, other: str) -> float:
    """Return the share of two texts' letters and digits that are alike, in any letter case."""
    letters = ("".join(filter(str.isalnum, text.casefold())) for text in (one, other))
    return fuzz.ratio(*letters) / 100


def _f1_scores(prefix: str, pairs: Pairs, kinds: Mapping[str, Kind]) -> dict[str, float]:
    count = right_exactly = right_when_normalised = 0
    for example, receipt in pairs:
        for name, kind in kinds.items():
            if name in example.unlabelled:
                continue
            answer, field = example.answers.get(name), receipt.fields.get(name)
            count += (answer is not None) + (field is not None)
            right_exactly += field is not None and answer == field.text
            right_when_normalised += is_right(kind, answer, field)
    return {
        f"{prefix}normalised_f1": _f1(right_when_normalised, count),
        f"{prefix}exact_f1": _f1(right_exactly, count),
    }


def _f1(right: int, given_and_wanted: int) -> float:
    return round(200 * right / given_and_wanted, 2) if given_and_wanted else 100.0
