"""Checks one graph's values against a model's inputs, and says where and why they do not fit.

A runtime cannot be left to do this. It wraps an index of -1 around, and once graphs are merged, an
index that is too large reaches into the next graph.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError, TooLargeError
from .axes import LENGTH_ROLES, Axes, by_target, stated_axis
from .shapes import expected_shape, fit_shape
from .sparse import SparseInput
from .tensor_spec import GRAPHS, NODES, PAIRS, Arrays, Role, TensorSpec, split_axis
from .unused import several_graphs_error
from .values import as_numbers, cast, describe_first

_MAX_STATED_LENGTH = 2**31 - 2  # No model can address more rows.
_NUM_NODES = TensorSpec("int64", (), role=Role.SIZE)  # PyG's count, where it is no input.


@dataclass(frozen=True, slots=True)
class SizeLimits:
    """The largest graph that is accepted. Each limit counts all types together."""

    model_nodes: int | None = None  # The model's own limit.
    nodes: int | None = None
    edges: int | None = None  # Pairs to score are counted apart, against the same limit.

    def check(self, axes: Axes, sizes: Mapping[str, int]) -> None:
        """Raise a `TooLargeError` if the lengths in `sizes`, which may lack some, pass a limit."""
        nodes = sum(sizes.get(axis, 0) for axis in axes.nodes)
        edges = sum(sizes.get(axis, 0) for axis in axes.edges if axis != PAIRS)
        for count, what, limit, whose in (
            (nodes, "nodes", self.nodes, "the"),
            (edges, "edges", self.edges, "the"),
            (sizes.get(PAIRS, 0), "pairs", self.edges, "the"),
            (nodes, "nodes", self.model_nodes, "this model's"),
        ):
            if limit is not None and count > limit:
                raise TooLargeError(
                    f"the graph has {count:,} {what}, past {whose} limit of {limit:,}"
                )


def length_hints(axis: str) -> tuple[tuple[str, ...], ...]:
    """Return the paths at which PyG keeps the length of a node axis: a count, and features."""
    prefix = () if axis == NODES else (axis,)
    return (*prefix, "num_nodes"), (*prefix, "x")


class GraphCheck:
    """The check of one graph. It learns the length of each axis from the first input to have it."""

    def __init__(
        self,
        inputs: Mapping[str, TensorSpec],
        axes: Axes,
        matrices: Sequence[SparseInput],
        limits: SizeLimits,
    ) -> None:
        self._inputs, self._axes, self._matrices, self._limits = inputs, axes, matrices, limits
        self._sizes = {GRAPHS: 1}
        self._sources: dict[str, str] = {}  # The input that gave each axis its length.

    def run(self, given: Mapping[str, Any]) -> Arrays:
        """Return the model's arrays, made from the values `given` by name."""
        arrays = {name: self._shaped(name, given.get(name)) for name in self._axes.data}
        self._read_stated_lengths(given)
        self._read_length_hints(given)
        for name, array in arrays.items():
            arrays[name] = self._with_checked_values(name, array)
        for axis in self._axes.unbounded:
            if axis not in self._sizes:
                (self._sizes[axis],) = self._axes.lengths([arrays], axis)
        self._limits.check(self._axes, self._sizes)
        for axis, name in self._axes.stated_by.items():
            arrays[name] = stating(name, self._inputs[name], self._sizes[axis])
        return arrays

    def _learn(self, axis: str, length: int, source: str) -> None:
        if axis in self._sizes:
            return
        self._sizes[axis], self._sources[axis] = length, source
        self._limits.check(self._axes, self._sizes)
        node_axes = self._axes.nodes
        if axis in node_axes and all(self._sizes.get(other) == 0 for other in node_axes):
            raise _no_nodes_error([self._sources[other] for other in node_axes])

    def _shaped(self, name: str, value: Any) -> NDArray:
        """Return a data input as an array of the right shape, and note the lengths that it has."""
        spec = self._inputs[name]
        must_be_empty = any(self._sizes.get(axis) == 0 for axis in spec.counted_axes.values())
        if value is None and must_be_empty and spec.role is Role.VALUES:
            value = ()
        given = as_numbers(name, value, spec.allow_nan)
        array = fit_shape(given, spec, self._sizes)
        if array is None:
            raise self._shape_error(name, given.shape)
        for size, length in zip(spec.shape, array.shape, strict=True):
            if isinstance(size, str):
                axis, extra = split_axis(size)
                self._learn(axis, length - extra, name)
        return array

    def _shape_error(self, name: str, shape: tuple[int, ...]) -> InputError:
        spec = self._inputs[name]
        if not shape and self._axes.nodes == spec.shape[:1] and spec.shape[0] not in self._sizes:
            return _no_nodes_error([name])
        if not spec.shape:
            return InputError(
                f"{name} has the shape {list(shape)}, but the model takes a single number"
            )
        is_edge_list = spec.role is Role.INDEX and len(spec.shape) == 2 and spec.shape[0] == 2
        if is_edge_list and (len(shape) != 2 or shape[0] != 2) and 0 not in shape:
            hint = "; it looks like a list of pairs" if shape[1:] == (2,) else ""
            return InputError(
                f"{name} must be [sources, targets], but has the shape {list(shape)}{hint}"
            )
        expected = expected_shape(spec, self._sizes, shape)
        reasons = {
            self._reason(axis): None
            for dim, axis in spec.counted_axes.items()
            if axis in self._sources and shape[dim : dim + 1] != expected[dim : dim + 1]
        }
        return InputError(
            f"{name} has the shape {list(shape)}, but the model takes "
            f"[{', '.join(map(str, spec.shape))}], which here is {list(expected)}"
            + (f", as {' and '.join(reasons)}" if reasons else "")
        )

    def _reason(self, axis: str) -> str:
        return f"{self._sources[axis]} has {self._count(axis)}"

    def _count(self, axis: str) -> str:
        """Return the length of an axis in words, such as "9 nodes" or "1 user node"."""
        length = self._sizes[axis]
        noun = axis
        if not axis.endswith("s") or "." in axis or "__" in axis:
            noun += " nodes" if axis in self._axes.nodes else " edges"
        return f"{length} {noun.removesuffix('s') if length == 1 else noun}"

    def _read_stated_lengths(self, given: Mapping[str, Any]) -> None:
        """Note or check the lengths that a `batch`, a count or a sparse matrix's shape states."""
        for name, spec in self._inputs.items():
            value = given.get(name)
            if spec.role is Role.BATCH and isinstance(value, str | int | float):
                continue  # It is a note of the caller's, such as the name of a production batch.
            if spec.role in LENGTH_ROLES and value is not None:
                self._agree(stated_axis(spec), _stated_length(name, spec, value), name)
        for matrix in self._matrices:
            for axis, length in zip(matrix.axes, matrix.given_shape(given) or (), strict=False):
                self._agree(axis, length, f"{matrix.name}'s shape")

    def _read_length_hints(self, given: Mapping[str, Any]) -> None:
        """Take a length that no input has told from PyG's `num_nodes` or `x`, if they are given."""
        for axis in (*self._axes.stated_by, *self._axes.unbounded):
            count, features = (".".join(path) for path in length_hints(axis))
            if axis not in self._sizes and given.get(count) is not None:
                self._agree(axis, _stated_length(count, _NUM_NODES, given[count]), count)
            if axis not in self._sizes and given.get(features) is not None:
                self._learn(
                    axis, len(np.atleast_1d(as_numbers(features, given[features]))), features
                )
        for axis, name in self._axes.stated_by.items():
            if axis not in self._sizes:
                raise InputError(f"{name} is missing, and nothing else tells the length of {axis}")

    def _agree(self, axis: str | int, length: int, source: str) -> None:
        if isinstance(axis, int):
            if length != axis:
                raise InputError(f"{source} gives a length of {length}, but the model takes {axis}")
        elif axis not in self._sizes:
            if length > _MAX_STATED_LENGTH:
                raise TooLargeError(
                    f"{source} gives a length of {length:,}, "
                    f"past the limit of {_MAX_STATED_LENGTH:,}"
                )
            self._learn(axis, length, source)
        elif length != self._sizes[axis]:
            if axis == GRAPHS:
                raise InputError(f"{source} is {length}, but must be 1: send each graph by itself")
            raise InputError(f"{source} gives a length of {length}, but {self._reason(axis)}")

    def _with_checked_values(self, name: str, array: NDArray) -> NDArray:
        spec = self._inputs[name]
        if spec.role is not Role.VALUES and array.dtype == bool and array.size:
            raise InputError(f"{name} holds true and false, but must hold the numbers of nodes")
        array = cast(name, array, spec.dtype, spec.allow_nan, spec.allow_infinity)
        if spec.role is Role.INDEX:
            self._check_index(name, array)
        elif spec.role is Role.OFFSETS:
            self._check_offsets(name, array)
        spec.check_categories(name, array)
        spec.check_limits(name, array)
        return array

    def _check_index(self, name: str, array: NDArray) -> None:
        spec = self._inputs[name]
        for row, (target, values) in enumerate(by_target(spec, array)):
            length = self._length_of(target)
            end = _MAX_STATED_LENGTH if length is None else length
            if values.size == 0 or (values.min() >= 0 and values.max() < end):
                continue
            row_name = name if len(spec.indexes) == 1 else f"{name}[{row}]"
            place = describe_first(row_name, values, (values < 0) | (values >= end))
            if isinstance(target, int) or length is None:
                raise InputError(f"{place}, but must be from 0 to {end - 1:,}")
            raise InputError(f"{place}, but the graph has {self._count(target)}")

    def _check_offsets(self, name: str, offsets: NDArray) -> None:
        if offsets.size == 0 or offsets[0] != 0:
            start = f"{name}[0] is {offsets[0]}" if offsets.size else f"{name} is empty"
            raise InputError(f"{start}, but offsets must start at 0")
        if (falls := np.append(False, offsets[1:] < offsets[:-1])).any():
            raise InputError(f"{describe_first(name, offsets, falls)}, below the offset before it")
        (target,) = self._inputs[name].indexes
        if self._length_of(target) not in (None, offsets[-1]):
            rule = f"at {target}" if isinstance(target, int) else f"where {self._reason(target)}"
            place = f"{name}[{len(offsets) - 1}] is {offsets[-1]}"
            raise InputError(f"{place}, but offsets must end {rule}")

    def _length_of(self, target: str | int) -> int | None:
        return target if isinstance(target, int) else self._sizes.get(target)


def _no_nodes_error(names: Sequence[str]) -> InputError:
    verb = "has" if len(names) == 1 else "have"
    return InputError(f"{' and '.join(names)} {verb} no rows, but a graph needs at least one node")


def _stated_length(name: str, spec: TensorSpec, value: Any) -> int:
    """Return the length that an input states for its axis, once sure that it is of one graph."""
    array = cast(name, as_numbers(name, value), "int64")
    if array.ndim > 1:
        raise InputError(f"{name} has the shape {list(array.shape)}, but the model takes {spec}")
    if (array < 0).any():
        raise InputError(f"{describe_first(name, array, array < 0)}, but must not be negative")
    if spec.role is Role.BATCH:
        if array.any():
            raise several_graphs_error(describe_first(name, array, array != 0))
        return array.size
    entries = 2 if spec.role is Role.PTR else 1
    if array.size > entries:
        raise several_graphs_error(f"{name} has {array.size:,} entries")
    if array.size < entries or (spec.role is Role.PTR and array[0] != 0):
        wanted = "[0, length]" if spec.role is Role.PTR else "one number"
        raise InputError(f"{name} is {array.tolist()}, but for one graph it must be {wanted}")
    return array.item(-1)


def stating(name: str, spec: TensorSpec, length: int) -> NDArray:
    """Return the array with which one graph states `length` in the role of `spec`."""
    if spec.role is Role.BATCH:
        return np.broadcast_to(np.zeros((), spec.dtype), length)  # It takes no memory.
    stated = {Role.SIZE: length, Role.COUNTS: [length], Role.PTR: [0, length]}[spec.role]
    return cast(name, np.array(stated), spec.dtype)
