"""Other libraries' graphs as ours, without importing those libraries."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..base.errors import InputError
from .graph import MASKS, Graph
from .records import Record
from .schema import Schema

_NOT_FEATURES = {"id", "source", "target", "key", "y", "pos", "edge_weight", "edge_type", *MASKS}


@lru_cache(maxsize=256)
def is_networkx(cls: type) -> bool:
    """Whether `cls` is one of NetworkX's graph classes."""
    return hasattr(cls, "adjacency") and hasattr(cls, "is_directed")


def from_networkx(network: Any, schema: Schema) -> Graph:
    nodes = [{**data, "id": node} for node, data in network.nodes(data=True)]
    links = [{**data, "source": u, "target": v} for u, v, data in network.edges(data=True)]
    return _convert(nodes, links, network.is_directed(), network.graph, schema, None)[0]


def is_one_graph(value: Any) -> bool:
    """Whether `value` is a graph, and not a collection of them.

    Most graphs can be iterated over too, but do not yield graphs. A PyG data set does.
    """
    kind = type(value)
    if isinstance(value, Mapping) or hasattr(kind, "stores") or hasattr(kind, "_fields"):
        return True
    if hasattr(value, "edge_index"):
        return not hasattr(value, "indices")
    return is_networkx(kind) or not (hasattr(kind, "__iter__") or hasattr(kind, "__getitem__"))


def from_node_link(place: str, record: Mapping[str, Any], schema: Schema | None) -> Record:
    """NetworkX's node-link JSON."""
    nodes, links = record["nodes"], record.get("edges", record.get("links", []))
    about = record["graph"] if isinstance(record.get("graph"), Mapping) else {}
    try:
        for name, items in (("nodes", nodes), ("edges", links)):
            if not isinstance(items, list) or not all(isinstance(i, Mapping) for i in items):
                raise InputError(f"{name} must be a list of objects")
        about = {"id": record.get("id")} | dict(about)
        graph, columns = _convert(nodes, links, record.get("directed", False), about, schema, place)
    except InputError as error:
        return Record.failed(place, error)
    return Record(place, graph, None, graph.id, [node["id"] for node in nodes], columns)


def _convert(
    nodes: Sequence[Mapping[str, Any]],
    links: Sequence[Mapping[str, Any]],
    directed: bool,
    about: Mapping[str, Any],
    schema: Schema | None,
    default_id: str | None,
) -> tuple[Graph, dict[str, Sequence[str]]]:
    """An undirected edge goes both ways: the edges as listed, then the same reversed."""
    numbers: dict[Any, int] = {}
    for at, node in enumerate(nodes):
        if "id" not in node:
            raise InputError(f"nodes[{at}] has no id")
        if numbers.setdefault(_key(node["id"]), at) != at:
            raise InputError(f"nodes[{at}] repeats the id {node['id']!r:.40}")
    for at, link in enumerate(links):
        for end in ("source", "target"):
            if _key(link.get(end)) not in numbers:
                raise InputError(f"the {end} of edges[{at}], {link.get(end)!r:.40}, is not a node")
    ends = [(numbers[_key(link["source"])], numbers[_key(link["target"])]) for link in links]
    if not directed:
        back = [at for at, (source, target) in enumerate(ends) if source != target]
        links, ends = [*links, *(links[at] for at in back)], ends + [ends[at][::-1] for at in back]

    record: dict[str, Any] = {
        "edge_index": list(zip(*ends, strict=True)),
        **_only(about, "id", "y"),
    }
    columns = {}
    for name, what, items in (("x", "nodes", nodes), ("edge_attr", "edges", links)):
        if items and name in items[0]:
            record[name] = [item.get(name) for item in items]
        elif items and (schema is None or name in schema.inputs):
            trained = schema.inputs[name].columns if schema else None
            if names := trained or _numeric_attributes(items[0]):
                columns[name] = names
                record[name] = [_row(item, names, f"{what}[{at}]") for at, item in enumerate(items)]
    for items, names in (
        (nodes, ("pos", "y", *MASKS)),
        (links, ("edge_weight", "edge_type", "y")),
    ):
        record |= {n: [item.get(n) for item in items] for n in names if any(n in i for i in items)}
    if links and "weight" in links[0]:
        record.setdefault("edge_weight", [link.get("weight") for link in links])
    return Graph.from_record(record, default_id), columns


def _key(node: Any) -> Any:
    """JSON has turned a tuple id into a list."""
    return repr(node) if isinstance(node, list | dict) else node


def _only(record: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: record[key] for key in keys if key in record}


def _numeric_attributes(item: Mapping[str, Any]) -> list[str]:
    return [k for k, v in item.items() if k not in _NOT_FEATURES and hasattr(v, "__float__")]


def _row(item: Mapping[str, Any], names: Sequence[str], place: str) -> list[Any]:
    values = {str(key).casefold(): value for key, value in item.items()}
    if missing := [name for name in names if name.casefold() not in values]:
        raise InputError(f"{place} has no {missing[0]}")
    return [values[name.casefold()] for name in names]
