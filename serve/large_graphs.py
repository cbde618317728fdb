"""Reads a graph from a large JSON body, after checking its size from the lengths of its lists."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..graphs import Schema, TensorSpec
from ..graphs.checking import SizeLimits
from ..graphs.graph import PYG_PAIRS
from ..graphs.schema import PAIRS, Role
from .json_bodies import LargeArray, LargeObject, to_numpy
from .settings import Limits


def load_large_graph(record: LargeObject, schema: Schema, limits: Limits) -> None:
    """Replace each of the record's unparsed inputs by a NumPy array, if it is within the limits."""
    specs = {".".join(spec.key_path(name)): spec for name, spec in schema.inputs.items()}
    for name, alias in ((PAIRS, PYG_PAIRS), (PYG_PAIRS, PAIRS)):
        if name in specs:
            specs.setdefault(alias, specs[name])
    inputs = _find_all_inputs(record, specs)

    sizes: dict[str, int] = {}
    for name, parent, key in inputs:
        for axis, length in _lengths(parent[key], specs[name]):
            sizes[axis] = max(sizes.get(axis, 0), length)
    SizeLimits(schema.most_nodes, limits.nodes, limits.edges).check(schema.axes, sizes)

    for name, parent, key in inputs:
        if isinstance(parent[key], LargeArray):
            parent[key] = to_numpy(name, parent[key])


def _find_all_inputs(
    record: LargeObject, specs: dict[str, TensorSpec]
) -> list[tuple[str, Any, Any]]:
    """Find the inputs, even if the name of `forward`'s one argument was left out, or put in."""
    arguments = {name.partition(".")[0] for name in specs if "." in name}
    starts = [(record, "")]
    starts += [(record, f"{argument}.") for argument in arguments if len(arguments) == 1]
    starts += [(value, "") for value in record.values() if isinstance(value, LargeObject)]
    for parent, prefix in starts:
        if inputs := list(_find_inputs(parent, prefix, specs)):
            return inputs
    return []


def _find_inputs(
    parent: Any, prefix: str, specs: dict[str, TensorSpec]
) -> Iterator[tuple[str, Any, Any]]:
    """Yield each input's dotted name, the dict or list that holds it, and its key in that."""
    for key in parent if isinstance(parent, dict) else range(len(parent)):
        name = f"{prefix}{key}"
        if name in specs:
            yield name, parent, key
        elif any(other.startswith(f"{name}.") for other in specs):
            if isinstance(parent[key], LargeArray):
                parent[key] = parent[key].items
            if isinstance(parent[key], dict | list):
                yield from _find_inputs(parent[key], f"{name}.", specs)


def _lengths(value: Any, spec: TensorSpec) -> Iterator[tuple[str, int]]:
    """Yield the length of each counted axis, going by the first row along each dimension."""
    axes = spec.counted_axes
    for dimension in range(max(axes, default=-1) + 1):
        if dimension:
            value = value[0]
        if isinstance(value, str) or not isinstance(value, Sequence) or not value:
            return
        if dimension in axes:
            yield axes[dimension], len(value) - (spec.role is Role.OFFSETS)
