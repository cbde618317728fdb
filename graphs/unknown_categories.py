"""Finds the categories that a model takes although it was not trained on them."""

import numpy as np
from numpy.typing import NDArray

from .batch import Batch
from .schema import Schema
from .tensor_spec import TensorSpec


class UnknownCategories:
    """Words a warning for each graph and column that holds an unknown category."""

    def __init__(self, schema: Schema) -> None:
        self._inputs = [
            _CategoricalInput(name, spec)
            for name, spec in schema.inputs.items()
            if spec.allow_unknown and spec.categories
        ]

    def __bool__(self) -> bool:
        """Return whether the model takes unknown categories at all."""
        return bool(self._inputs)

    def warnings(self, batch: Batch) -> dict[int, list[str]]:
        """Return the warnings of the graphs that have any, by their position in the batch."""
        warnings: dict[int, list[str]] = {}
        for matrix in self._inputs:
            values = batch.inputs[matrix.name]
            is_unknown = matrix.is_unknown(values)
            if not is_unknown.any():
                continue
            starts = np.array(batch.starts(matrix.axis))
            graph_of_row = starts.searchsorted(np.flatnonzero(is_unknown.any(axis=1)), "right") - 1
            for graph in np.unique(graph_of_row).tolist():
                rows = slice(starts[graph], starts[graph + 1])
                found = matrix.describe(values[rows], is_unknown[rows])
                warnings.setdefault(graph, []).extend(found)
        return warnings


class _CategoricalInput:
    """A feature matrix, with one lookup table for all of its categorical columns.

    Each column has a stretch of the table, from one below its lowest category to one above its
    highest. A value outside of that is clipped to it.
    """

    def __init__(self, name: str, spec: TensorSpec) -> None:
        self.name, self.axis = name, spec.counted_axes[0]
        self._column_names = spec.columns
        self._columns = np.array(list(spec.categories))
        self._low = np.array([min(known) - 1 for known in spec.categories.values()])
        self._high = np.array([max(known) + 1 for known in spec.categories.values()])
        lengths = self._high - self._low + 1
        self._offsets = lengths.cumsum() - lengths - self._low
        self._table = np.ones(lengths.sum(), dtype=bool)
        for offset, known in zip(self._offsets, spec.categories.values(), strict=True):
            self._table[offset + np.array(known)] = False

    def is_unknown(self, values: NDArray) -> NDArray[np.bool_]:
        """Return `[rows, categorical columns]`, which is true where a value is unknown."""
        clipped = np.minimum(np.maximum(values[:, self._columns], self._low), self._high)
        return self._table[clipped.astype(np.int64) + self._offsets]

    def describe(self, values: NDArray, is_unknown: NDArray[np.bool_]) -> list[str]:
        """Name the first unknown value of each column of one graph."""
        warnings = []
        for number in np.flatnonzero(is_unknown.any(axis=0)):
            column, rows = self._columns[number], np.flatnonzero(is_unknown[:, number])
            label = f" ({self._column_names[column]})" if self._column_names else ""
            warning = (
                f"{self.name}[{rows[0]}][{column}]{label} is {values[rows[0], column]:.10g}, "
                "an unknown category"
            )
            if len(rows) > 1:
                warning += f" (the first of {len(rows):,} in this column)"
            warnings.append(warning)
        return warnings
