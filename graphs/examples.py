"""Makes a small graph that any schema accepts, for warming a model up and for documentation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .axes import by_target
from .molecules import SMILES
from .schema import Schema
from .shapes import expected_shape
from .tensor_spec import GRAPHS, Arrays, Role, TensorSpec


def example_arrays(schema: Schema, size: int = 2) -> Arrays:
    """Return the required inputs, by name, of a graph with `size` rows on each axis.

    Its edges form a ring. The model may still refuse it, if it assumes more than its schema says.
    """
    sizes = _sizes(schema, size)
    return {name: _example(spec, sizes) for name, spec in schema.required_inputs().items()}


def random_arrays(schema: Schema, size: int, random: np.random.Generator) -> Arrays:
    """Return `example_arrays` with random features, and with three random edges for each node."""
    sizes = _sizes(schema, size)
    sizes |= {axis: 3 * sizes[axis] for axis in schema.axes.edges}
    arrays = {}
    for name, spec in schema.required_inputs().items():
        array = arrays[name] = _example(spec, sizes)
        if spec.role is Role.INDEX:
            for target, values in by_target(spec, array):
                values[...] = random.integers(_length(target, sizes), size=values.shape)
        elif spec.role is Role.VALUES and array.dtype.kind == "f":
            array[...] = random.uniform(0.1, 1, array.shape)  # Positive, for roots and logarithms.
            _fill_categories(spec, array)
    return arrays


def example_graph(schema: Schema, size: int = 2) -> dict[str, Any]:
    """Return `example_arrays` as JSON holds it: in lists, nested as the model takes them."""
    if schema.molecule_features:
        return {SMILES: "CCO"}
    graph: dict[str, Any] = {}
    for name, array in example_arrays(schema, size).items():
        *parents, key = schema.inputs[name].key_path(name)
        container = graph
        for parent in parents:
            container = container.setdefault(parent, {})
        container[key] = array.tolist()
    return {key: _with_lists(value) for key, value in graph.items()}


def _sizes(schema: Schema, size: int) -> dict[str, int]:
    if schema.most_nodes:
        size = max(min(size, schema.most_nodes // max(len(schema.axes.nodes), 1)), 1)
    return dict.fromkeys(schema.axes.names, size) | {GRAPHS: 1}


def _example(spec: TensorSpec, sizes: dict[str, int]) -> NDArray:
    array = np.zeros(expected_shape(spec, sizes, ()), spec.dtype)
    if spec.role is Role.VALUES:
        _fill_values(spec, array)
    elif spec.role is Role.INDEX:
        positions = np.indices(array.shape).sum(axis=0)
        for (target, values), (_, ring) in zip(
            by_target(spec, array), by_target(spec, np.asarray(positions)), strict=True
        ):
            values[...] = ring % _length(target, sizes)
    elif spec.role in (Role.OFFSETS, Role.PTR):
        array[:] = np.linspace(0, _length(spec.indexes[0], sizes), len(array)).round()
    elif spec.role is not Role.BATCH:
        array[...] = _length(spec.indexes[0], sizes)
    return array


def _fill_values(spec: TensorSpec, array: NDArray) -> None:
    if array.dtype.kind == "f":
        # Rows differ, so that no two points are at a distance of zero.
        row_numbers = np.indices(array.shape)[0] if array.ndim else 0
        array[...] = 0.5 * (row_numbers + 1)
    elif array.ndim == 0:
        array[...] = spec.limits.get(0, 2) > 1  # A scalar is usually a count, and 0 a poor one.
        return
    _fill_categories(spec, array)


def _fill_categories(spec: TensorSpec, array: NDArray) -> None:
    firsts = {column: allowed[0] for column, allowed in spec.categories.items()}
    for column, value in (dict.fromkeys(spec.limits, 0) | firsts).items():
        array[(..., column) if spec.has_columns else ...] = value


def _length(target: str | int, sizes: dict[str, int]) -> int:
    return target if isinstance(target, int) else sizes[target]


def _with_lists(value: Any) -> Any:
    """Turn each mapping whose keys are "0", "1" and so on into the list that it stands for."""
    if not isinstance(value, dict):
        return value
    value = {key: _with_lists(inner) for key, inner in value.items()}
    positions = [str(at) for at in range(len(value))]
    return [value[key] for key in positions] if value.keys() == set(positions) else value
