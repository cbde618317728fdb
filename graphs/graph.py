"""One graph as the caller gave it: arrays under PyG's names, and any others."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.quoting import quote
from .values import is_tensor


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    """Arrays or nested lists, as given. `Schema.check` holds them against what a model takes."""

    x: ArrayLike | None = None  # [N, features]
    edge_index: ArrayLike | None = None  # [2, E]: sources, then targets, in any order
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
    extras: Mapping[Any, Any] | None = None  # All other inputs, nested or under dotted names.

    @classmethod
    def from_record(cls, record: Any, default_id: str | None = None) -> Self:
        """Make a graph from a mapping, such as parsed JSON. Other keys go into `extras`."""
        if not isinstance(record, Mapping):
            raise InputError(
                f"a graph must be an object that holds its arrays, not {quote(record)}"
            )
        values: dict[str, Any] = {key: record.get(key) for key in KEYS}
        extras = {key: value for key, value in record.items() if key not in values}
        if values["pairs"] is None:
            values["pairs"] = extras.pop(PYG_PAIRS, None)
        values["id"] = default_id if values["id"] is None else checked_id(values["id"])
        return cls(**values, extras=extras or None)

    def to_record(self) -> dict[Any, Any]:
        """Return the fields that are set, and the extras, as one mapping."""
        record = {key: value for key in KEYS if (value := getattr(self, key)) is not None}
        return {**self.extras, **record} if self.extras else record


def checked_id(value: Any) -> str | int | None:
    """Return a graph's id as a string or an integer, or raise an `InputError`."""
    if value is None or type(value) is str or type(value) is int:
        return value
    if isinstance(value, np.integer) or (is_tensor(value) and value.dim() == 0):
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"id must be a string or a whole number, not {quote(value)}")
    return value


PYG_PAIRS = "edge_label_index"  # Another name for `pairs`.
FEATURES = (PYG_PAIRS, "x", "edge_index", "edge_attr", "edge_weight", "edge_type", "pos", "pairs")
MASKS = ("train_mask", "val_mask", "test_mask")
KEYS = tuple(field.name for field in fields(Graph) if field.name != "extras")
