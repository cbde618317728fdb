"""Describes the route of a stored graph."""

from collections.abc import Mapping

from ...runtime import StoredGraph
from ...runtime.stored.layout import Column, EdgeType, NodeType
from .graphs import entry_of, result_of, tensor_of
from .parts import BOOLEAN, Json, array_of, object_of, post_operation

_NODE_ID = {"type": ["string", "integer"]}
_PAIR = array_of(_NODE_ID, 2)


def query_operation(name: str, graph: StoredGraph) -> Json:
    layout = graph.layout
    asked = {}
    for key, types, item in (("nodes", layout.nodes, _NODE_ID), ("pairs", layout.pairs, _PAIR)):
        if answered := {type_name: item for type_name, each in types.items() if each.outputs}:
            asked[key] = _lists(answered, may_stand_alone=len(types) == 1)
    options = {"fanout": {"type": "integer", "minimum": 1}}
    if layout.obstacle is None:
        options["add"] = _additions(graph)
    body = _closed(object_of({}, asked | options))
    return post_operation(
        f"Ask {name} about nodes or pairs of its stored graph",
        body=body | {"anyOf": [{"required": [key]} for key in asked]},
        example=_example(graph),
        answer=_answer(graph, asked),
    )


def _additions(graph: StoredGraph) -> Json:
    nodes = {
        name: _closed(object_of({"id": _NODE_ID}, _features(each)))
        for name, each in graph.layout.nodes.items()
    }
    edges = {
        name: _closed(object_of({"source": _NODE_ID, "target": _NODE_ID} | _features(each)))
        for name, each in graph.layout.edges.items()
    }
    lists = {"nodes": _lists(nodes, len(nodes) == 1), "edges": _lists(edges, len(edges) == 1)}
    description = "What the graph holds as well, for this request. A new node needs every feature."
    return _closed(object_of({}, lists)) | {"description": description}


def _features(owner: NodeType | EdgeType) -> dict[str, Json]:
    return {key: _row(column) for key, column in owner.features.items()}


def _row(column: Column) -> Json:
    return tensor_of(entry_of(column.spec, column.spec.allow_nan), column.row_shape)


def _lists(items: Mapping[str, Json], may_stand_alone: bool) -> Json:
    """Return the JSON Schema of a list for each type. The list of an only type needs no key."""
    lists = {name: array_of(item) for name, item in items.items()}
    keyed = _closed(object_of({}, lists))
    return {"anyOf": [*lists.values(), keyed]} if may_stand_alone else keyed


def _closed(schema: Json) -> Json:
    return schema | {"additionalProperties": False}


def _answer(graph: StoredGraph, asked: dict[str, Json]) -> Json:
    result = result_of(graph.predictor)["properties"]
    fields = {key: value for key, value in result.items() if key not in ("id", "embeddings")}
    if "outputs" in fields:  # Only those of the types that were asked for are there.
        fields["outputs"] = object_of({}, fields["outputs"]["properties"])
    return object_of({}, asked | fields | {"approximate": BOOLEAN})


def _example(graph: StoredGraph) -> Json:
    """Return a query about the first node, or about a pair of first nodes."""
    layout, contents = graph.layout, graph.contents

    def first(*node_types: NodeType) -> list[int | str]:
        if not all(contents.node_counts[each.name] for each in node_types):
            return []
        return [contents.ids[each.name].id_of(0) for each in node_types]

    for name, node_type in layout.nodes.items():
        if node_type.outputs:
            ids = first(node_type)
            return {"nodes": ids if len(layout.nodes) == 1 else {name: ids}}
    name, pair_type = next(item for item in layout.pairs.items() if item[1].outputs)
    ends = first(pair_type.source, pair_type.target)
    pairs = [ends] if ends else []
    return {"pairs": pairs if len(layout.pairs) == 1 else {name: pairs}}
