"""A document with its answers, which is all the labelling that field extraction needs."""

from dataclasses import dataclass, field

from ....receipts.decoding.values import Kind
from ....receipts.document import Document

# The fields of the shipped model, and of generated receipts.
RECEIPT_FIELDS: dict[str, Kind] = {
    "company": "text",
    "date": "date",
    "address": "text",
    "total": "amount",
    "subtotal": "amount",
    "tax": "amount",
    "tip": "amount",
    "discount": "amount",
    "number": "text",
    "due_date": "date",
}

Row = dict[str, str]  # The answer for each column. A cell that is not printed has no entry.


@dataclass(frozen=True, slots=True)
class Example:
    """A document and its right answers.

    Attributes:
        answers: The answer for each field. A field that the document lacks has no entry.
        tables: The rows of each table, such as `items`. A table that was not labelled has no entry.
        unlabelled: The fields that the document may hold, though it has no answer for them. A
            column of a table is named as in `items.quantity`.
        currency: The ISO 4217 code of the total, if it was labelled.
        chain: A name that all branches of the shop share, if it was labelled.
    """

    name: str
    document: Document
    answers: dict[str, str]
    tables: dict[str, list[Row]] = field(default_factory=dict)
    unlabelled: frozenset[str] = frozenset()
    currency: str | None = None
    chain: str | None = None

    @property
    def shop(self) -> str:
        """The company, in a form that is the same on all of its receipts."""
        return self.chain or "".join(self.answers.get("company", "").casefold().split())
