"""A document in, its fields out."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..runtime.model import Model
from ..runtime.session import Device
from .document import Document, parse_document, read_document
from .features import FEATURE_VERSION, encode
from .layout import lay_out
from .spans import Field, decode

SHIPPED_MODEL = Path(__file__).with_name("model.onnx")
TASK = "field_extraction"


@dataclass(frozen=True, slots=True)
class Receipt:
    """A field that is not on the receipt is `None`."""

    id: str | int | None
    fields: dict[str, Field | None]

    def to_json(self) -> dict[str, Any]:
        fields = {name: field and field.to_json() for name, field in self.fields.items()}
        return {"id": self.id, "fields": fields}


class Extractor:
    """Runs the shipped receipt model, or one exported from the `field_extraction` task."""

    def __init__(
        self,
        model: str | os.PathLike[str] | Model | None = None,
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        model = SHIPPED_MODEL if model is None else model
        self.model = model if isinstance(model, Model) else Model(model, device, threads)
        metadata = self.model.metadata
        if metadata.task != TASK:
            raise ValueError(
                f"{self.model.path}: a gnnserve model, but not one that reads receipts"
            )
        if metadata.details["feature_version"] > FEATURE_VERSION:
            raise ValueError(f"{self.model.path}: its receipt features need a newer gnnserve")
        self.fields = metadata.details["fields"]

    def extract(self, source: str | os.PathLike[str] | Mapping[str, Any] | Document) -> Receipt:
        """Read a file, a parsed JSON document or a `Document`. Bad input raises `ValueError`."""
        if isinstance(source, str | os.PathLike):
            source = read_document(Path(source))
        document = source if isinstance(source, Document) else parse_document(source)
        layout = lay_out(document)
        if layout is None:
            return Receipt(document.id, dict.fromkeys(self.fields))
        (scores,) = self.model.run(encode(layout)).values()
        return Receipt(document.id, decode(layout, scores, self.fields))
