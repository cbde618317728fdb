"""The two tables that `gnnserve extract` writes: a row for each receipt, and one for each item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from .decoding.fields import Field
from .decoding.receipt import Receipt, Tax
from .decoding.tables import TABLES
from .decoding.values import Kind

# The fields of the first shipped model, whose columns keep their positions.
FIRST_FIELDS: dict[str, Kind] = {
    "company": "text",
    "date": "date",
    "address": "text",
    "total": "amount",
}

_PARTS = {"value": pa.string(), "text": pa.string(), "confidence": pa.float64()}
_PARTS_OF_KIND = {"date": {"ambiguous": pa.bool_()}, "amount": {"currency": pa.string()}}
_LATER_PARTS_OF_KIND = {"amount": {"currency_inferred": pa.bool_()}}


class Answer(Protocol):
    """A receipt, or the error in its place."""

    @property
    def receipt(self) -> Receipt: ...

    @property
    def error(self) -> str | None: ...


@dataclass(frozen=True, slots=True)
class ReceiptTable:
    """Makes a row for each receipt. A column that a release adds comes after all earlier ones.

    Attributes:
        fields: The kind of each field that gets columns.
        reads_tables: Whether the model reads items and taxes.
        ends_at_error: Whether to leave out the columns after `error`, as the first release did.
    """

    fields: Mapping[str, Kind]
    reads_tables: bool = False
    ends_at_error: bool = False

    def __call__(self, answers: Sequence[Answer]) -> pa.Table:
        receipts = [answer.receipt for answer in answers]
        early = [name for name in self.fields if name in FIRST_FIELDS or not self.reads_tables]
        late = [name for name in self.fields if name not in early]

        ids = {"id": pa.array([str(receipt.id) for receipt in receipts], pa.string())}
        errors = {"error": pa.array([answer.error for answer in answers], pa.string())}
        early_columns = self._main_columns(receipts, early)
        table = ids | early_columns | errors
        if self.ends_at_error:
            return pa.table(table)

        late_columns = self._main_columns(receipts, late)
        taken = early_columns.keys() | late_columns.keys()
        warnings = ["; ".join(receipt.warnings) or None for receipt in receipts]
        table |= _renamed(self._later_columns(receipts, early), taken)
        table |= _renamed({"warnings": pa.array(warnings, pa.string())}, taken)
        table |= late_columns
        table |= _renamed(self._later_columns(receipts, late), taken)
        if self.reads_tables:
            table |= _renamed(_summary_of_tables(answers), taken)
        return pa.table(table)

    def _main_columns(self, receipts: Sequence[Receipt], names: Sequence[str]) -> dict[str, Any]:
        columns = {}
        for name in names:
            parts = _PARTS | _PARTS_OF_KIND.get(self.fields[name], {})
            columns |= _columns_of(name, [receipt.fields.get(name) for receipt in receipts], parts)
        return columns

    def _later_columns(self, receipts: Sequence[Receipt], names: Sequence[str]) -> dict[str, Any]:
        columns = {}
        for name in names:
            parts = _LATER_PARTS_OF_KIND.get(self.fields[name], {})
            columns |= _columns_of(name, [receipt.fields.get(name) for receipt in receipts], parts)
        return columns


def item_table(answers: Sequence[Answer]) -> pa.Table:
    """Return a row for each item. `item` is its position on its receipt, from 1."""
    ids, positions, items = [], [], []
    for answer in answers:
        for position, item in enumerate(answer.receipt.items, 1):
            ids.append(str(answer.receipt.id))
            positions.append(position)
            items.append(item)

    cells = {name: [getattr(item, name) for item in items] for name in TABLES["items"]}
    table = {"id": pa.array(ids, pa.string()), "item": pa.array(positions, pa.int64())}
    for name, fields in cells.items():
        table |= _columns_of(name, fields, {"value": pa.string()})
    currencies = [amount and amount.currency for amount in cells["amount"]]
    table["currency"] = pa.array(currencies, pa.string())
    for name, fields in cells.items():
        table |= _columns_of(name, fields, {"confidence": pa.float64()})
    return pa.table(table)


def _columns_of(
    name: str, fields: Sequence[Field | None], parts: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a column for each of a field's `parts`, which gives their types by their names."""
    columns = {}
    for part, dtype in parts.items():
        column = name if part == "value" else f"{name}_{part}"
        columns[column] = pa.array([getattr(field, part, None) for field in fields], dtype)
    return columns


def _summary_of_tables(answers: Sequence[Answer]) -> dict[str, Any]:
    counts = [None if answer.error else len(answer.receipt.items) for answer in answers]
    taxes = ["; ".join(map(_tax_as_text, answer.receipt.taxes)) or None for answer in answers]
    return {
        "balanced": pa.array([answer.receipt.balanced for answer in answers], pa.bool_()),
        "item_count": pa.array(counts, pa.int64()),
        "taxes": pa.array(taxes, pa.string()),
    }


def _tax_as_text(tax: Tax) -> str:
    """Return "6%: 2.19", or the amount alone if no rate is printed."""
    amount = (tax.amount.value or tax.amount.text) if tax.amount else ""
    return f"{tax.rate.value}%: {amount}" if tax.rate and tax.rate.value else amount


def _renamed(columns: Mapping[str, Any], taken: set[str]) -> dict[str, Any]:
    """Rename the columns whose names one of the user's own fields has taken."""
    return {f"receipt_{name}" if name in taken else name: cells for name, cells in columns.items()}
