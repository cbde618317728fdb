"""What an exported file says about itself, as JSON under one key of its ONNX metadata."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from ..graphs import Schema, TensorSpec

KEY = "gnnserve"
FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Metadata:
    task: str | None  # None for a module that was not trained here.
    schema: Schema
    opset: int
    ops: dict[str, int]  # How many nodes of each `gnnserve` op the graph holds.
    widest_row: int  # The most elements that any tensor holds for one node, edge or character.
    details: dict[str, Any]  # Whatever else the task needs, such as its fields.
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def read(cls, properties: Mapping[str, str]) -> Self:
        if KEY not in properties:
            raise ValueError("an ONNX model, but not one that gnnserve exported")
        try:
            record = json.loads(properties[KEY])
            if record["format_version"] > FORMAT_VERSION:
                raise NotImplementedError(record["format_version"])
            sides = {
                side: {name: TensorSpec(s["dtype"], tuple(s["shape"])) for name, s in specs.items()}
                for side, specs in record["schema"].items()
            }
            return cls(**record | {"schema": Schema(**sides)})
        except NotImplementedError as version:
            raise ValueError(f"model format {version} needs a newer gnnserve") from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"its gnnserve metadata is damaged ({error!r})") from None
