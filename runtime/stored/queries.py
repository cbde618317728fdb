"""Checks a query, and turns its ids into rows. Added nodes and edges follow the stored ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError, TooLargeError
from ...base.quoting import quote
from ...graphs.containers import key_name
from ...graphs.values import as_numbers, cast
from .contents import Contents
from .ids import RowNumbers
from .layout import Column, EdgeType, NodeType

T = TypeVar("T", NodeType, EdgeType)

_ENDS = ("source", "target")


class ChangedRows(NamedTuple):
    """The rows of one input that a query adds or replaces."""

    rows: NDArray[np.int64]  # In rising order.
    values: NDArray


@dataclass(slots=True)
class Query:
    """A checked query. Its dicts are keyed by type, except for `changes`.

    Attributes:
        asked: The `nodes` and `pairs` as they were given, for the answer to repeat.
        nodes: The rows of the nodes that are asked for.
        pairs: [2, n], the rows of the ends of the pairs.
        new_nodes: The row of each new node, by its id.
        new_edges: [2, n], the rows of the ends of the new edges.
        changes: The features that are added or replaced, by input.
    """

    asked: dict[str, Any] = field(default_factory=dict)
    nodes: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    pairs: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    new_nodes: dict[str, dict[str, int]] = field(default_factory=dict)
    new_edges: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    changes: dict[str, ChangedRows] = field(default_factory=dict)
    fanout: int | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def is_look_up(self) -> bool:
        """Whether the answer needs no run of the model."""
        if any(pairs.size for pairs in self.pairs.values()):
            return False
        changes_graph = self.new_nodes or self.new_edges or self.changes
        return not (changes_graph and any(rows.size for rows in self.nodes.values()))


class QueryReader:
    """Reads one query. Each limit counts all types together."""

    def __init__(self, contents: Contents, max_nodes: int, max_edges: int) -> None:
        self._contents, self._layout = contents, contents.layout
        self._max_nodes, self._max_edges = max_nodes, max_edges
        self._query = Query()

    def read(self, nodes: Any, pairs: Any, add: Any, fanout: Any) -> Query:
        """Return the query, or raise an `InputError` with the place and the cause."""
        if nodes is None and pairs is None:
            raise InputError("a query needs nodes or pairs")
        if fanout is not None:
            if isinstance(fanout, bool) or not isinstance(fanout, int | np.integer) or fanout < 1:
                raise InputError(f"fanout must be an integer of 1 or more, not {quote(fanout)}")
            self._query.fanout = int(fanout)
        if add is not None:
            self._read_additions(add)
        if nodes is not None:
            self._read_nodes(nodes)
        if pairs is not None:
            self._read_pairs(pairs)
        return self._query

    def _read_nodes(self, given: Any) -> None:
        asked = {}
        for place, node_type, items in _by_type(
            "nodes", given, self._layout.nodes, self._max_nodes
        ):
            if not node_type.outputs:
                raise InputError(f"{place}: {self._what_is_answered()}")
            asked[node_type.name] = ids = list(items)
            rows = [self._row_of(node_type, node_id, place, at) for at, node_id in enumerate(ids)]
            self._query.nodes[node_type.name] = np.array(rows, np.int64)
        self._query.asked["nodes"] = _nested_like(given, asked)

    def _read_pairs(self, given: Any) -> None:
        asked = {}
        if not self._layout.pairs:
            raise InputError(f"pairs: {self._what_is_answered()}")
        for place, pair_type, items in _by_type(
            "pairs", given, self._layout.pairs, self._max_edges
        ):
            if not pair_type.outputs:
                raise InputError(f"{place}: {self._what_is_answered()}")
            asked[pair_type.name] = pairs = list(items)
            rows = []
            for at, pair in enumerate(pairs):
                if not _is_list(pair) or len(pair) != 2:
                    message = f"{place}[{at}] must be [source, target], not {quote(pair)}"
                    if _is_list(pair) and len(pairs) == 2:
                        message += "; if these are [sources, targets], transpose them"
                    raise InputError(message)
                rows.append(self._row_of(pair_type.source, pair[0], place, at, "[0]"))
                rows.append(self._row_of(pair_type.target, pair[1], place, at, "[1]"))
            self._query.pairs[pair_type.name] = _as_ends(rows)
        self._query.asked["pairs"] = _nested_like(given, asked)

    def _read_additions(self, add: Any) -> None:
        _check_object("add", add, ("nodes", "edges"))
        layout, nodes, edges = self._layout, add.get("nodes"), add.get("edges")
        if layout.obstacle and (nodes or edges):
            raise InputError(f"nothing can be added to this graph, as {layout.obstacle}")
        if nodes is not None:
            for listed in _by_type("add.nodes", nodes, layout.nodes, self._max_nodes):
                self._add_nodes(*listed)
        if edges is not None:
            for listed in _by_type("add.edges", edges, layout.edges, self._max_edges):
                self._add_edges(*listed)

    def _add_nodes(self, place: str, node_type: NodeType, items: Sequence[Any]) -> None:
        first_row = self._contents.node_counts[node_type.name]
        new_nodes: dict[str, int] = {}
        positions: dict[str, int] = {}
        features = _Features(node_type.features)
        for at, item in enumerate(items):
            here = f"{place}[{at}]"
            _check_object(here, item, ("id", *node_type.features))
            text = _id_text(item.get("id"), place, at, ".id")
            if positions.setdefault(text, at) != at:
                earlier = f"{place}[{positions[text]}]"
                raise InputError(f"{here} has the id {quote(item['id'])}, but so has {earlier}")
            row = self._contents.ids[node_type.name].row_of(text)
            if row is None:
                if isinstance(node_type.axis, int):
                    raise InputError(
                        f"{here}: {quote(item['id'])} would be a new node, "
                        f"but the model takes exactly {node_type.axis:,}"
                    )
                row = new_nodes[text] = first_row + len(new_nodes)
            features.read(here, item, row, is_new=row >= first_row)
        if new_nodes:
            self._query.new_nodes[node_type.name] = new_nodes
        features.add_to(self._query)

    def _add_edges(self, place: str, edge_type: EdgeType, items: Sequence[Any]) -> None:
        first_row = self._contents.edge_counts[edge_type.name]
        rows = []
        features = _Features(edge_type.features)
        for at, item in enumerate(items):
            here = f"{place}[{at}]"
            _check_object(here, item, (*_ENDS, *edge_type.features))
            rows.append(self._row_of(edge_type.source, item.get("source"), place, at, ".source"))
            rows.append(self._row_of(edge_type.target, item.get("target"), place, at, ".target"))
            features.read(here, item, first_row + at, is_new=True)
        if rows:
            self._query.new_edges[edge_type.name] = _as_ends(rows)
        features.add_to(self._query)

    def _row_of(self, node_type: NodeType, node_id: Any, place: str, at: int, key: str = "") -> int:
        text = node_id if type(node_id) is str else _id_text(node_id, place, at, key)
        row = self._contents.ids[node_type.name].row_of(text)
        if row is None:
            row = self._query.new_nodes.get(node_type.name, {}).get(text)
        if row is None:
            kind = "node" if len(self._layout.nodes) == 1 else f"{node_type.name} node"
            shown = text if isinstance(node_id, str) else int(text)
            message = f"{place}[{at}]{key} is {shown!r:.80}, but no {kind} has that id"
            if isinstance(self._contents.ids[node_type.name], RowNumbers):
                count = self._contents.node_counts[node_type.name]
                message += f"; the ids of the {count:,} stored ones are their rows, from 0"
            raise InputError(message)
        return row

    def _what_is_answered(self) -> str:
        answered = []
        for kind, types in (("nodes", self._layout.nodes), ("pairs", self._layout.pairs)):
            names = [name for name, each in types.items() if each.outputs]
            answered += [kind if len(types) == 1 else f"{name} {kind}" for name in names]
        return f"the model answers only for {' and '.join(answered)}"


class _Features:
    """Collects the features that a query gives to the nodes, or the edges, of one type."""

    def __init__(self, columns: dict[str, Column]) -> None:
        self._columns = columns
        self._values: dict[str, dict[int, NDArray]] = {key: {} for key in columns}
        self._warnings: dict[tuple[str, int], str] = {}  # The first for each column of an input.

    def read(self, place: str, item: Mapping[str, Any], row: int, is_new: bool) -> None:
        """Take one row's features. A stored node keeps those that are not given."""
        for key, column in self._columns.items():
            if key in item:
                self._values[key][row] = _checked_row(f"{place}.{key}", item[key], column)
                if column.spec.allow_unknown:
                    self._note_unknown_categories(place, key, self._values[key][row])
            elif is_new:
                raise InputError(f"{place}.{key} is missing")

    def add_to(self, query: Query) -> None:
        query.warnings += self._warnings.values()
        for key, by_row in self._values.items():
            if rows := sorted(by_row):
                values = np.array([by_row[row] for row in rows])
                changed = ChangedRows(np.array(rows, np.int64), values)
                query.changes[self._columns[key].name] = changed

    def _note_unknown_categories(self, place: str, key: str, values: NDArray) -> None:
        for at, known in self._columns[key].spec.categories.items():
            if values.item(at) not in known:
                warning = f"{place}.{key}[{at}] is {values.item(at):.10g}, an unknown category"
                self._warnings.setdefault((key, at), warning)


def _checked_row(place: str, value: Any, column: Column) -> NDArray:
    spec, shape = column.spec, column.row_shape
    if value is None and spec.allow_nan and not shape:
        value = np.nan
    row = as_numbers(place, value, spec.allow_nan)
    if row.shape != shape and (*row.shape, 1) != shape:
        raise InputError(
            f"{place} has {_describe(row.shape)}, but the model takes {_describe(shape)}"
        )
    row = cast(place, row.reshape(shape), spec.dtype, spec.allow_nan, spec.allow_infinity)
    spec.check_categories(place, row)
    spec.check_limits(place, row)
    return row


def _describe(shape: tuple[int, ...]) -> str:
    if not shape:
        return "a single number"
    if len(shape) == 1:
        return f"{shape[0]:,} value{'' if shape[0] == 1 else 's'}"
    return f"the shape {list(shape)}"


def _by_type(
    place: str, given: Any, types: dict[str, T], limit: int
) -> list[tuple[str, T, Sequence[Any]]]:
    """Return the place, the type and the items of each list. One type's list may stand alone."""
    if type(given) is not list and isinstance(given, Mapping):
        lists = []
        for key, items in given.items():
            name = key_name(key)
            if name not in types:
                if name in ("id", *_ENDS):
                    raise InputError(f"{place} is one object, but must hold a list of them")
                known = ", ".join(types) or "none"
                raise InputError(f"{place} has the type {name!r:.80}, but the types are: {known}")
            if any(earlier is types[name] for _, earlier, _ in lists):
                raise InputError(f"{place} has the type {name} twice")
            lists.append((f"{place}.{name}", types[name], _as_list(f"{place}.{name}", items)))
    elif len(types) == 1:
        (only_type,) = types.values()
        lists = [(place, only_type, _as_list(place, given))]
    elif _is_list(given) and len(given) == 0:
        lists = []
    else:
        known = ", ".join(types) or "none"
        raise InputError(f"{place} must be an object keyed by type, and the types are: {known}")
    count = sum(len(items) for _, _, items in lists)
    if count > limit:
        raise TooLargeError(f"{place} has {count:,} entries, past the limit of {limit:,}")
    return lists


def _nested_like(given: Any, by_type: dict[str, list[Any]]) -> Any:
    is_keyed = type(given) is not list and isinstance(given, Mapping)
    return by_type if is_keyed else next(iter(by_type.values()), [])


def _is_list(value: Any) -> bool:
    return type(value) is list or (
        isinstance(value, Sequence | np.ndarray)
        and not isinstance(value, str | bytes)
        and getattr(value, "ndim", 1) > 0
    )


def _as_list(place: str, value: Any) -> Sequence[Any]:
    if hasattr(value, "tolist"):  # An array or a tensor.
        value = value.tolist()
    if not _is_list(value):
        raise InputError(f"{place} must be a list, not {quote(value)}")
    return value


def _as_ends(rows: list[int]) -> NDArray[np.int64]:
    """Return [sources, targets], from rows that are a source and a target in turn."""
    return np.array([rows[::2], rows[1::2]], np.int64)


def _check_object(place: str, value: Any, keys: Sequence[str]) -> None:
    if not isinstance(value, Mapping):
        raise InputError(f"{place} must be an object with {', '.join(keys)}, not {quote(value)}")
    for key in value:
        if key not in keys:
            raise InputError(f"{place} has the key {quote(key)}, but takes only {', '.join(keys)}")


def _id_text(node_id: Any, place: str, at: int, key: str) -> str:
    if isinstance(node_id, str | int | np.integer) and not isinstance(node_id, bool):
        try:
            return str(node_id)
        except ValueError:  # Python refuses to write out an integer of over 4,300 digits.
            raise InputError(f"{place}[{at}]{key} has too many digits for an id") from None
    if node_id is None:
        raise InputError(f"{place}[{at}]{key} is missing")
    raise InputError(f"{place}[{at}]{key} must be a string or an integer, not {quote(node_id)}")
