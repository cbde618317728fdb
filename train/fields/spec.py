"""What a field model's inputs and outputs mean."""

from dataclasses import dataclass
from typing import Any, Self

from ...base.errors import ModelError
from ...receipts.decoding.values import Kind
from ...receipts.encoding.features import FEATURE_VERSION


@dataclass(frozen=True)
class FieldSpec:
    """What a recipe leaves to the data. A run stores it, and so does the run's export.

    Attributes:
        fields: Each field's kind, in the order of the model's scores.
        feature_version: Which version of the receipt features the model takes.
        reads_tables: Whether it also reads items, taxes and discounts.
    """

    fields: dict[str, Kind]
    feature_version: int
    reads_tables: bool = False

    def to_json(self) -> dict[str, Any]:
        record = {"fields": self.fields, "feature_version": self.feature_version}
        return record | {"reads_tables": True} if self.reads_tables else record

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        version = record["feature_version"]
        if version > FEATURE_VERSION:
            raise ModelError(f"a run with feature version {version} needs a newer gnnserve")
        return cls(record["fields"], version, record.get("reads_tables", False))
