"""Finds a model's inputs in a graph, however the caller has nested them.

An input's name is its path: `edge_index_dict.user__rates__movie` is found under the key
`edge_index_dict` and then under `"user__rates__movie"` or `("user", "rates", "movie")`. A key may
also be the rest of the path with its dots, as in a file that cannot nest.
"""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from ..base.errors import InputError
from .containers import Level, as_mapping, attributes_of, key_name, kind_of
from .graph import MASKS, PYG_PAIRS, Graph
from .quick import to_record
from .sparse import SparseInput
from .unused import UnusedArrays, refuse_several_graphs

Path = tuple[str, ...]

_NEVER_REPORTED = frozenset({"id", "y", *MASKS})
_OTHER_NAME = {"pairs": PYG_PAIRS, PYG_PAIRS: "pairs"}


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
        self._root = Level("")
        self._required = frozenset(required)
        self._unused = unused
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
        elif type(graph) is not dict and not kind_of(type(graph)).is_mapping:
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

    def _add(self, name: str, path: Path) -> Level:
        """Enter `name` in each level on its path, and return the last."""
        level = self._root
        for depth, key in enumerate(path):
            level.names[".".join(path[depth:])] = name
            if name in self._required:
                level.required.add(key)
            if depth + 1 < len(path):
                level = level.children.setdefault(key, Level(f"{level.prefix}{key}."))
        return level

    def _collect(self, container: Mapping[Any, Any], level: Level, found: dict[str, Any]) -> None:
        names, children = level.names, level.children
        for key, value in container.items():
            if value is None:
                continue
            if type(key) is not str:
                key = key_name(key)
            if key in children:
                child = children[key]
                self._collect(
                    value if type(value) is dict else as_mapping(value, child), child, found
                )
            elif key in names:
                found[names[key]] = value
            elif key not in _NEVER_REPORTED:
                self._pass_over(level.prefix + key, value)

    def _pass_over(self, name: str, value: Any) -> None:
        was_reported = self._unused is not None and self._unused.has_reported(name)
        if was_reported and not name.endswith("_dict"):
            self._plain_keys |= {name}  # Later graphs with this key need not be looked through.
        entries = [(name, value)]
        if name.endswith("_dict") and isinstance(value, Mapping):
            entries = [(f"{name}.{key_name(key)}", inner) for key, inner in value.items()]
        for name, value in entries:
            refuse_several_graphs(name, value)
            if self._unused is not None:
                self._unused.report(name, value)

    def _from_object(self, graph: Any) -> Mapping[Any, Any]:
        if kind_of(type(graph)).is_object:
            record = attributes_of(graph, self._root)
            argument = self._only_argument
            if argument and argument not in record:
                if inner := attributes_of(graph, self._root.children[argument]):
                    return {"id": inner.get("id"), argument: inner}
            elif record or kind_of(type(graph)).is_pyg:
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
            if key not in root.children and (
                isinstance(value, Mapping) or kind_of(type(value)).is_object
            ):
                inner = as_mapping(value, root)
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
