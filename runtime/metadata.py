"""What an exported file says about itself, as JSON under one key of its ONNX metadata."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self

from ..base.errors import ModelError
from ..graphs import Schema
from .details import GraphTaskDetails, ReceiptDetails, read_details

KEY = "gnnserve"
# Format 1 has no roles in its schema. `Schema` gives it those that PyG's names imply.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class ReceptiveField:
    """The part of a graph that one node's answer depends on.

    Attributes:
        hops: How many edges away a change can be, and still be felt. Degrees count, so a GCN of
            two layers has three.
        direction: Whether those are edges that lead to the node, away from it, or both.
    """

    hops: int
    direction: Literal["in", "out", "both"]

    def __str__(self) -> str:
        edges = {"in": "incoming", "out": "outgoing", "both": "incoming and outgoing"}
        return f"{self.hops} hop{'' if self.hops == 1 else 's'} of {edges[self.direction]} edges"


@dataclass(frozen=True)
class Metadata:
    """A model's task, schema and costs."""

    task: str | None  # None for a module that was not trained here.
    schema: Schema
    opset: int
    ops: dict[str, int]  # How many nodes of each `gnnserve` op the graph holds.
    needs_kernels: list[str]  # Those of them that have no body at this opset.
    widest_row: int  # The most elements that any tensor holds for one node, edge or character.
    # The bytes for each row of an axis, or of a product "a * b", when the most tensors are alive.
    live_bytes: dict[str, int]
    mergeable: bool  # Whether graphs give the same results in a batch as alone.
    details: Mapping[str, Any]  # It becomes the `Details` record of the task.
    format_version: int = FORMAT_VERSION
    receptive_field: ReceptiveField | None = None  # None is the whole graph.

    def __post_init__(self) -> None:
        object.__setattr__(self, "details", read_details(self.task, self.details))

    @property
    def graph_task(self) -> GraphTaskDetails | None:
        """The details, if the model was trained here on labelled graphs."""
        return self.details if isinstance(self.details, GraphTaskDetails) else None

    @property
    def receipts(self) -> ReceiptDetails | None:
        """The details, if the model extracts fields from documents."""
        return self.details if isinstance(self.details, ReceiptDetails) else None

    def to_json(self) -> str:
        nested = {
            "schema": self.schema.to_json(),
            "details": dict(self.details),
            "receptive_field": self.receptive_field and asdict(self.receptive_field),
        }
        return json.dumps(vars(self) | nested)

    @classmethod
    def read(cls, properties: Mapping[str, str]) -> Self:
        """Read the metadata from a file's ONNX properties. Unknown keys are passed over."""
        if KEY not in properties:
            raise ModelError("an ONNX model, but not one that gnnserve exported")
        try:
            record = json.loads(properties[KEY])
            version = record["format_version"]
            if version <= FORMAT_VERSION:
                names = {field.name for field in fields(cls)}
                known = {name: value for name, value in record.items() if name in names}
                known["schema"] = Schema.from_json(record["schema"])
                if seen := record.get("receptive_field"):
                    known["receptive_field"] = ReceptiveField(seen["hops"], seen["direction"])
                return cls(**known)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(f"its gnnserve metadata is damaged ({error!r})") from None
        raise ModelError(f"model format {version} needs a newer gnnserve")
