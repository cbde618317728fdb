"""What a model takes and gives, and the check of a graph against it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .graph import Graph

NODES, EDGES, GRAPHS = "nodes", "edges", "graphs"
Arrays = dict[str, NDArray]


@dataclass(frozen=True, slots=True)
class TensorSpec:
    """An axis is a fixed size, or the name of what it counts, such as "nodes"."""

    dtype: str
    shape: tuple[int | str, ...]

    def __str__(self) -> str:
        return f"{self.dtype} [{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True, slots=True)
class Schema:
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]

    def check(self, graph: Graph) -> Arrays:
        """The arrays that the model takes from `graph`, or a `ValueError` with place and cause.

        Runtimes cannot be left to do this: they wrap an index of -1 around, and once graphs are
        merged an index that is too large reaches into the next graph.
        """
        x = _as_numbers("x", graph.x)
        if x.ndim == 0 or len(x) == 0:
            raise ValueError("x has no rows, but a graph needs at least one node")
        edge_index = _check_edges(graph.edge_index, len(x))
        sizes = {NODES: len(x), EDGES: edge_index.shape[1]}
        arrays = {"x": x, "edge_index": edge_index}
        for name, spec in self.inputs.items():
            if name not in ("edge_index", "batch"):
                arrays[name] = _conform(name, arrays.get(name, getattr(graph, name)), spec, sizes)
        return arrays


def _check_edges(value: Any, nodes: int) -> NDArray[np.int64]:
    edges = _as_numbers("edge_index", value)
    if edges.size == 0:
        return np.empty((2, 0), dtype=np.int64)
    if edges.ndim != 2 or len(edges) != 2:
        pairs = "; it looks like a list of pairs" if edges.shape[1:] == (2,) else ""
        raise ValueError(
            f"edge_index must be [sources, targets], but has the shape {list(edges.shape)}{pairs}"
        )
    edges = _cast("edge_index", edges, "int64")
    if edges.view(np.uint64).max() >= nodes:  # Seen as unsigned, a negative index is huge.
        place = _first("edge_index", edges, (edges < 0) | (edges >= nodes))
        raise ValueError(f"{place}, but the graph has {nodes} node{'s' * (nodes != 1)}")
    return edges


def _conform(name: str, value: Any, spec: TensorSpec, sizes: dict[str, int]) -> NDArray:
    shape = tuple(sizes[axis] if isinstance(axis, str) else axis for axis in spec.shape)
    if value is None and 0 in shape:
        value = ()
    array = _as_numbers(name, value)
    if array.shape != shape:
        if not ((array.size == 0 and 0 in shape) or (*array.shape, 1) == shape):
            raise ValueError(
                f"{name} has the shape {list(array.shape)}, but the model takes "
                f"[{', '.join(map(str, spec.shape))}], which here is {list(shape)}"
            )
        array = array.reshape(shape)
    return _cast(name, array, spec.dtype)


def _as_numbers(name: str, value: Any) -> NDArray:
    if value is None:
        raise ValueError(f"{name} is missing")
    try:
        array = np.asarray(value)
    except ValueError:
        lengths = [len(row) if hasattr(row, "__len__") else 1 for row in value]
        odd = next((at for at, length in enumerate(lengths) if length != lengths[0]), None)
        if odd is None:
            raise ValueError(f"{name} is not a rectangular array of numbers") from None
        raise ValueError(
            f"{name}[{odd}] has {lengths[odd]} values, but {name}[0] has {lengths[0]}"
        ) from None
    if array.dtype.kind in "biuf":
        return array
    cells = np.asarray(value, dtype=object)
    odd = np.vectorize(lambda cell: not isinstance(cell, int | float | np.number), "?")(cells)
    if odd.any():
        raise ValueError(f"{_first(name, cells, odd)}, which is not a number")
    return np.clip(cells, -1e300, 1e300).astype(np.float64)


def _cast(name: str, array: NDArray, dtype: str) -> NDArray:
    if array.dtype == dtype:
        cast = array
    else:
        with np.errstate(all="ignore"):
            cast = array.astype(dtype)
    if cast.dtype.kind == "f":
        if not np.isfinite(cast).all():
            raise ValueError(f"{_first(name, array, ~np.isfinite(cast))}, not a finite {dtype}")
    elif cast is not array and (cast != array).any():
        raise ValueError(f"{_first(name, array, cast != array)}, not a whole number ({dtype})")
    return cast


def _first(name: str, array: NDArray, bad: NDArray) -> str:
    """Such as "x[3][0] is nan"."""
    place = np.unravel_index(bad.argmax(), bad.shape)
    return f"{name}{''.join(f'[{at}]' for at in place)} is {array.item(place)!r:.40}"
