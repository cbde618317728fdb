"""A receipt, and how a reading of its text becomes one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from decimal import Decimal
from typing import Any

from ..encoding.layout import Layout
from .choice import Choice
from .confidence import Calibration
from .currencies import THREE_DECIMALS
from .dates import DateOrder
from .fields import Field, FieldMaker
from .reading import Reading
from .row_numbers import in_thousandths, row_numbers
from .rows import Row
from .sums import SUMS, value_of
from .tables import TABLES
from .values import Kind


@dataclass(frozen=True, slots=True)
class Item:
    """One line that a receipt charges for. What it does not print is `None`."""

    description: Field | None
    quantity: Field | None
    unit_price: Field | None
    amount: Field | None

    def to_json(self) -> dict[str, Any]:
        return _row_to_json(self)


@dataclass(frozen=True, slots=True)
class Tax:
    """One line of tax, with its rate in percent if that is printed."""

    rate: Field | None
    amount: Field | None

    def to_json(self) -> dict[str, Any]:
        return _row_to_json(self)


@dataclass(frozen=True, slots=True)
class Receipt:
    """What was read from one document.

    Attributes:
        fields: Each field, or `None` if it is not on the document.
        warnings: Sentences that say why a person should look at the document.
        balanced: Whether the items, discounts, taxes and tip come to the total. It is `None` if
            there is no total or no item.
    """

    id: str | int | None
    fields: dict[str, Field | None]
    warnings: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    taxes: list[Tax] = field(default_factory=list)
    balanced: bool | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "fields": {name: found and found.to_json() for name, found in self.fields.items()},
            "items": [item.to_json() for item in self.items],
            "taxes": [tax.to_json() for tax in self.taxes],
            "balanced": self.balanced,
            "warnings": self.warnings,
        }


def make_receipt(
    layout: Layout,
    reading: Reading,
    kinds: Mapping[str, Kind],
    calibration: Calibration | None = None,
    date_order: DateOrder | None = None,
) -> Receipt:
    """Return the receipt that `reading` stands for, with no id and no warnings."""
    values = _Values(layout, reading, kinds, FieldMaker(layout, calibration, date_order))
    return Receipt(
        id=None,
        fields={
            name: choice and values.field(name, choice) for name, choice in reading.choices.items()
        },
        items=[Item(**values.row("items", row)) for row in reading.tables.get("items", [])],
        taxes=[Tax(**values.row("taxes", row)) for row in reading.tables.get("taxes", [])],
        balanced=reading.balanced,
    )


class _Values:
    """Reads a receipt's values. Its sums and its tables are all in the currency of its total."""

    def __init__(
        self, layout: Layout, reading: Reading, kinds: Mapping[str, Kind], maker: FieldMaker
    ) -> None:
        self._layout, self._kinds, self._maker = layout, kinds, maker
        self._sums = {name for name in SUMS if reading.tables and kinds.get(name) == "amount"}

        # The date comes first, because a country's currency may have changed since.
        choice = reading.choices["date"] if kinds.get("date") == "date" else None
        dated = choice and maker.read("date", "date", choice)
        self._issued = date.fromisoformat(dated.value) if dated and dated.value else None

        choice = reading.choices["total"] if "total" in self._sums else None
        self._priced = choice and maker.read("total", "amount", choice, self._issued)
        self._has_three_decimals = bool(self._priced and self._priced.currency in THREE_DECIMALS)

    def field(self, name: str, choice: Choice) -> Field:
        """Return one of the model's fields."""
        if name in self._sums:
            value = value_of(self._layout, name, choice)
            if self._has_three_decimals:
                value = in_thousandths(value, choice.texts(self._layout))
            return self._amount(name, choice, value)
        return self._maker.read(name, self._kinds[name], choice, self._issued)

    def row(self, table: str, row: Row) -> dict[str, Field | None]:
        """Return the field of each column. Its confidence is calibrated as `table.column`."""
        cells: dict[str, Field | None] = dict.fromkeys(TABLES[table])
        texts = {column: " ".join(choice.texts(self._layout)) for column, choice in row.items()}
        numbers = row_numbers(texts, self._has_three_decimals)
        for column, choice in row.items():
            name, kind = f"{table}.{column}", TABLES[table][column]
            if kind == "amount":
                cells[column] = self._amount(name, choice, numbers[column])
            elif column == "quantity":
                cells[column] = self._maker.quantity(name, choice, numbers[column])
            else:
                cells[column] = self._maker.read(name, kind, choice)
        return cells

    def _amount(self, name: str, choice: Choice, value: Decimal | None) -> Field:
        self._priced = self._priced or self._maker.read(name, "amount", choice, self._issued)
        return self._maker.amount(name, choice, value, like=self._priced)


def _row_to_json(row: Item | Tax) -> dict[str, Any]:
    cells: dict[str, Field | None] = {cell.name: getattr(row, cell.name) for cell in fields(row)}
    return {name: cell and cell.to_json() for name, cell in cells.items()}
