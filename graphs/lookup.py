"""Finds a model's inputs in a graph, however the caller has nested them.

An input's name is its path: `edge_index_dict.user__rates__movie` is found under the key
`edge_index_dict` and then under `"user__rates__movie"` or `("user", "rates", "movie")`. A key may
also be the rest of the path with its dots, as in a file that cannot nest.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..base.errors import InputError
from .graph import MASKS, PYG_PAIRS, Graph
from .quick import to_record
from .sparse import SparseInput, take_apart
from .unused import UnusedArrays, refuse_several_graphs
from .values import is_sparse

Path = tuple[str, ...]

_NEVER_REPORTED = frozenset({"id", "y", *MASKS})
_OTHER_NAME = {"pairs": PYG_PAIRS, PYG_PAIRS: "pairs"}


@dataclass(slots=True)
class _Level:
    """What the model takes from one container of a graph."""

    prefix: str  # The container's path, with a dot after each key.
    names: dict[str, str] = field(default_factory=dict)  # The input that each key holds.
    children: dict[str, "_Level"] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)  # The keys that lead to a required input.
    matrix: SparseInput | None = None  # Set if the container is a sparse matrix.


@dataclass(frozen=True, slots=True)
class _Kind:
    """What can be told of a value from its class."""

    is_mapping: bool
    is_pyg: bool
    is_pyg_batch: bool
    is_object: bool  # Whether it may hold inputs as attributes.


@lru_cache(maxsize=256)
def _kind_of(cls: type) -> _Kind:
    is_pyg = hasattr(cls, "stores")
    is_named_tuple = hasattr(cls, "_fields")
    plain_types = (list, tuple, str, bytes, int, float, type(None), np.ndarray, np.generic)
    is_plain = issubclass(cls, plain_types) or hasattr(cls, "__array__")
    return _Kind(
        is_mapping=issubclass(cls, Mapping),
        is_pyg=is_pyg,
        is_pyg_batch=is_pyg and hasattr(cls, "to_data_list"),
        is_object=is_pyg or is_named_tuple or not is_plain,
    )


class InputFinder:
    """Collects the values at `paths` from graphs.

    Args:
        paths: The keys that lead to each value, by its name.
        required: The names that every graph must have.
        matrices: The containers that may be given as sparse matrices.
        unused: Where to report other arrays, if anywhere.
    """

    def __init__(
        self,
        paths: Mapping[str, Path],
        required: Collection[str],
        matrices: Collection[SparseInput],
        unused: UnusedArrays | None,
    ) -> None:
        self._root, self._required, self._unused = _Level(""), frozenset(required), unused
        self._alias = None
        for name, path in paths.items():
            self._add(name, path)
            if name in _OTHER_NAME and _OTHER_NAME[name] not in paths:
                self._alias = (name, _OTHER_NAME[name])
                self._add(_OTHER_NAME[name], (_OTHER_NAME[name],))
        for matrix in matrices:
            self._add(f"{matrix.name}.shape", (*matrix.path, "shape")).matrix = matrix
        # A dict with no other keys already holds each value under its name.
        self._plain_keys = _NEVER_REPORTED.union(paths).difference(self._root.children)

    def as_record(self, graph: Any) -> Mapping[Any, Any]:
        """Return the top level of a graph as a mapping.

        `graph` is a `Graph`, a mapping, a PyG `Data` or `HeteroData`, or an object with the
        inputs as attributes. A mapping may hold such an object, as `forward`'s arguments do.
        """
        if type(graph) is Graph:
            graph = to_record(graph)
        elif type(graph) is not dict and not _kind_of(type(graph)).is_mapping:
            return self._from_object(graph)
        keys = graph.keys()
        if keys >= self._root.required or keys >= self._required:
            return graph
        return self._renest(graph)

    def find(self, record: Mapping[Any, Any]) -> dict[str, Any]:
        """Return the values that `record` holds, by name, as they were given.

        A value that is not given is absent or `None`.
        """
        if type(record) is dict and self._plain_keys.issuperset(record):
            return record
        found: dict[str, Any] = {}
        self._collect(record, self._root, found)
        if self._alias and self._alias[1] in found:
            name, other_name = self._alias
            found.setdefault(name, found[other_name])
        return found

    def _add(self, name: str, path: Path) -> _Level:
        """Enter `name` in each level on its path, and return the last."""
        level = self._root
        for depth, key in enumerate(path):
            level.names[".".join(path[depth:])] = name
            if name in self._required:
                level.required.add(key)
            if depth + 1 < len(path):
                level = level.children.setdefault(key, _Level(f"{level.prefix}{key}."))
        return level

    def _collect(self, container: Mapping[Any, Any], level: _Level, found: dict[str, Any]) -> None:
        names, children = level.names, level.children
        for key, value in container.items():
            if value is None:
                continue
            if type(key) is not str:
                key = key_name(key)
            if key in children:
                child = children[key]
                self._collect(value if type(value) is dict else _open(value, child), child, found)
            elif key in names:
                found[names[key]] = value
            elif key not in _NEVER_REPORTED:
                self._pass_over(level.prefix + key, value)

    def _pass_over(self, name: str, value: Any) -> None:
        entries = [(name, value)]
        if name.endswith("_dict") and isinstance(value, Mapping):
            entries = [(f"{name}.{key_name(key)}", inner) for key, inner in value.items()]
        for name, value in entries:
            refuse_several_graphs(name, value)
            if self._unused is not None:
                self._unused.report(name, value)

    def _from_object(self, graph: Any) -> Mapping[Any, Any]:
        if _is_object(graph):
            record = _attributes(graph, self._root)
            argument = self._only_argument
            if argument and argument not in record:
                if inner := _attributes(graph, self._root.children[argument]):
                    return {"id": inner.get("id"), argument: inner}
            elif record or _kind_of(type(graph)).is_pyg:
                return record
        raise InputError(
            f"expected a Graph, a dict, a PyG Data or a NetworkX graph, not {type(graph).__name__}"
        )

    @cached_property
    def _only_argument(self) -> str | None:
        """The key of the container that holds every required input, if one does."""
        key, *others = self._root.required or [None]
        return key if key in self._root.children and not others else None

    def _renest(self, record: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """Add or remove the outermost key, if that is why inputs are missing from `record`.

        A `Data`'s inputs are named without the argument that `forward` takes it as, and any other
        container's with it. Callers need not know which.
        """
        root = self._root
        missing = root.required - _first_keys(record)
        if not missing:
            return record
        argument = self._only_argument
        if argument and not root.children[argument].required.isdisjoint(_first_keys(record)):
            outer = {key: record[key] for key in ("id", *root.names) if key in record}
            return outer | {argument: record}
        if isinstance(record.get("graphs"), list) and "x" not in record:
            raise InputError('this holds several graphs: pass its "graphs"')
        holders = {}
        for key, value in record.items():
            if key not in root.children and (isinstance(value, Mapping) or _is_object(value)):
                inner = _open(value, root)
                if not missing.isdisjoint(_first_keys(inner)):
                    holders[key] = inner
        if len(holders) != 1:
            return record
        (inner,) = holders.values()
        return {**inner, **{key: value for key, value in record.items() if key not in holders}}


def _first_keys(record: Mapping[Any, Any]) -> set[str]:
    """Return the keys of `record` as paths start with them, dotted ones both whole and cut."""
    keys = {key_name(key) for key in record}
    return keys | {key.partition(".")[0] for key in keys}


def key_name(key: Any) -> str:
    """Return a key as it is written in an input's name. An edge type is joined by `__`."""
    if type(key) is str:
        return key
    return "__".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _open(container: Any, level: _Level) -> Mapping[Any, Any]:
    """Return any kind of container as a mapping."""
    if level.matrix and is_sparse(container):
        return take_apart(container, level.matrix)
    if isinstance(container, Mapping):
        return container
    if isinstance(container, Graph):
        return container.to_record()
    if isinstance(container, list | tuple) and "0" in level.names.keys() | level.children.keys():
        return dict(enumerate(container))
    if _is_object(container):
        return _attributes(container, level)
    if not level.required:
        return {}  # Nothing in it is needed, so the key may mean something else to the caller.
    if isinstance(container, list | tuple) and not container:
        return {key: [] for key in level.required}  # A type with no rows, or an empty matrix.
    wanted = "a sparse matrix, or an object" if level.matrix else "an object"
    keys = ", ".join(sorted(level.required))
    raise InputError(
        f"{level.prefix[:-1]} must be {wanted} with {keys}, not {type(container).__name__}"
    )


def _is_object(value: Any) -> bool:
    """Whether `value` may hold inputs as attributes."""
    return _kind_of(type(value)).is_object


def _attributes(holder: Any, level: _Level) -> dict[Any, Any]:
    """Return the entries of a PyG object, or the attributes of any other that `level` asks for."""
    kind = _kind_of(type(holder))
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
