"""The fields of a receipt, made from the model's scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from numpy.typing import NDArray

from ..encoding.layout import Layout
from .choice import Choice, choose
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


def decode(
    layout: Layout,
    scores: NDArray,
    kinds: Mapping[str, Kind],
    calibration: Calibration | None = None,
    date_order: DateOrder | None = None,
) -> dict[str, Field | None]:
    """Return each field, or `None` if it is absent. `scores` is `[characters, fields, 3]`."""
    page = "\n".join(box.text for box in layout.boxes)

    def field(name: str, choice: Choice | None, issued: date | None = None) -> Field | None:
        if choice is None:
            return None
        text = layout.text[choice.start : choice.stop]
        boxes = layout.boxes_of(choice.start, choice.stop)
        parts = typed(kinds[name], text, layout.line_of(choice.start), page, date_order, issued)
        certainty = confidence((calibration or {}).get(name), choice.probability, choice.doubt)
        if parts["value"] is None:
            certainty = min(certainty, _MAX_CONFIDENCE_IF_UNREADABLE)
        return Field(
            kind=kinds[name],
            text=text,
            confidence=round(certainty, 4),
            boxes=[box.corners for box in boxes],
            pages=[box.page for box in boxes],
            **parts,
        )

    # The date comes first, because a country's currency may have changed since.
    choices = choose(layout, scores, kinds)
    dated = field("date", choices["date"]) if kinds.get("date") == "date" else None
    issued = date.fromisoformat(dated.value) if dated and dated.value else None
    return {
        name: dated if dated and name == "date" else field(name, choice, issued)
        for name, choice in choices.items()
    }
