"""Reads the fields of a receipt: a file to text boxes, to a graph, to scores, to values."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ..base.errors import InputError, ModelError
from ..runtime.model import Model
from ..runtime.precision import Precision
from ..runtime.session import Device
from .decoding.card_slips import has_later_tip_and_total
from .decoding.dates import DateOrder, checked_order
from .decoding.fields import Field
from .decoding.reading import choose_reading
from .decoding.receipt import Receipt, make_receipt
from .decoding.values import Kind
from .document import Document
from .encoding.features import FEATURE_VERSION, encode, layout_for
from .encoding.layout import Layout
from .long_receipts import top_and_bottom
from .readers.files import parse_file, read_document
from .readers.json_documents import parse_document
from .several_receipts import first_of_several

if TYPE_CHECKING:
    from .readers.ocr import Ocr

Source = str | os.PathLike[str] | bytes | Mapping[str, Any] | list[Any] | Document

SHIPPED_MODEL = Path(__file__).with_name("model.onnx")

_SEVERAL_RECEIPTS = "the file seems to hold several receipts, and only the first was read"
_TIP_BY_HAND = "a tip and a higher total may be written by hand, below the amount that was read"
_MAX_CONFIDENCE_BEFORE_TIP = 0.4


class Extractor:
    """Reads receipts, with the shipped model or one exported from the `field_extraction` task.

    `date_order` settles a date such as 03/04/2026 where the receipt itself does not.

    Attributes:
        fields: The kind of each field that the model reads.
        reads_tables: Whether the model also reads items and taxes.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model | None = None,
        device: Device = "auto",
        threads: int | None = None,
        *,
        date_order: DateOrder | None = None,
        precision: Precision = "fp32",
    ) -> None:
        model = SHIPPED_MODEL if model is None else model
        if not isinstance(model, Model):
            model = Model(model, device, threads, precision=precision)
        self.model = model
        details = self.model.metadata.receipts
        if details is None:
            raise ModelError(
                f"{self.model.path}: a gnnserve model, but not one that reads receipts"
            )
        self._version = details.feature_version
        if self._version > FEATURE_VERSION:
            raise ModelError(f"{self.model.path}: its receipt features need a newer gnnserve")
        self.fields = cast(dict[str, Kind], details.fields)
        self.reads_tables = bool(details.reads_tables)
        self.date_order: DateOrder | None = checked_order(date_order)
        self._calibration = details.calibration

    def extract(self, source: Source, *, date_order: DateOrder | None = None) -> Receipt:
        """Return the fields and the items of whatever `read` takes.

        Bad input raises `InputError`, and a fault of the machine or the model `ModelError`.
        """
        order = checked_order(date_order) or self.date_order
        document = self.read(source)
        layout = layout_for(document, self._version)
        if layout is None:
            return Receipt(document.id, dict.fromkeys(self.fields))
        warnings = []
        if first := first_of_several(layout, partial(self._fields_of_part, order=order)):
            layout = layout_for(first, self._version) or layout
            warnings.append(_SEVERAL_RECEIPTS)
        receipt = self._receipt_of(layout, order)
        fields = receipt.fields
        if None in fields.values() and (shortened := top_and_bottom(layout)):
            found_again = self._receipt_of(shortened, order).fields
            fields = {name: self._better(own, found_again[name]) for name, own in fields.items()}
        total = fields.get("total")
        if total and not fields.get("tip") and has_later_tip_and_total(layout, total.text):
            confidence = min(total.confidence, _MAX_CONFIDENCE_BEFORE_TIP)
            fields["total"] = replace(total, confidence=confidence)
            warnings.append(_TIP_BY_HAND)
        return replace(receipt, id=document.id, fields=fields, warnings=warnings)

    def read(self, source: Source, name: str = "bytes") -> Document:
        """Return the text boxes of a file, of a file's bytes under a `name`, or of parsed JSON."""
        if isinstance(source, str | os.PathLike):
            return read_document(Path(source), lambda: self._ocr)
        if isinstance(source, bytes):
            return parse_file(source, name, lambda: self._ocr)
        if isinstance(source, Mapping | list):
            return parse_document(source)
        if not isinstance(source, Document):
            kind = type(source).__name__
            raise InputError(f"expected a path, a file's bytes or parsed JSON, but got a {kind}")
        return source

    def _better(self, found: Field | None, found_again: Field | None) -> Field | None:
        """Choose between a long receipt's field and that of its top and bottom alone."""
        # An amount was checked against all of the items, so it stays.
        if found and found_again and self.reads_tables and found.kind != "amount":
            return max(found, found_again, key=lambda field: field.confidence)
        return found or found_again

    def _receipt_of(self, layout: Layout, order: DateOrder | None) -> Receipt:
        inputs = encode(layout, self._version)
        reading = choose_reading(layout, inputs["edge_index"], self.model.run(inputs), self.fields)
        return make_receipt(layout, reading, self.fields, self._calibration, order)

    def _fields_of_part(self, part: Document, order: DateOrder | None) -> dict[str, Field | None]:
        layout = layout_for(part, self._version)
        return {} if layout is None else self._receipt_of(layout, order).fields

    @cached_property
    def _ocr(self) -> "Ocr":
        from .readers.ocr import Ocr  # It takes a second to load, and text needs none of it.

        return Ocr(self.model.threads)
