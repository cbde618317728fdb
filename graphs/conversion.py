"""Converts NetworkX graphs and their node-link JSON, without importing NetworkX."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..base.errors import InputError
from ..base.quoting import quote
from .graph import MASKS, Graph
from .records import Record
from .schema import EDGES, NODES, Schema

Attributes = Mapping[str, Any]  # Those of one node, one edge or the whole graph.
ColumnNames = dict[str, Sequence[str]]

_NOT_FEATURES = {"id", "source", "target", "key", "y", "pos", "edge_weight", "edge_type", *MASKS}
_ENDS = ("id", "source", "target")  # These attributes say how the graph is connected.
_NODE_KEYS = ("pos", "y", *MASKS)
_EDGE_KEYS = ("edge_weight", "edge_type", "y")


@lru_cache(maxsize=256)
def is_networkx(cls: type) -> bool:
    """Whether `cls` is one of NetworkX's graph classes."""
    return hasattr(cls, "adjacency") and hasattr(cls, "is_directed")


def from_networkx(network: Any, schema: Schema) -> Graph:
    """Return a NetworkX graph as a `Graph`."""
    nodes = [{**data, "id": node} for node, data in network.nodes(data=True)]
    edges = [{**data, "source": u, "target": v} for u, v, data in network.edges(data=True)]
    record, _ = _to_arrays(nodes, edges, network.is_directed(), network.graph, schema)
    return Graph.from_record(record)


def from_node_link(place: str, document: Mapping[str, Any], schema: Schema | None) -> Record:
    """Return NetworkX's node-link JSON as a record, which holds the error if it is bad."""
    nodes = document["nodes"]
    edges = document.get("edges", document.get("links", []))
    of_graph = {"id": document.get("id")}
    if isinstance(document.get("graph"), Mapping):
        of_graph |= document["graph"]
    try:
        for name, items in (("nodes", nodes), ("edges", edges)):
            if not isinstance(items, list) or not all(isinstance(i, Mapping) for i in items):
                raise InputError(f"{name} must be a list of objects")
        is_directed = document.get("directed", False)
        record, columns = _to_arrays(nodes, edges, is_directed, of_graph, schema)
        graph = Graph.from_record(record, place)
    except InputError as error:
        return Record.failed(place, error)
    node_ids = [node["id"] for node in nodes]
    return Record(place, graph, id=graph.id, node_ids=node_ids, columns=columns)


def _to_arrays(
    nodes: Sequence[Attributes],
    edges: Sequence[Attributes],
    is_directed: bool,
    of_graph: Attributes,
    schema: Schema | None,
) -> tuple[dict[str, Any], ColumnNames]:
    """Return a graph's record, and the attributes that became the columns of its features.

    An undirected edge goes both ways: the edges come as listed, and then the same reversed.
    """
    sources, targets = _numbered_ends(nodes, edges)
    if not is_directed:
        reversible = [at for at in range(len(edges)) if sources[at] != targets[at]]
        edges = [*edges, *(edges[at] for at in reversible)]
        sources, targets = (
            sources + [targets[at] for at in reversible],
            targets + [sources[at] for at in reversible],
        )
    inputs = schema.inputs if schema else {}
    record = {key: of_graph[key] for key in ("id", "y", *inputs) if key in of_graph}
    record["edge_index"] = [sources, targets]

    columns: ColumnNames = {}
    for axis, items, features, usual_keys in (
        (NODES, nodes, "x", _NODE_KEYS),
        (EDGES, edges, "edge_attr", _EDGE_KEYS),
    ):
        if not items:
            continue
        own_keys = [name for name in inputs if name not in (features, *_ENDS) and name in items[0]]
        for key in (*usual_keys, *own_keys):
            if any(key in item for item in items):
                record[key] = [item.get(key) for item in items]
        if features in items[0]:
            record[features] = [item.get(features) for item in items]
        elif schema is None or features in inputs:
            trained_on = inputs[features].columns if schema else None
            if names := trained_on or _numeric_attributes(items[0], own_keys):
                columns[features] = names
                record[features] = [
                    _feature_row(item, names, f"{axis}[{at}]") for at, item in enumerate(items)
                ]
    # A weight that became a feature is in use, and must not be reported as an unused array.
    is_feature = "weight" in columns.get("edge_attr", ()) or "weight" in inputs
    if edges and "weight" in edges[0] and (not is_feature or not schema or "edge_weight" in inputs):
        record.setdefault("edge_weight", [edge.get("weight") for edge in edges])
    return record, columns


def _numbered_ends(
    nodes: Sequence[Attributes], edges: Sequence[Attributes]
) -> tuple[list[int], list[int]]:
    """Return the edges' sources and targets as positions in `nodes`."""
    positions: dict[Any, int] = {}
    for at, node in enumerate(nodes):
        if "id" not in node:
            raise InputError(f"nodes[{at}] has no id")
        if positions.setdefault(_hashable(node["id"]), at) != at:
            raise InputError(f"nodes[{at}] repeats the id {quote(node['id'])}")
    ends: dict[str, list[int]] = {"source": [], "target": []}
    for at, edge in enumerate(edges):
        for end, found in ends.items():
            position = positions.get(_hashable(edge.get(end))) if end in edge else None
            if position is None:
                raise InputError(f"the {end} of edges[{at}], {quote(edge.get(end))}, is not a node")
            found.append(position)
    return ends["source"], ends["target"]


def _hashable(node_id: Any) -> Any:
    """Return an id as a key for a dict. JSON will have turned a tuple into a list."""
    return repr(node_id) if isinstance(node_id, list | dict) else node_id


def _numeric_attributes(item: Attributes, own_inputs: Sequence[str]) -> list[str]:
    """Return the attributes that are numbers, and have no other use."""
    return [
        key
        for key, value in item.items()
        if key not in _NOT_FEATURES and key not in own_inputs and hasattr(value, "__float__")
    ]


def _feature_row(item: Attributes, names: Sequence[str], place: str) -> list[Any]:
    values = {str(key).casefold(): value for key, value in item.items()}
    if missing := [name for name in names if str(name).casefold() not in values]:
        raise InputError(f"{place} has no {missing[0]}")
    return [values[str(name).casefold()] for name in names]
