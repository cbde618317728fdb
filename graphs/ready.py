"""Spots graphs whose arrays already have the shapes that a model takes.

For a small graph, checking values costs more than the model does. These skip `Schema.check`, and
have their values checked together, once they are merged.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .graph import Graph
from .schema import EDGES, NODES, STRUCTURE, Arrays, Schema

_INDEX = np.dtype(np.int64)


class Ready:
    def __init__(self, schema: Schema) -> None:
        given = {n: s for n, s in schema.inputs.items() if n not in ("edge_index", *STRUCTURE)}
        self._most_nodes = schema.most_nodes or np.inf
        self._features = [
            (name, np.dtype(spec.dtype), spec.shape[:1] == (EDGES,), spec.shape[1:])
            for name, spec in sorted(given.items(), key=lambda item: item[0] != "x")
        ]
        self._applies = {"x", "edge_index"} <= schema.inputs.keys() and all(
            spec.shape[:1] in ((NODES,), (EDGES,)) for spec in given.values()
        )

    def arrays(self, graph: Any) -> Arrays | None:
        """The graph's arrays, or `None` if it needs more care."""
        if type(graph) is not Graph or not self._applies:
            return None
        ends, arrays = _plain(graph.edge_index, _INDEX), {}
        if ends is None or not ends.ndim == 2 == len(ends):
            return None
        for name, dtype, by_edge, row in self._features:
            value = _plain(getattr(graph, name), dtype)
            if value is None or not value.ndim:
                return None
            arrays[name] = value
            if value.shape != (ends.shape[1] if by_edge else len(arrays["x"]), *row):
                return None
        arrays["edge_index"] = ends
        return arrays if 0 < len(arrays["x"]) <= self._most_nodes else None


def _plain(value: Any, dtype: np.dtype) -> NDArray | None:
    """A float that overflows here becomes infinite, which the check of values finds."""
    if type(value) is list:
        try:
            value = np.array(value)
        except ValueError:
            return None
    if type(value) is not np.ndarray:
        return None
    if value.dtype == dtype:
        return value
    if dtype.kind != "f" or value.dtype.kind not in "iuf":
        return None
    with np.errstate(over="ignore"):
        return value.astype(dtype)
