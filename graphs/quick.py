"""Checks and merges graphs in compiled code: for small ones, NumPy's calls cost more than a model.

Whatever that code is not sure of, and everything where it was not built, is left to NumPy.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .axes import LENGTH_ROLES, Axes
from .graph import KEYS, Graph
from .shapes import fit_shape
from .tensor_spec import GRAPHS, Arrays, Role, TensorSpec, split_axis

_COMPILED = find_spec("._compiled", __package__) and import_module("._compiled", __package__)
_NUMBER_TYPES = ("float32", "float64", "int32", "int64")  # Those whose values it can look at.
_JSON_TYPES = {list, int, float, bool}
_UNKNOWN = -1
_ONE_GRAPH = {GRAPHS: 1}


def quick_check(
    inputs: Mapping[str, TensorSpec], axes: Axes, max_nodes: int | None
) -> Callable[[dict[str, Any]], Arrays | None] | None:
    """Return a compiled form of `GraphCheck.run`, or `None` if there is none for these inputs.

    The compiled form returns `None` for a graph that is bad or that needs more care.
    """
    if not _COMPILED or axes.unbounded or not all(map(_is_supported, inputs.values())):
        return None
    # Each axis and each fixed size gets a slot in one table of lengths.
    sizes = {size for spec in inputs.values() for size in (*spec.shape, *spec.indexes)}
    fixed = [size for size in sizes if isinstance(size, int)]
    slots = {size: slot for slot, size in enumerate([GRAPHS, *fixed, *axes.names])}
    lengths = (1, *fixed, *[_UNKNOWN] * len(axes.names))

    def dimension(size: str | int) -> tuple[int, int]:
        axis, extra = split_axis(size) if isinstance(size, str) else (size, 0)
        return slots[axis], extra

    def describe(name: str, spec: TensorSpec) -> tuple[Any, ...]:
        dtype = np.dtype(spec.dtype)
        return (
            name,
            _converter(spec),
            dtype.kind,
            dtype.itemsize,
            spec.role.value,
            spec.role not in LENGTH_ROLES or name in axes.stated_by.values(),
            spec.allow_nan,
            spec.shape[-1] if spec.has_columns else 1,
            tuple(map(dimension, spec.shape)),
            tuple(slots[target] for target in spec.indexes),
            tuple((column, tuple(sorted(values))) for column, values in spec.categories.items()),
            tuple((column, min(size, 2**63 - 1)) for column, size in spec.limits.items()),
        )

    return _COMPILED.checker(
        np.ndarray,
        lengths,
        tuple(slots[axis] for axis in axes.nodes),
        max_nodes or 2**62,
        tuple(describe(name, spec) for name, spec in inputs.items()),
    )


def to_record(graph: Graph) -> dict[Any, Any]:
    """Return `graph.to_record()`, in less time."""
    if _COMPILED and graph.extras is None:
        return _COMPILED.fields(graph, KEYS)
    return graph.to_record()


def concatenate(
    graphs: Sequence[Arrays], name: str, dim: int, length: int, shifts: NDArray | None = None
) -> NDArray:
    """Join the graphs' arrays `name` along `dim`, on which they have `length` entries in all.

    `shifts` is added to an index. It is int64 [targets, graphs]: a number for each graph, in one
    row for the whole array or in one for each entry of its first axis.
    """
    first = graphs[0][name]
    merged = np.empty((*first.shape[:dim], length, *first.shape[dim + 1 :]), first.dtype)
    if _COMPILED and _COMPILED.merge(list(graphs), name, merged, dim, shifts):
        return merged
    parts = [graph[name] for graph in graphs]
    merged = np.concatenate(parts, axis=dim)
    if shifts is not None:
        shape = [len(shifts), *[1] * (merged.ndim - 1)]
        shape[dim] = merged.shape[dim]
        spread = shifts.repeat([part.shape[dim] for part in parts], axis=1)
        merged += spread.reshape(shape).astype(merged.dtype)
    return merged


def _is_supported(spec: TensorSpec) -> bool:
    if spec.role is not Role.VALUES:
        return spec.dtype in ("int32", "int64")
    has_rules = spec.categories or spec.limits or spec.dtype.startswith("float")
    return spec.dtype in _NUMBER_TYPES or not has_rules


def _converter(spec: TensorSpec) -> Callable[[Any], NDArray | None]:
    """Return a function that gives a value the type and rank of `spec`, or gives up with `None`."""
    dtype, rank = np.dtype(spec.dtype), len(spec.shape)

    def convert(value: Any) -> NDArray | None:
        kind = type(value)
        if kind is np.ndarray:
            array = value
        elif kind in _JSON_TYPES:
            array = _from_lists(value, dtype, spec.allow_nan)
        else:
            try:
                array = value.numpy()  # A torch tensor, on the CPU and with no gradient.
            except (AttributeError, TypeError, RuntimeError):
                array = np.asarray(value) if isinstance(value, np.generic) else None
        if type(array) is not np.ndarray:
            return None
        if array.ndim != rank:
            array = fit_shape(array, spec, _ONE_GRAPH)
        if array is not None and array.dtype != dtype:
            array = _cast(array, dtype)
        if array is None or array.flags.carray:
            return array
        return np.require(array, requirements=["C", "ALIGNED"])

    return convert


def _from_lists(value: Any, dtype: np.dtype, allow_nan: bool) -> NDArray | None:
    """Return a number or nested lists as an array, several times as fast as NumPy would."""
    assert _COMPILED
    shape = _COMPILED.list_shape(value)
    if shape is None:
        return None
    array = np.empty(shape, dtype)
    return array if _COMPILED.fill(array, value, allow_nan) else None


def _cast(array: NDArray, dtype: np.dtype) -> NDArray | None:
    if array.dtype.kind not in "iuf":
        return None
    if dtype.kind == "f":
        with np.errstate(over="ignore"):  # The check of values finds what has become infinite.
            return array.astype(dtype)
    if array.dtype.kind == "f" and array.size:
        return None
    converted = array.astype(dtype)
    return converted if np.can_cast(array.dtype, dtype) or (converted == array).all() else None
