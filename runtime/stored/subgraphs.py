"""Makes the graph that a query runs on: a cut of the stored graph, or all of it, with its changes.

The stored arrays are only ever read. A query's changes are written into its own copies.
"""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from ...base.errors import ModelError, TooLargeError
from ...graphs.neighbourhood import (
    NO_LIMIT,
    Adjacency,
    Neighbourhood,
    find_neighbourhood,
    group_added_edges,
)
from ...graphs.schema import Arrays
from .contents import Contents, Walk
from .layout import IN
from .queries import ChangedRows, Query

_MOST = 0.5  # A cut with more than this share of the edges saves too little to be worth making.
_SMALL_GRAPH_EDGES = 1000  # A cut this small is made whatever its share.


@dataclass(slots=True)
class Subgraph:
    """A graph to run, and where a query's nodes lie in it.

    Attributes:
        inputs: The model's inputs, the query's pairs among them. They are yet to be checked.
        node_counts: The number of nodes of each type.
        nodes: For each type, the rows of the nodes that are asked for.
    """

    inputs: Arrays
    node_counts: dict[str, int]
    nodes: dict[str, NDArray[np.int64]]
    is_sampled: bool = False


def whole_graph(contents: Contents, query: Query) -> Subgraph:
    """Return all of the graph, as the query changes it."""
    layout = contents.layout
    counts = {
        name: count + len(query.new_nodes.get(name, ()))
        for name, count in contents.node_counts.items()
    }
    inputs = _common_inputs(contents, counts, query.pairs)
    for name, edge_type in layout.edges.items():
        ends = contents.ends[name]
        if name in query.new_edges:
            ends = np.concatenate([ends, query.new_edges[name]], axis=1)
        inputs |= edge_type.index_inputs(*ends)
    for each in (*layout.nodes.values(), *layout.edges.values()):
        for column in each.features.values():
            rows = _all_rows(contents.inputs[column.name], query.changes.get(column.name))
            inputs[column.name] = column.from_rows(rows)
    return Subgraph(inputs, counts, query.nodes)


def cut(contents: Contents, query: Query, max_nodes: int, max_edges: int) -> Subgraph | None:
    """Return the part of the graph that the answer depends on, or `None` to run all of it.

    Raises:
        TooLargeError: That part is past a limit.
    """
    hops = contents.layout.hops
    if hops is None:
        return None
    node_count = sum(contents.node_counts.values()) + sum(map(len, query.new_nodes.values()))
    edge_count = sum(contents.edge_counts.values())
    edge_count += sum(ends.shape[1] for ends in query.new_edges.values())
    may_run_whole = query.fanout is None and node_count <= max_nodes and edge_count <= max_edges
    if may_run_whole:
        max_edges = max(int(_MOST * edge_count), _SMALL_GRAPH_EDGES)

    seeds = _seeds(contents, query)
    adjacencies = [_with_added_edges(contents, query, walk) for walk in contents.walks]
    fanout = query.fanout or NO_LIMIT
    try:
        found = find_neighbourhood(
            [*seeds.values()], adjacencies, hops, fanout, max_nodes, max_edges
        )
    except IndexError as error:
        raise ModelError(f"{contents.store.path}: the stored graph is damaged ({error})") from None
    if found.is_complete:
        return _gather(contents, query, seeds, found)
    if may_run_whole:
        return None
    _refuse(contents, query, found, max_nodes, max_edges)


def _seeds(contents: Contents, query: Query) -> dict[str, NDArray[np.int64]]:
    """Return, for each node type, the sorted and distinct rows that the query asks about."""
    layout = contents.layout
    parts = {name: [query.nodes.get(name, np.empty(0, np.int64))] for name in layout.nodes}
    for name, (sources, targets) in query.pairs.items():
        parts[layout.pairs[name].source.name].append(sources)
        parts[layout.pairs[name].target.name].append(targets)
    return {name: np.unique(np.concatenate(rows)) for name, rows in parts.items()}


def _with_added_edges(contents: Contents, query: Query, walk: Walk) -> Adjacency:
    ends = query.new_edges.get(walk.edge_type.name)
    if ends is None:
        return walk.adjacency
    near, far = ends[::-1] if walk.direction == IN else ends
    first_row = contents.edge_counts[walk.edge_type.name]
    return walk.adjacency._replace(added=group_added_edges(near, far, first_row))


def _gather(
    contents: Contents, query: Query, seeds: dict[str, NDArray], found: Neighbourhood
) -> Subgraph:
    """Return the graph of the nodes and edges that were found. The seeds are its first nodes."""
    layout = contents.layout
    pairs = {}
    for name, (sources, targets) in query.pairs.items():
        source, target = layout.pairs[name].source.name, layout.pairs[name].target.name
        ends = [seeds[source].searchsorted(sources), seeds[target].searchsorted(targets)]
        pairs[name] = np.array(ends)
    counts = {name: len(rows) for name, rows in zip(layout.nodes, found.nodes, strict=True)}
    inputs = _common_inputs(contents, counts, pairs)

    chosen = [
        (node_type.features, rows)
        for node_type, rows in zip(layout.nodes.values(), found.nodes, strict=True)
    ]
    for edge_type in layout.edges.values():
        parts = [
            edges[:, [0, 2, 1]] if walk.direction == IN else edges
            for walk, edges in zip(contents.walks, found.edges, strict=True)
            if walk.edge_type is edge_type
        ]
        edges = np.concatenate(parts)
        if len(parts) > 1:  # Only a walk in one direction finds each node's edges in their order.
            edges = edges[edges[:, 0].argsort()]
        rows, sources, targets = edges.T
        inputs |= edge_type.index_inputs(sources, targets)
        chosen.append((edge_type.features, rows))
    for features, rows in chosen:
        for column in features.values():
            values = _some_rows(contents.inputs[column.name], query.changes.get(column.name), rows)
            inputs[column.name] = column.from_rows(values)

    nodes = {name: seeds[name].searchsorted(rows) for name, rows in query.nodes.items()}
    return Subgraph(inputs, counts, nodes, found.is_sampled)


def _common_inputs(contents: Contents, counts: dict[str, int], pairs: Arrays) -> Arrays:
    """Return the inputs that are neither features nor edges."""
    layout = contents.layout
    others = {name: contents.inputs[name] for name in layout.other_inputs}
    return others | layout.length_inputs(counts) | layout.pair_inputs(pairs)


def _all_rows(stored: NDArray, changed: ChangedRows | None) -> NDArray:
    if changed is None:
        return stored
    count = max(len(stored), changed.rows[-1] + 1)
    values = np.empty((count, *stored.shape[1:]), stored.dtype)
    values[: len(stored)] = stored
    values[changed.rows] = changed.values
    return values


def _some_rows(stored: NDArray, changed: ChangedRows | None, rows: NDArray) -> NDArray:
    if len(stored):
        values = stored.take(rows, axis=0, mode="clip")  # Each new row is among the changed ones.
    else:
        values = np.empty((len(rows), *stored.shape[1:]), stored.dtype)
    if changed is not None:
        positions = changed.rows.searchsorted(rows)
        is_changed = changed.rows.take(positions, mode="clip") == rows
        values[is_changed] = changed.values[positions[is_changed]]
    return values


def _refuse(
    contents: Contents, query: Query, found: Neighbourhood, max_nodes: int, max_edges: int
) -> NoReturn:
    is_past_nodes = sum(map(len, found.nodes)) > max_nodes
    limit = f"{max_nodes:,} nodes" if is_past_nodes else f"{max_edges:,} edges"
    message = f"the answer depends on more than the limit of {limit}"
    if found.hub.degree:
        node_type = list(contents.layout.nodes)[found.hub.node_type]
        new_ids = {row: text for text, row in query.new_nodes.get(node_type, {}).items()}
        hub = new_ids.get(found.hub.row)
        hub = contents.ids[node_type].id_of(found.hub.row) if hub is None else hub
        kind = "node" if len(contents.layout.nodes) == 1 else node_type
        message += (
            f": the model sees {contents.layout.hops} hop{'' if contents.layout.hops == 1 else 's'}"
            f", and on the way the {kind} {hub!r:.80} has {found.hub.degree:,} edges"
        )
    advice = "lower fanout" if query.fanout else 'add "fanout": N to sample N neighbours of each'
    raise TooLargeError(f"{message}; ask about fewer nodes, or {advice}")
