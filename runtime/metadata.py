"""What an exported file says about itself, as JSON under one key of its ONNX metadata."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ..base.errors import ModelError
from ..graphs import Schema

KEY = "gnnserve"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Metadata:
    task: str | None  # None for a module that was not trained here.
    schema: Schema
    opset: int
    ops: dict[str, int]  # How many nodes of each `gnnserve` op the graph holds.
    needs_kernels: list[str]  # Those of them that have no body at this opset.
    widest_row: int  # The most elements that any tensor holds for one node, edge or character.
    live_bytes: dict[str, int]  # For each node or edge, when the most tensors are alive.
    mergeable: bool  # Whether graphs give the same results in a batch as alone.
    details: dict[str, Any]  # Whatever else the task needs, such as its fields.
    format_version: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"schema": self.schema.to_json()})

    @classmethod
    def read(cls, properties: Mapping[str, str]) -> Self:
        if KEY not in properties:
            raise ModelError("an ONNX model, but not one that gnnserve exported")
        try:
            record = json.loads(properties[KEY])
            if record["format_version"] > FORMAT_VERSION:
                raise NotImplementedError(record["format_version"])
            return cls(**record | {"schema": Schema.from_json(record["schema"])})
        except NotImplementedError as version:
            raise ModelError(f"model format {version} needs a newer gnnserve") from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"its gnnserve metadata is damaged ({error!r})") from None
