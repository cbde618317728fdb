"""Several graphs as one, and their results apart again."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .quick import renumbered, stacked
from .schema import EDGES, GRAPHS, NODE_INDICES, NODES, Arrays, Schema


class Batch:
    """Graphs that have passed `Schema.check`, merged into one with no edges between them."""

    def __init__(self, graphs: Sequence[Arrays], schema: Schema) -> None:
        self._schema = schema
        nodes = [len(graph["x"]) for graph in graphs]
        self._starts = {NODES: [0, *accumulate(nodes)], GRAPHS: [*range(len(graphs) + 1)]}
        self._starts[EDGES] = _column_starts(graphs, "edge_index")
        self.inputs: Arrays = {}
        for name, spec in schema.inputs.items():
            if name == "batch":
                merged = np.arange(len(graphs), dtype=np.int64).repeat(nodes)
            elif name == "ptr":
                merged = np.array(self._starts[NODES], dtype=np.int64)
            elif len(graphs) == 1:
                merged = graphs[0][name]
            elif name in NODE_INDICES:
                starts = (
                    self._starts[EDGES] if name == "edge_index" else _column_starts(graphs, name)
                )
                self._starts[str(spec.shape[1])] = starts
                merged = renumbered(graphs, name, starts[-1], self._starts[NODES])
            else:
                starts = self._starts.get(str(spec.shape[0]))
                rows = starts[-1] if starts else sum(len(graph[name]) for graph in graphs)
                merged = stacked(graphs, name, rows)
            self.inputs[name] = merged

    def cut(self, rows: Any, axis: object) -> list[Any]:
        """Each graph's part of `rows`, which has one for each node, edge, pair or graph."""
        if len(self._starts[GRAPHS]) == 2:
            return [rows]
        return [rows[start:stop] for start, stop in pairwise(self._starts[str(axis)])]

    def split(self, outputs: Arrays) -> list[Arrays]:
        """Each graph's rows of each output."""
        if len(self._starts[GRAPHS]) == 2:
            return [outputs]
        parts: list[Arrays] = [{} for _ in self._starts[GRAPHS][1:]]
        for name, array in outputs.items():
            axis = self._schema.outputs[name].shape[0]
            for part, rows in zip(parts, self.cut(array, axis), strict=True):
                part[name] = rows
        return parts


def _column_starts(graphs: Sequence[Arrays], name: str) -> list[int]:
    return [0, *accumulate([graph[name].shape[1] for graph in graphs])]
