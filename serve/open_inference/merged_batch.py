"""Splits a request that holds several graphs, merged as PyG's `Batch` merges them.

`batch`, `ptr` or the like say which graph each row of one axis belongs to. Any other axis follows
from the indices along it: an edge belongs to the graph of its nodes. Each graph can then be checked
and run like any other, and the outputs are put back in the order of the request's rows.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError, TooLargeError
from ...graphs import Schema, TensorSpec
from ...graphs.axes import stated_axis
from ...graphs.schema import GRAPHS, Arrays, Role
from ...graphs.sparse import sparse_inputs


def count_graphs(arrays: Arrays, schema: Schema) -> int:
    """Return how many graphs the request's tensors say that they hold."""
    count = 1
    for name, array in arrays.items():
        spec = schema.inputs[name]
        if spec.role is Role.BATCH and array.size and array.dtype.kind in "iu":
            count = max(count, int(array.max()) + 1)
        elif spec.role is Role.PTR:
            count = max(count, array.size - 1)
        elif spec.role is Role.COUNTS:
            count = max(count, array.size)
        elif spec.shape[:1] == (GRAPHS,) and array.ndim == len(spec.shape):
            count = max(count, len(array))
    return count


class _Partition:
    """Which graph each row of one axis belongs to."""

    def __init__(self, graph_of_row: NDArray, graphs: int, source: str) -> None:
        self.graph_of_row = graph_of_row
        self.source = source  # The input that says so.
        self.order = graph_of_row.argsort(kind="stable")
        self.starts = np.concatenate([[0], np.bincount(graph_of_row, minlength=graphs).cumsum()])

    def __len__(self) -> int:
        return len(self.graph_of_row)

    @cached_property
    def rows_of_graph(self) -> list[NDArray]:
        return [self.order[start:stop] for start, stop in pairwise(self.starts)]

    @cached_property
    def rank(self) -> NDArray:
        """Each row's position once the rows are grouped by graph."""
        rank = np.empty_like(self.order)
        rank[self.order] = np.arange(len(rank))
        return rank

    def positions_in_graph(self, rows: NDArray) -> NDArray:
        return self.rank[rows] - self.starts[self.graph_of_row[rows]]


class MergedBatch:
    """The graphs of one request.

    Args:
        arrays: The request's tensors, by input name.
        schema: That of a model whose graphs can be merged.
        count: How many graphs there are.
        max_rows: The longest that a `ptr` or a list of counts may make an axis.
    """

    def __init__(self, arrays: Arrays, schema: Schema, count: int, max_rows: int) -> None:
        self._specs = {name: schema.inputs[name] for name in arrays}
        self._arrays = {name: _conformed(name, arrays[name], self._specs[name]) for name in arrays}
        self._count = count
        self._max_rows = max_rows
        # The entries of a sparse matrix get sorted, so they are not put back in the order given.
        self._sorted_axes = {
            schema.inputs[matrix.indices].shape[1] for matrix in sparse_inputs(schema.inputs)
        }
        self._partitions = {GRAPHS: _Partition(np.arange(count), count, "the batch")}
        for name, spec in self._specs.items():
            if spec.is_structure:
                self._assign(str(stated_axis(spec)), self._read_structure(name), name)
        self._follow_indices()

    def graphs(self) -> list[Arrays]:
        """Return each graph's own inputs, with its indices counted from its own first rows."""
        graphs: list[Arrays] = [{} for _ in range(self._count)]
        for name in self._arrays:
            for graph, part in zip(graphs, self._split(name), strict=True):
                graph[name] = part
        return graphs

    def merge(self, parts: Sequence[NDArray], spec: TensorSpec) -> NDArray:
        """Return one output for the whole request, from each graph's part of it."""
        ((dimension, axis),) = spec.counted_axes.items()
        merged = np.concatenate(parts, axis=dimension)
        if axis in self._sorted_axes:
            return merged
        return merged.take(self._partitions[axis].rank, axis=dimension)

    def _read_structure(self, name: str) -> NDArray:
        """Return the graph of each row, from a `batch`, a `ptr` or a list of counts."""
        array, role = self._arrays[name], self._specs[name].role
        if role is Role.BATCH:
            _check_range(name, array, self._count, "graphs")
            return array
        counts = _lengths(name, array) if role is Role.PTR else array
        if len(counts) != self._count:
            raise InputError(
                f"{name} has {len(counts):,} graphs, but the batch has {self._count:,}"
            )
        if counts.min() < 0:
            raise InputError(f"{name}[{counts.argmin()}] is {counts.min()}, but counts rows")
        return self._repeat(name, np.arange(self._count), counts)

    def _repeat(self, name: str, graphs: NDArray, counts: NDArray) -> NDArray:
        if counts.sum(dtype=np.float64) > self._max_rows:
            raise TooLargeError(f"{name} counts more rows than the limit of {self._max_rows:,}")
        return graphs.repeat(counts)

    def _assign(self, axis: str, graph_of_row: NDArray, name: str) -> None:
        """Record the graph of each row of an axis, or check it against what is known already."""
        if axis not in self._partitions:
            self._partitions[axis] = _Partition(graph_of_row, self._count, name)
            return
        known = self._partition(axis, name, len(graph_of_row))
        differs = known.graph_of_row != graph_of_row
        if differs.any():
            row = differs.argmax()
            raise InputError(
                f"{name} puts row {row} of the {axis} in graph {graph_of_row[row]}, "
                f"but {known.source} puts it in graph {known.graph_of_row[row]}"
            )

    def _follow_indices(self) -> None:
        """Partition every axis that an index or CSR offsets tie to a partitioned one."""
        links = [link for name in self._specs for link in self._links(name)]
        while ready := [link for link in links if link[1] in self._partitions]:
            links = [link for link in links if link[1] not in self._partitions]
            for name, known_axis, new_axis, values, label in ready:
                known = self._partitions[known_axis]
                if self._specs[name].role is Role.INDEX:
                    _check_range(label, values, len(known), known_axis)
                    graph_of_row = known.graph_of_row[values]
                else:
                    self._partition(known_axis, name, len(values))
                    graph_of_row = self._repeat(name, known.graph_of_row, values)
                self._assign(new_axis, graph_of_row, label)

    def _links(self, name: str) -> Iterator[tuple[str, str, str, NDArray, str]]:
        """Yield the input, the axis that decides, the axis that follows, the values and a label."""
        spec = self._specs[name]
        for axis in spec.counted_axes.values():
            if spec.role is Role.OFFSETS:
                yield name, axis, str(spec.indexes[0]), _lengths(name, self._arrays[name]), name
            elif spec.role is Role.INDEX:
                for label, values, target in _index_vectors(name, self._arrays[name], spec):
                    yield name, target, axis, values, label

    def _partition(self, axis: str, name: str, length: int | None = None) -> _Partition:
        """Return the partition of an axis, along which the input `name` has `length` rows."""
        if axis not in self._partitions:
            raise InputError(
                f"the request holds {self._count:,} graphs, but nothing in it says which graph "
                f"each of the {axis} of {name} belongs to: send one graph in each request"
            )
        partition = self._partitions[axis]
        if length is not None and length != len(partition):
            raise InputError(
                f"{name} has {length:,} {axis}, but {partition.source} has {len(partition):,}"
            )
        return partition

    def _split(self, name: str) -> list[NDArray]:
        array, spec = self._arrays[name], self._specs[name]
        if spec.is_structure or spec.role is Role.SIZE:
            length = int(array.item()) if spec.role is Role.SIZE else None
            partition = self._partition(str(stated_axis(spec)), name, length)
            return [_of_one_graph(spec.role, size) for size in np.diff(partition.starts)]
        ((dimension, axis),) = spec.counted_axes.items()
        if spec.role is Role.OFFSETS:
            return self._split_offsets(name, axis)
        partition = self._partition(axis, name, array.shape[dimension])
        if spec.role is Role.INDEX:
            array = array.copy()
            for _, values, target in _index_vectors(name, array, spec):
                values[:] = self._partition(target, name).positions_in_graph(values)
        return [array.take(rows, axis=dimension) for rows in partition.rows_of_graph]

    def _split_offsets(self, name: str, axis: str) -> list[NDArray]:
        lengths = np.diff(self._arrays[name])
        partition = self._partition(axis, name, len(lengths))
        return [np.concatenate([[0], lengths[rows].cumsum()]) for rows in partition.rows_of_graph]


def _conformed(name: str, array: NDArray, spec: TensorSpec) -> NDArray:
    """Check what splitting relies on: the fixed sizes, and that positions are integers."""
    has_shape = array.ndim == len(spec.shape) and all(
        isinstance(axis, str) or axis == size
        for axis, size in zip(spec.shape, array.shape, strict=True)
    )
    if not has_shape:
        raise InputError(f"{name} has the shape {list(array.shape)}, but the model takes {spec}")
    if spec.role is Role.VALUES:
        return array
    if array.dtype.kind not in "iu":
        raise InputError(f"{name} must have an integer datatype")
    return array.astype(np.int64, copy=False)


def _index_vectors(
    name: str, array: NDArray, spec: TensorSpec
) -> Iterator[tuple[str, NDArray, str]]:
    """Yield each vector of an index along its counted axis: a label, a view, and its target."""
    (dimension,) = spec.counted_axes
    vectors = np.moveaxis(array, dimension, -1)
    for position in np.ndindex(vectors.shape[:-1]):
        target = spec.indexes[position[0] if len(spec.indexes) > 1 else 0]
        if isinstance(target, str):  # Otherwise it points into a table that all graphs share.
            keys = [*position[:dimension], ":", *position[dimension:]]
            label = name + "".join(f"[{key}]" for key in keys).removesuffix("[:]")
            yield label, vectors[position], target


def _lengths(name: str, offsets: NDArray) -> NDArray:
    """Return the lengths between offsets, which must start at 0 and never fall."""
    if not len(offsets) or offsets[0] != 0 or (offsets[1:] < offsets[:-1]).any():
        raise InputError(f"{name} must start at 0 and never fall")
    return np.diff(offsets)


def _check_range(label: str, values: NDArray, length: int, axis: str) -> None:
    outside = (values < 0) | (values >= length)
    if outside.any():
        row = outside.argmax()
        place = label.replace("[:]", f"[{row}]") if "[:]" in label else f"{label}[{row}]"
        raise InputError(f"{place} is {values[row]}, but the batch has {length:,} {axis}")


def _of_one_graph(role: Role, size: int) -> NDArray:
    """Return the `batch`, `ptr`, counts or size of a single graph with `size` rows."""
    if role is Role.BATCH:
        return np.zeros(size, np.int64)
    return np.array({Role.PTR: [0, size], Role.COUNTS: [size], Role.SIZE: size}[role], np.int64)
