"""The fields of a receipt, made from the model's scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ..encoding.layout import Layout
from .choice import Choice, choose
from .confidence import Calibration, confidence
from .dates import DateOrder
from .values import Kind, typed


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
    currency: str | None = None  # Amounts: the ISO 4217 code, where the receipt prints one.

    def to_json(self) -> dict[str, Any]:
        extras = {"date": {"ambiguous": self.ambiguous}, "amount": {"currency": self.currency}}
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

    def field(name: str, choice: Choice) -> Field:
        text = layout.text[choice.start : choice.stop]
        boxes = layout.boxes_of(choice.start, choice.stop)
        weights = (calibration or {}).get(name)
        return Field(
            kind=kinds[name],
            text=text,
            confidence=round(confidence(weights, choice.probability, choice.doubt), 4),
            boxes=[box.corners for box in boxes],
            pages=[box.page for box in boxes],
            **typed(kinds[name], text, layout.line_of(choice.start), page, date_order),
        )

    return {
        name: None if choice is None else field(name, choice)
        for name, choice in choose(layout, scores, kinds).items()
    }
