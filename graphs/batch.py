"""Several graphs as one, and their results apart again."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .schema import EDGES, GRAPHS, NODE_INDICES, NODES, Arrays, Schema


class Batch:
    """Graphs that have passed `Schema.check`, merged into one with no edges between them."""

    def __init__(self, graphs: Sequence[Arrays], schema: Schema) -> None:
        self._schema = schema
        nodes = [len(graph["x"]) for graph in graphs]
        self._starts = {NODES: [0, *accumulate(nodes)], GRAPHS: range(len(graphs) + 1)}
        self._starts[EDGES] = [0, *accumulate(graph["edge_index"].shape[1] for graph in graphs)]
        self.inputs: Arrays = {}
        for name, spec in schema.inputs.items():
            if name == "batch":
                merged = np.arange(len(graphs), dtype=np.int64).repeat(nodes)
            elif name == "ptr":
                merged = np.array(self._starts[NODES], dtype=np.int64)
            elif len(graphs) == 1:
                merged = graphs[0][name]
            elif name in NODE_INDICES:
                counts = [graph[name].shape[1] for graph in graphs]
                self._starts[str(spec.shape[1])] = [0, *accumulate(counts)]
                merged = np.concatenate([graph[name] for graph in graphs], axis=1)
                merged += np.repeat(self._starts[NODES][:-1], counts)
            else:
                merged = np.concatenate([graph[name] for graph in graphs])
            self.inputs[name] = merged

    def cut(self, rows: Any, axis: object) -> list[Any]:
        """Each graph's part of `rows`, which has one for each node, edge, pair or graph."""
        if len(self._starts[GRAPHS]) == 2:
            return [rows]
        return [rows[start:stop] for start, stop in pairwise(self._starts[str(axis)])]

    def split(self, outputs: Arrays) -> list[Arrays]:
        """Each graph's rows of each output."""
        axes = {name: next(iter(spec.shape), None) for name, spec in self._schema.outputs.items()}
        parts = zip(*(self.cut(array, axes[name]) for name, array in outputs.items()), strict=True)
        return [dict(zip(outputs, part, strict=True)) for part in parts]
