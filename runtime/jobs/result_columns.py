"""Describes what a model returns as the columns of an Arrow table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from ...graphs.schema import GRAPHS, Schema
from ..predictor import Predictor
from ..results import Result

_KEY_COLUMNS = ("id", "graph", "nodes", "source", "target", "error")


@dataclass(frozen=True)
class ResultColumn:
    """One part of a result, which has an entry for each node, edge, pair or graph.

    Attributes:
        axis: What it has an entry for.
        value_type: The type of the values in an entry.
        entry_shape: The shape of an entry, with `None` for a size that varies.
        read: Returns a result's entries or, for the axis "graphs", its one entry.
        value_names: The names of an entry's values in CSV, where they are not just numbered.
    """

    name: str
    axis: str
    value_type: pa.DataType
    entry_shape: tuple[int | None, ...]
    read: Callable[[Result], Any]
    value_names: Sequence[str] = ()

    @property
    def entry_type(self) -> pa.DataType:
        """The Arrow type of one entry."""
        entry_type = self.value_type
        for _ in self.entry_shape:
            entry_type = pa.list_(entry_type)
        return entry_type

    def entries(self, results: Sequence[Result]) -> tuple[Any, list[int]]:
        """Return the entries of all `results`, end to end, and how many each result has."""
        groups = [self.read(result) for result in results]
        if self.axis == GRAPHS:
            counts, groups = [1] * len(groups), [groups]
        else:
            counts = [len(group) for group in groups]
        if not sum(counts) or not all(self.entry_shape):
            cells = [entry.tolist() for group in groups for entry in group]
            return pa.array(cells, self.entry_type), counts
        entries = pa.array(np.concatenate(groups).ravel(), self.value_type)
        for size in reversed(self.entry_shape):
            offsets = np.arange(0, len(entries) + 1, size, dtype=np.int32)
            entries = pa.ListArray.from_arrays(offsets, entries)
        return entries, counts


def result_columns(predictor: Predictor, embeddings: bool) -> list[ResultColumn]:
    """Return the prediction and scores of a model that was trained here, or another's outputs."""
    decoder, outputs = predictor.decoder, predictor.schema.outputs
    if decoder.kind is None:
        return [_output_column(name, predictor.schema) for name in outputs]

    axis, width = str(decoder.level), int(outputs[decoder.main].shape[1])
    prediction, scores = attrgetter("prediction"), attrgetter("scores")
    if decoder.kind == "value":
        shape = (width,) if width > 1 else ()
        names = [f"prediction_{target}" for target in decoder.targets or ()]
        columns = [ResultColumn("prediction", axis, pa.float32(), shape, prediction, names)]
    else:
        class_type = pa.string() if decoder.classes.dtype.kind == "U" else pa.int64()
        shape = () if decoder.kind == "class" else (None,)
        score_names = [f"score_{name}" for name in predictor.classes]
        columns = [
            ResultColumn("prediction", axis, class_type, shape, prediction),
            ResultColumn("scores", axis, pa.float32(), (width,), scores, score_names),
        ]
    if embeddings:
        axis, width = outputs["embeddings"].shape
        names = [f"embedding_{number}" for number in range(int(width))]
        read = attrgetter("embeddings")
        columns.append(
            ResultColumn("embeddings", str(axis), pa.float32(), (int(width),), read, names)
        )
    return columns


def _output_column(name: str, schema: Schema) -> ResultColumn:
    """Return the column for an output. One that follows no axis of the graph is a single entry."""
    spec = schema.outputs[name]
    first = spec.shape[0] if spec.shape else None
    axis = str(first) if first in (GRAPHS, *schema.axes.names) else None
    entry_shape = spec.shape if axis is None else spec.shape[1:]

    def read(result: Result) -> Any:
        array = (result.outputs or {})[name]
        return array[0] if axis == GRAPHS else array

    return ResultColumn(
        f"output_{name}" if name in _KEY_COLUMNS else name,
        axis or GRAPHS,
        pa.from_numpy_dtype(np.dtype(spec.dtype)),
        tuple(size if isinstance(size, int) else None for size in entry_shape),
        read,
    )
