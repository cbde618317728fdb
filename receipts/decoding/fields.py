"""The fields of a receipt, made from the spans that were chosen."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from ..encoding.layout import Layout
from .choice import Choice
from .confidence import Calibration, confidence
from .dates import DateOrder
from .values import Kind, typed

# A date or an amount that cannot be read was misread by OCR, however sure the model is of its span.
_MAX_CONFIDENCE_IF_UNREADABLE = 0.1


@dataclass(frozen=True, slots=True)
class Field:
    """One field of a receipt.

    `text` is as printed. `value` is the text itself, an ISO 8601 date or a decimal string, by the
    field's `kind`, and `None` if the text cannot be read as one. `boxes` are the input's boxes
    that the text lies in, and `pages` has the page of each.
    """

    kind: Kind
    text: str
    value: str | None
    confidence: float
    boxes: list[tuple[float, float, float, float]]
    pages: list[int]
    ambiguous: bool | None = None  # Dates: the order of day and month is a guess.
    currency: str | None = None  # Amounts: the ISO 4217 code.
    currency_inferred: bool = False  # Amounts: the currency is that of the receipt's country.

    def to_json(self) -> dict[str, Any]:
        extras = {
            "date": {"ambiguous": self.ambiguous},
            "amount": {"currency": self.currency, "currency_inferred": self.currency_inferred},
        }
        return {
            "text": self.text,
            "value": self.value,
            **extras.get(self.kind, {}),
            "confidence": self.confidence,
            "boxes": [list(box) for box in self.boxes],
            "pages": self.pages,
        }


class FieldMaker:
    """Makes the fields of one document from what was chosen in its text."""

    def __init__(
        self, layout: Layout, calibration: Calibration | None, date_order: DateOrder | None
    ) -> None:
        self._layout = layout
        self._calibration = calibration or {}
        self._date_order: DateOrder | None = date_order
        self._page = "\n".join(box.text for box in layout.boxes)

    def read(self, name: str, kind: Kind, choice: Choice, issued: date | None = None) -> Field:
        """Return a field whose value is read from its text, on a receipt of the day `issued`."""
        text = " ".join(choice.texts(self._layout))
        line = self._layout.line_of(choice.start) if kind in ("date", "amount") else ""
        parts = typed(kind, text, line, self._page, self._date_order, issued)
        return self._field(name, kind, choice, text, parts)

    def amount(self, name: str, choice: Choice, value: Decimal | None, like: Field) -> Field:
        """Return an amount of this `value`, in the currency of the field `like`."""
        text = " + ".join(choice.texts(self._layout))
        parts = {
            "value": None if value is None else f"{value:f}",
            "currency": like.currency,
            "currency_inferred": like.currency_inferred,
        }
        return self._field(name, "amount", choice, text, parts)

    def quantity(self, name: str, choice: Choice, value: Decimal | None) -> Field:
        """Return a quantity of this `value`."""
        (text,) = choice.texts(self._layout)
        parts = {"value": None if value is None else f"{value:f}"}
        return self._field(name, "quantity", choice, text, parts)

    def _field(
        self, name: str, kind: Kind, choice: Choice, text: str, parts: Mapping[str, Any]
    ) -> Field:
        boxes = [box for span in choice.spans for box in self._layout.boxes_of(*span)]
        weights = self._calibration.get(name)
        certainty = confidence(weights, choice.probability, choice.doubt, choice.adds_up)
        if parts["value"] is None:
            certainty = min(certainty, _MAX_CONFIDENCE_IF_UNREADABLE)
        return Field(
            kind=kind,
            text=text,
            confidence=round(certainty, 4),
            boxes=[box.corners for box in boxes],
            pages=[box.page for box in boxes],
            **parts,
        )
