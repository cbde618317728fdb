"""A user's own graphs as Python objects: a PyG data set or a list, or a dict of them by split."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from typing import Any

from torch.utils.data import Dataset

from ....base.errors import InputError
from ....graphs import Graph, Schema
from ....graphs.containers import is_one_graph
from ....graphs.conversion import from_node_link, is_networkx
from ....graphs.records import Record
from .own_graphs import SPLIT_NAMES, OwnGraphs

_SPLIT_OF_NAME = {name: split for split, names in SPLIT_NAMES.items() for name in names}


class GraphsInMemory(OwnGraphs):
    """Each graph is a `Graph`, a dict with PyG's keys, a PyG `Data`, or a NetworkX graph."""

    def __init__(self, data: Any) -> None:
        self._has_named_parts = isinstance(data, Mapping) and not {"x", "edge_index"} & data.keys()
        # Each part's name for messages, and its graphs.
        self._parts: dict[str, tuple[str, list[Any]]] = {}
        if not self._has_named_parts:
            self._parts["train"] = ("data", _as_list(data))
            return
        for name, graphs in data.items():
            split = _SPLIT_OF_NAME.get(str(name).lower())
            if split is None or split in self._parts:
                raise InputError(f"data has the key {name!r}, but takes train, val and test, once")
            self._parts[split] = (f"data[{name!r}]", _as_list(graphs))

    def has_part(self, split: str) -> bool:
        return self._has_named_parts and split in self._parts

    def read_part(self, split: str, schema: Schema | None) -> Iterator[Record] | None:
        if split not in self._parts:
            return None
        name, graphs = self._parts[split]
        return (_as_record(f"{name}[{i}]", graph, schema) for i, graph in enumerate(graphs))

    def _lacks(self, split: str) -> str:
        return f"data has no {split} split"


def _as_list(graphs: Any) -> list[Any]:
    """Return the graphs as a list, so that a generator or a random transform runs only once."""
    if hasattr(graphs, "to_data_list") and hasattr(graphs, "ptr"):  # A PyG Batch.
        return graphs.to_data_list()
    if (
        isinstance(graphs, Dataset)
        and isinstance(graphs, Sized)
        and not isinstance(graphs, Iterable)
    ):
        return [graphs[index] for index in range(len(graphs))]  # Such as `random_split` gives.
    if is_one_graph(graphs) or not isinstance(graphs, Iterable):
        return [graphs]
    return list(graphs)


def _as_record(place: str, graph: Any, schema: Schema | None) -> Record:
    if isinstance(graph, Graph):
        return Record(place, graph)
    if isinstance(graph, Mapping):
        return Record.of(place, graph)
    if is_networkx(type(graph)):
        return _from_networkx(place, graph, schema)
    if hasattr(graph, "stores") and not hasattr(graph, "node_types"):  # A PyG Data.
        return Record.of(place, graph.to_dict())
    return Record.failed(
        place,
        f"expected a Graph, a dict, a PyG Data or a NetworkX graph, not {type(graph).__name__}",
    )


def _from_networkx(place: str, network: Any, schema: Schema | None) -> Record:
    node_link = {
        "nodes": [{**data, "id": node} for node, data in network.nodes(data=True)],
        "edges": [{**data, "source": u, "target": v} for u, v, data in network.edges(data=True)],
        "directed": network.is_directed(),
        "graph": network.graph,
    }
    record = from_node_link(place, node_link, schema)
    if record.graph is None:
        return record
    return replace(record, graph=replace(record.graph, extras=network.graph))
