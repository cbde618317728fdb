"""What counts as a right answer in the receipt model's card."""

import re
from collections.abc import Iterator, Sequence
from statistics import mean
from typing import Any

from gnnserve.receipts import Receipt
from gnnserve.train.fields.datasets.examples import RECEIPT_FIELDS, Example
from gnnserve.train.fields.metrics import is_right, likeness

Pairs = Sequence[tuple[Example, Receipt]]

_MIN_NAME_LIKENESS = 0.8
_COMPARED_IN_WILDRECEIPT = {"company": r"[^\W_]", "date": r"\d", "total": r"\d"}


def is_near(name: str, example: Example, receipt: Receipt) -> bool:
    """Whether a field is right, where a name or an address needs only 80% of its letters alike."""
    answer, field = example.answers.get(name), receipt.fields.get(name)
    if answer and field and name in ("company", "address"):
        return likeness(answer, field.text) >= _MIN_NAME_LIKENESS
    return is_right(RECEIPT_FIELDS[name], answer, field)


def accuracy(name: str, pairs: Pairs) -> list[bool]:
    """Return, for each receipt that has the field or the `currency`, whether it was read right."""
    if name == "currency":
        return [
            getattr(receipt.fields["total"], "currency", None) == example.currency
            for example, receipt in pairs
            if example.currency
        ]
    return [
        is_near(name, example, receipt) for example, receipt in pairs if name in example.answers
    ]


def false_finds(name: str, pairs: Pairs) -> list[bool]:
    """Return, for each receipt that is known to lack the field, whether one was given."""
    return [
        receipt.fields.get(name) is not None
        for example, receipt in pairs
        if name not in example.answers and name not in example.unlabelled
    ]


def confident(pairs: Pairs, threshold: float, names: Sequence[str]) -> str:
    """Return the share of all answers that reach `threshold`, and the share of those right.

    A text must be right to the letter here. A field that was missed counts as not confident.
    """
    right, count = [], 0
    for example, receipt in pairs:
        for name in set(names) - example.unlabelled:
            answer, field = example.answers.get(name), receipt.fields.get(name)
            count += answer is not None or field is not None
            if field and field.confidence >= threshold:
                right.append(is_right(RECEIPT_FIELDS[name], answer, field))
    return f"{len(right) / count:.1%}, of which {mean(right or [0]):.1%} right"


def wildreceipt_verdicts(record: dict[str, Any], receipt: Receipt) -> Iterator[tuple[str, bool]]:
    """Yield each labelled field, and whether it equals one box of its label, or all joined."""
    for name, pattern in _COMPARED_IN_WILDRECEIPT.items():
        if texts := [box["text"] for box in record["boxes"] if box["label"] == name]:
            field = receipt.fields[name]
            ours, *theirs = (
                re.findall(pattern, text.casefold())
                for text in (field.text if field else "", *texts, "".join(texts))
            )
            yield name, field is not None and ours in theirs


def percent(verdicts: Sequence[bool]) -> str:
    """Return the share of verdicts that are true, with their count."""
    return f"{mean(verdicts):.1%} of {len(verdicts)}" if verdicts else ""
