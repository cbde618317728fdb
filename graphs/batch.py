"""Several graphs as one, and their results apart again."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .schema import EDGES, GRAPHS, NODE_INDICES, NODES, Arrays, Schema, is_finite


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

    def is_sound(self) -> bool:
        """Whether the values would pass `Schema.check`, for graphs that have skipped it."""
        ends, nodes = self.inputs["edge_index"], self._starts[NODES]
        if len(nodes) == 2:
            if ends.size and ends.view(np.uint64).max() >= nodes[1]:
                return False
        else:
            firsts = np.array(nodes)
            bounds = np.array([firsts[:-1], firsts[1:]]).repeat(np.diff(self._starts[EDGES]), 1)
            if not ((ends >= bounds[0]) & (ends < bounds[1])).all():
                return False
        try:
            for name, spec in self._schema.inputs.items():
                spec.check_categories(name, array := self.inputs[name])
                if array.dtype.kind == "f" and not is_finite(array):
                    return False
        except ValueError:
            return False
        return True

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
            for part, rows in zip(
                parts, self.cut(array, self._schema.outputs[name].shape[0]), strict=True
            ):
                part[name] = rows
        return parts
