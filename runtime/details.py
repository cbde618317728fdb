"""What each task stores in an exported file, beyond its schema."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from .json_mapping import JsonMapping

FIELD_EXTRACTION = "field_extraction"


@dataclass(frozen=True, eq=False)
class Details(JsonMapping):
    """The details of a model. As a mapping, it gives the JSON that is stored.

    A module that was not trained here has none. Each task has a subclass.
    """

    # The keys that this release does not know. A later one may add some, and they are kept.
    unknown: dict[str, Any] = field(default_factory=dict, kw_only=True)

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        names = {known.name for known in fields(cls)} - {"unknown"}
        return cls(
            **{key: value for key, value in record.items() if key in names},
            unknown={key: value for key, value in record.items() if key not in names},
        )

    def to_json(self) -> dict[str, Any]:
        """Return the stored form, which leaves out an optional field that is `None`."""
        record = {}
        for known in fields(self):
            value = getattr(self, known.name)
            if known.name != "unknown" and not (value is None and known.default is None):
                record[known.name] = value
        return record | self.unknown


@dataclass(frozen=True, eq=False)
class GraphTaskDetails(Details):
    """The details of a model that was trained on node, edge, link or graph labels."""

    output: Literal["class", "labels", "value"]  # One class, any number of labels, or numbers.
    size: int  # The number of classes, labels or numbers.
    classes: list[Any] | None  # What the columns of the scores stand for.
    data: dict[str, Any]  # The `source` and `share` of the recipe's data, for evaluation.
    targets: list[str] | None = None  # The names of the labels or numbers, or of the one class.


@dataclass(frozen=True, eq=False)
class ReceiptDetails(Details):
    """The details of a model that extracts fields from documents."""

    fields: dict[str, str]  # The kind of each field, such as "date", in the order of the scores.
    feature_version: int  # How boxes are encoded as a graph.
    calibration: dict[str, list[float]] | None = None  # For each field, from score to confidence.
    reads_tables: bool | None = None  # Whether it also reads items and taxes.


def read_details(task: str | None, record: Mapping[str, Any]) -> Details:
    """Return stored details as the record of their task."""
    if task == FIELD_EXTRACTION:
        return ReceiptDetails.from_json(record)
    return (GraphTaskDetails if "output" in record else Details).from_json(record)
