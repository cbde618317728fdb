"""Merges several graphs into one, and splits the model's outputs among them again."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from .axes import stated_axis
from .quick import concatenate
from .schema import Schema
from .tensor_spec import GRAPHS, Arrays, Role, TensorSpec


class Batch:
    """Graphs that have passed `Schema.check`, merged into one with no edges between them.

    Attributes:
        inputs: The model's inputs, by name.
    """

    def __init__(self, graphs: Sequence[Arrays], schema: Schema) -> None:
        if len(graphs) > 1 and schema.input_obstacle:
            raise ValueError(f"these graphs cannot be merged: {schema.input_obstacle}")
        self._graphs, self._schema = graphs, schema
        self._starts: dict[str | int, list[int]] = {}
        self.inputs: Arrays = {
            name: self._merge(name, spec) for name, spec in schema.inputs.items()
        }

    def starts(self, axis: str | int) -> list[int]:
        """Return where each graph starts on `axis`, and where the last one ends."""
        if axis not in self._starts:
            if isinstance(axis, int):
                lengths = [axis] * len(self._graphs)
            else:
                lengths = self._schema.axes.lengths(self._graphs, axis)
            self._starts[axis] = [0, *accumulate(lengths)]
        return self._starts[axis]

    def cut(self, rows: Any, axis: object) -> list[Any]:
        """Return each graph's part of `rows`, which has an entry for each row of `axis`."""
        if len(self._graphs) == 1:
            return [rows]
        return [rows[start:stop] for start, stop in pairwise(self.starts(str(axis)))]

    def split(self, outputs: Arrays) -> list[Arrays]:
        """Return each graph's part of each output.

        Raises an `InputError` if an output has not the length of the batch. That happens where a
        model counts graphs by `batch`, and the last graph has no nodes of that type.
        """
        if len(self._graphs) == 1:
            return [outputs]
        results: list[Arrays] = [{} for _ in self._graphs]
        for name, array in outputs.items():
            for result, part in zip(results, self._parts(name, array), strict=True):
                result[name] = part
        return results

    def _parts(self, name: str, array: NDArray) -> list[NDArray]:
        ((dim, axis),) = self._schema.outputs[name].counted_axes.items()
        starts = self.starts(axis)
        if array.shape[dim] != starts[-1]:
            raise InputError(
                f"the output {name} has {array.shape[dim]} {axis}, but the batch has {starts[-1]}"
            )
        if dim == 0:
            return list(array[:, None]) if axis == GRAPHS else self.cut(array, axis)
        before = (slice(None),) * dim
        # Strided parts are copied, as JSON and Arrow writers take only contiguous arrays.
        return [array[(*before, slice(start, stop))].copy() for start, stop in pairwise(starts)]

    def _merge(self, name: str, spec: TensorSpec) -> NDArray:
        graphs = self._graphs
        if spec.is_structure or spec.role is Role.SIZE:
            return self._structure(spec)
        if len(graphs) == 1:
            return graphs[0][name]
        if spec.role is Role.OFFSETS:
            return self._offsets(name)
        ((dim, axis),) = spec.counted_axes.items()
        shifts = self._shifts(spec) if spec.role is Role.INDEX else None
        return concatenate(graphs, name, dim, self.starts(axis)[-1], shifts)

    def _structure(self, spec: TensorSpec) -> NDArray:
        """Return an input that says how long an axis is, or where each graph lies on it."""
        if spec.role is Role.BATCH and len(self._graphs) == 1:
            return np.zeros(self.starts(stated_axis(spec))[-1], spec.dtype)
        starts = np.array(self.starts(stated_axis(spec)), spec.dtype)
        if spec.role is Role.SIZE:
            return starts[-1, ...]
        if spec.role is Role.PTR:
            return starts
        counts = starts[1:] - starts[:-1]
        if spec.role is Role.COUNTS:
            return counts
        return np.arange(len(counts), dtype=spec.dtype).repeat(counts)

    def _shifts(self, spec: TensorSpec) -> NDArray:
        """Return what to add to each graph's indices, with a row for each axis they point into."""
        shifts = np.zeros((len(spec.indexes), len(self._graphs)), np.int64)
        for row, target in enumerate(spec.indexes):
            if isinstance(target, str):  # A table of fixed size is shared by all graphs.
                shifts[row] = self.starts(target)[:-1]
        return shifts

    def _offsets(self, name: str) -> NDArray:
        """Join CSR offsets: each graph's go on from where those of the graph before it ended."""
        parts = [graph[name] for graph in self._graphs]
        shifts = np.cumsum([0, *(part.item(-1) for part in parts[:-1])])
        merged = np.concatenate([parts[0][:1], *(part[1:] for part in parts)])
        merged[1:] += shifts.repeat([len(part) - 1 for part in parts]).astype(merged.dtype)
        return merged
