"""Judges each answer that a model gives on a validation document, for calibration to learn from."""

from collections.abc import Iterator, Mapping

from ...receipts import Receipt
from ...receipts.decoding.reading import Reading
from ...receipts.decoding.tables import TABLES
from ...receipts.decoding.values import Kind
from .calibration import Outcome
from .datasets.examples import Example
from .metrics import is_right, likeness


def outcomes(
    example: Example, reading: Reading, receipt: Receipt, kinds: Mapping[str, Kind], weight: float
) -> Iterator[Outcome]:
    """Yield the outcome of each field and each cell of `receipt`, which was made of `reading`."""
    for name, choice in reading.choices.items():
        if choice and name not in example.unlabelled:
            right = is_right(kinds[name], example.answers.get(name), receipt.fields[name])
            yield Outcome(name, choice, right, weight)

    for table, found in (("items", receipt.items), ("taxes", receipt.taxes)):
        if table not in example.tables:
            continue
        left = list(example.tables[table])
        for choices, row in zip(reading.tables.get(table, []), found, strict=True):
            answers = next((a for a in left if is_right("amount", a["amount"], row.amount)), {})
            if answers:
                left.remove(answers)
            for column, choice in choices.items():
                name, cell = f"{table}.{column}", getattr(row, column)
                if name in example.unlabelled:
                    continue
                if column == "description":
                    right = likeness(answers.get(column, ""), cell.text) == 1
                else:
                    right = is_right(TABLES[table][column], answers.get(column), cell)
                yield Outcome(name, choice, right, weight)
