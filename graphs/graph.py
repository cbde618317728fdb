"""One graph, under PyG's names."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    """Arrays or nested lists, as given. `Schema.check` holds them against what a model takes."""

    x: ArrayLike  # [N, features]
    edge_index: ArrayLike  # [2, E]: sources, then targets, in any order
    edge_attr: ArrayLike | None = None  # [E, features]
    _: KW_ONLY
    edge_weight: ArrayLike | None = None  # [E]
    edge_type: ArrayLike | None = None  # [E]
    pos: ArrayLike | None = None  # [N, dimensions]
    pairs: ArrayLike | None = None  # [2, P]: what a link model is to score
    y: Any = None  # An entry for each node, edge or pair, or one for the graph.
    train_mask: ArrayLike | None = None
    val_mask: ArrayLike | None = None
    test_mask: ArrayLike | None = None
    id: str | int | None = None

    @classmethod
    def from_record(cls, record: Any, default_id: str | None = None) -> Self:
        """From parsed JSON. Keys that a graph does not have are ignored."""
        if not isinstance(record, Mapping):
            raise InputError(f"a graph must be an object with x and edge_index, not {record!r:.40}")
        values: dict[str, Any] = {key: record.get(key) for key in KEYS}
        if values["pairs"] is None:
            values["pairs"] = record.get(PYG_PAIRS)
        if values["id"] is None:
            values["id"] = default_id
        elif isinstance(values["id"], np.integer):
            values["id"] = int(values["id"])
        elif isinstance(values["id"], bool) or not isinstance(values["id"], str | int):
            raise InputError(f"id must be a string or a whole number, not {values['id']!r:.40}")
        return cls(**values)


PYG_PAIRS = "edge_label_index"  # Another name for `pairs`.
FEATURES = (PYG_PAIRS, "x", "edge_index", "edge_attr", "edge_weight", "edge_type", "pos", "pairs")
MASKS = ("train_mask", "val_mask", "test_mask")
KEYS = tuple(field.name for field in fields(Graph))
