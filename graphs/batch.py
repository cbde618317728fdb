"""Several graphs as one, and their results apart again."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from .schema import EDGES, GRAPHS, NODES, Arrays, Schema


class Batch:
    """Graphs that have passed `Schema.check`, merged into one with no edges between them."""

    def __init__(self, graphs: Sequence[Arrays], schema: Schema) -> None:
        self._schema = schema
        nodes = [len(graph["x"]) for graph in graphs]
        edges = [graph["edge_index"].shape[1] for graph in graphs]
        self._starts = {
            NODES: [0, *accumulate(nodes)],
            EDGES: [0, *accumulate(edges)],
            GRAPHS: range(len(graphs) + 1),
        }
        self.inputs: Arrays = {}
        for name in schema.inputs:
            if name == "batch":
                merged = np.arange(len(graphs), dtype=np.int64).repeat(nodes)
            elif len(graphs) == 1:
                merged = graphs[0][name]
            elif name == "edge_index":
                merged = np.concatenate([graph[name] for graph in graphs], axis=1)
                merged += np.repeat(self._starts[NODES][:-1], edges)
            else:
                merged = np.concatenate([graph[name] for graph in graphs])
            self.inputs[name] = merged

    def split(self, outputs: Arrays) -> list[Arrays]:
        """Each graph's rows of each output."""
        results: list[Arrays] = [{} for _ in self._starts[GRAPHS][1:]]
        if len(results) == 1:
            return [outputs]
        for name, array in outputs.items():
            starts = self._starts[str(self._schema.outputs[name].shape[0])]
            for result, (start, stop) in zip(results, pairwise(starts), strict=True):
                result[name] = array[start:stop]
        return results
