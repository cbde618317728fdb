"""Checks and merges graphs in compiled code: for small ones, NumPy's calls cost more than a model.

Whatever that code is not sure of, and everything where it was not built, is left to NumPy.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .graph import Graph
from .schema import EDGES, NODES, STRUCTURE, Arrays, Schema

_COMPILED = find_spec("._compiled", __package__) and import_module("._compiled", __package__)


def quick_check(schema: Schema) -> Callable[[Any], Arrays | None]:
    """Gives what `schema.check` would, or `None` for a graph that is bad or needs more care."""
    given = {n: s for n, s in schema.inputs.items() if n not in ("edge_index", *STRUCTURE)}
    plain = "x" in given and all(
        spec.shape[:1] in ((NODES,), (EDGES,))
        and all(isinstance(size, int) for size in spec.shape[1:])
        and spec.dtype in ("float32", "int64")
        for spec in given.values()
    )
    if not plain or not _COMPILED:
        return lambda graph: None
    inputs = tuple(
        (
            name,
            spec.dtype == "int64",
            spec.shape[0] == EDGES,
            spec.shape[1:],
            tuple((column, tuple(sorted(values))) for column, values in spec.categories.items()),
        )
        for name, spec in sorted(given.items(), key=lambda item: item[0] != "x")
    )
    return _COMPILED.checker(
        Graph, np.ndarray, _dense, "edge_index", schema.most_nodes or 2**62, inputs
    )


def stacked(graphs: Sequence[Arrays], name: str, rows: int) -> NDArray:
    """The graphs' arrays of that name, one under another. Together they have `rows`."""
    first = graphs[0][name]
    merged = np.empty((rows, *first.shape[1:]), first.dtype)
    if _COMPILED and _COMPILED.merge(list(graphs), name, merged, None):
        return merged
    return np.concatenate([graph[name] for graph in graphs])


def renumbered(graphs: Sequence[Arrays], name: str, count: int, first_nodes: list[int]) -> NDArray:
    """The graphs' `count` edges or pairs side by side, with nodes numbered as in the batch."""
    merged = np.empty((2, count), np.int64)
    if _COMPILED and _COMPILED.merge(list(graphs), name, merged, first_nodes):
        return merged
    parts = [graph[name] for graph in graphs]
    merged = np.concatenate(parts, axis=1)
    merged += np.repeat(first_nodes[: len(parts)], [part.shape[1] for part in parts])
    return merged


def _dense(value: Any, whole: bool) -> NDArray | None:
    """A float that overflows here becomes infinite, which the check of values finds."""
    if type(value) not in (list, np.ndarray):
        return None
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        return None
    if array.dtype.kind not in ("i" if whole else "iuf"):
        return None
    with np.errstate(over="ignore"):
        return np.require(array, np.int64 if whole else np.float32, ["C", "ALIGNED"])
