"""Picks a store's arrays out by type, under the names that `building.py` gave them."""

from typing import NamedTuple

import numpy as np

from ...base.errors import InputError
from ...graphs.neighbourhood import Adjacency
from .building import ADJACENCY_PARTS
from .ids import OwnIds, RowNumbers
from .layout import IN, EdgeType, Layout
from .store_file import Store


class Walk(NamedTuple):
    """One edge type, in a direction in which a cut follows it."""

    edge_type: EdgeType
    direction: str
    adjacency: Adjacency


class Contents:
    """A stored graph's arrays.

    Attributes:
        inputs, outputs: By name, with their rows first.
        ends: For each edge type, [2, edges]: the sources and the targets.
        ids, node_counts, edge_counts: By type.
    """

    def __init__(self, store: Store, layout: Layout) -> None:
        self.store, self.layout = store, layout
        self.inputs, self.outputs = store.under("inputs/"), store.under("outputs/")
        try:
            self.node_counts: dict[str, int] = {n: store.header["nodes"][n] for n in layout.nodes}
            self.ends = {name: store.arrays[f"ends/{name}"] for name in layout.edges}
            self.ids = {name: self._ids_of(name) for name in layout.nodes}
            self.walks = [
                self._walk(number, edge_type, direction)
                for number, edge_type in enumerate(layout.edges.values())
                for direction in layout.directions(edge_type)
            ]
        except KeyError as error:
            raise InputError(f"{store.path}: the stored graph is damaged (no {error})") from None
        self.edge_counts = {name: ends.shape[1] for name, ends in self.ends.items()}

    def _ids_of(self, node_type: str) -> OwnIds | RowNumbers:
        arrays = self.store.under(f"ids/{node_type}/")
        return OwnIds(arrays) if arrays else RowNumbers(self.node_counts[node_type])

    def _walk(self, number: int, edge_type: EdgeType, direction: str) -> Walk:
        node_types = list(self.layout.nodes.values())
        source, target = node_types.index(edge_type.source), node_types.index(edge_type.target)
        near, far = (target, source) if direction == IN else (source, target)
        arrays = self.store.under(f"{direction}/{edge_type.name}/")
        offsets, edges, neighbours = (arrays[part] for part in ADJACENCY_PARTS)
        nothing_added = np.empty((3, 0), np.int64)
        adjacency = Adjacency(number, near, far, offsets, edges, neighbours, nothing_added)
        return Walk(edge_type, direction, adjacency)
