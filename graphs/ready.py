"""Spots graphs whose arrays are already as a model takes them.

For a small graph, checking values costs more than the model does. These skip `Schema.check`, and
have their values checked together, once they are merged.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .graph import Graph
from .schema import EDGES, NODES, STRUCTURE, Arrays, Schema


class Ready:
    def __init__(self, schema: Schema) -> None:
        given = {n: s for n, s in schema.inputs.items() if n not in ("edge_index", *STRUCTURE)}
        self._most_nodes = schema.most_nodes or np.inf
        self._features = [
            (name, np.dtype(spec.dtype), spec.shape[:1] == (EDGES,), spec.shape[1:])
            for name, spec in given.items()
        ]
        self._applies = {"x", "edge_index"} <= schema.inputs.keys() and all(
            spec.shape[:1] in ((NODES,), (EDGES,)) for spec in given.values()
        )

    def arrays(self, graphs: Iterable[Any]) -> list[Arrays] | None:
        """Each graph's arrays, or `None` if any has to be converted or refused."""
        found, array, index = [], np.ndarray, np.dtype(np.int64)
        for graph in graphs:
            if type(graph) is not Graph or not self._applies:
                return None
            x, ends = graph.x, graph.edge_index
            if type(x) is not array or type(ends) is not array or ends.dtype != index:
                return None
            if not (x.ndim and 0 < len(x) <= self._most_nodes and ends.ndim == 2 == len(ends)):
                return None
            counts, arrays = (len(x), ends.shape[1]), {"edge_index": ends}
            for name, dtype, by_edge, row in self._features:
                arrays[name] = value = getattr(graph, name)
                if type(value) is not array or value.dtype != dtype:
                    return None
                if value.shape != (counts[by_edge], *row):
                    return None
            found.append(arrays)
        return found
