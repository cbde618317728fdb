"""Opens the containers that hold a graph's arrays: mappings, lists, PyG's objects and others.

Neither torch nor PyG is imported. Their classes are known by the attributes that they have.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from ..base.errors import InputError
from .graph import Graph
from .sparse import SparseInput, take_apart
from .values import is_sparse


@dataclass(slots=True)
class Level:
    """What the model takes from one container of a graph."""

    prefix: str  # The container's path, with a dot after each key.
    names: dict[str, str] = field(default_factory=dict)  # The input that each key holds.
    children: dict[str, "Level"] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)  # The keys that lead to a required input.
    matrix: SparseInput | None = None  # Set if the container is a sparse matrix.


@dataclass(frozen=True, slots=True)
class Kind:
    """What can be told of a value from its class."""

    is_mapping: bool
    is_pyg: bool
    is_pyg_batch: bool
    is_object: bool  # Whether it may hold inputs as attributes.


@lru_cache(maxsize=256)
def kind_of(cls: type) -> Kind:
    """Return what sort of container the instances of `cls` are."""
    is_pyg = hasattr(cls, "stores")
    is_named_tuple = hasattr(cls, "_fields")
    plain_types = (list, tuple, str, bytes, int, float, type(None), np.ndarray, np.generic)
    is_plain = issubclass(cls, plain_types) or hasattr(cls, "__array__")
    return Kind(
        is_mapping=issubclass(cls, Mapping),
        is_pyg=is_pyg,
        is_pyg_batch=is_pyg and hasattr(cls, "to_data_list"),
        is_object=is_pyg or is_named_tuple or not is_plain,
    )


def is_one_graph(value: Any) -> bool:
    """Whether `value` is a graph, and not a collection of them.

    Most graphs can be iterated over too, but do not yield graphs. A PyG data set does.
    """
    cls = type(value)
    if kind_of(cls).is_mapping or kind_of(cls).is_pyg or hasattr(cls, "_fields"):
        return True
    if isinstance(value, str):  # A SMILES.
        return True
    if hasattr(value, "edge_index"):
        return not hasattr(value, "indices")
    is_networkx = hasattr(cls, "adjacency")
    return is_networkx or not (hasattr(cls, "__iter__") or hasattr(cls, "__getitem__"))


def key_name(key: Any) -> str:
    """Return a key as it is written in an input's name. An edge type is joined by `__`."""
    if type(key) is str:
        return key
    return "__".join(map(str, key)) if isinstance(key, tuple) else str(key)


def as_mapping(container: Any, level: Level) -> Mapping[Any, Any]:
    """Return any kind of container as a mapping."""
    if level.matrix and is_sparse(container):
        return take_apart(container, level.matrix)
    if isinstance(container, Mapping):
        return container
    if isinstance(container, Graph):
        return container.to_record()
    if isinstance(container, list | tuple) and "0" in level.names.keys() | level.children.keys():
        return dict(enumerate(container))
    if kind_of(type(container)).is_object:
        return attributes_of(container, level)
    if not level.required:
        return {}  # Nothing in it is needed, so the key may mean something else to the caller.
    if isinstance(container, list | tuple) and not container:
        return {key: [] for key in level.required}  # A type with no rows, or an empty matrix.
    wanted = "a sparse matrix, or an object" if level.matrix else "an object"
    keys = ", ".join(sorted(level.required))
    raise InputError(
        f"{level.prefix[:-1]} must be {wanted} with {keys}, not {type(container).__name__}"
    )


def attributes_of(holder: Any, level: Level) -> dict[Any, Any]:
    """Return the entries of a PyG object, or the attributes of any other that `level` asks for."""
    kind = kind_of(type(holder))
    if not kind.is_pyg:
        keys = (*level.names, *level.children, "batch", "ptr")
        record = {key: getattr(holder, key) for key in keys if hasattr(holder, key)}
        if record and hasattr(holder, "id"):
            record["id"] = holder.id
        return record
    if kind.is_pyg_batch and holder.num_graphs > 1:
        raise InputError("this is a PyG Batch: pass its to_data_list()")
    record = holder.to_dict()
    if "_global_store" in record:
        record |= record.pop("_global_store")
    if not record.keys() >= level.required:
        record = {key_name(key): value for key, value in record.items()}
        if missing := level.required.difference(record):
            _add_computed_attributes(holder, missing, record)
    return record


def _add_computed_attributes(data: Any, keys: Collection[str], record: dict[Any, Any]) -> None:
    """Add to `record` what PyG computes when asked, such as `num_nodes` or `x_dict`."""
    for key in keys:
        with suppress(AttributeError, KeyError):
            record[key] = getattr(data, key)
    if any(key.endswith("_dict") and key in record for key in keys):
        for store in (*getattr(data, "node_types", ()), *getattr(data, "edge_types", ())):
            del record[key_name(store)]  # Its arrays are now under the `_dict` keys.
