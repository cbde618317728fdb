"""Answers as Arrow tables: a row for each graph, or flat, a row for each node, edge or pair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.errors import InputError
from ...base.sheets import pc
from ...graphs import TensorSpec
from ...graphs.schema import EDGES, GRAPHS, NODES, PAIRS
from ..predictor import Predictor
from ..results import Result
from .graph_answers import GraphAnswer
from .table_formats import WHOLE_ID

_OWN_COLUMNS = ("id", "graph", "nodes", "source", "target", "error")


@dataclass(frozen=True)
class _Column:
    """`entry` is the type of what the column holds for one of the `level`."""

    name: str
    level: object
    entry: pa.DataType
    of: Callable[[Result], Any]
    parts: Sequence[str] = ()  # The names of an entry's values, as CSV columns of their own.

    def entries(self, results: Sequence[Result]) -> tuple[Any, list[int]]:
        """All entries end to end, and how many each result has."""
        values = [self.of(result) for result in results]
        if self.level == GRAPHS:
            values = [[value] for value in values]
        counts = [len(value) for value in values]
        if self.parts and values:
            flat = np.concatenate(values).ravel()
            starts = np.arange(0, len(flat) + 1, len(self.parts), dtype=np.int32)
            return pa.ListArray.from_arrays(starts, flat).cast(self.entry), counts
        cells = [cell.tolist() for value in values for cell in value]
        return pa.array(cells, self.entry), counts


def _columns(predictor: Predictor, embeddings: bool) -> list[_Column]:
    about, outputs = predictor.interpreter, predictor.schema.outputs
    if about.kind is None:
        return [_foreign_column(name, spec) for name, spec in outputs.items()]
    floats, size = pa.list_(pa.float32()), int(outputs[about.main].shape[1])
    if about.kind == "value":
        parts = [f"prediction_{at}" for at in range(size)] if size > 1 else []
        entry = floats if parts else pa.float32()
        columns = [_Column("prediction", about.level, entry, lambda r: r.prediction, parts)]
    else:
        label = pa.string() if about.classes.dtype.kind == "U" else pa.int64()
        entry = label if about.kind == "class" else pa.list_(label)
        parts = [f"score_{name}" for name in predictor.classes]
        columns = [
            _Column("prediction", about.level, entry, lambda r: r.prediction),
            _Column("scores", about.level, floats, lambda r: r.scores, parts),
        ]
    if embeddings:
        level, width = outputs["embeddings"].shape
        parts = [f"embedding_{at}" for at in range(int(width))]
        columns.append(_Column("embeddings", level, floats, lambda r: r.embeddings, parts))
    return columns


def _foreign_column(name: str, spec: TensorSpec) -> _Column:
    level = spec.shape[0] if spec.shape[:1] in [(NODES,), (EDGES,), (PAIRS,), (GRAPHS,)] else None
    inner, entry = spec.shape[level is not None :], pa.from_numpy_dtype(np.dtype(spec.dtype))
    for _ in inner:
        entry = pa.list_(entry)
    width = inner[0] if len(inner) == 1 and isinstance(inner[0], int) else 0
    row = 0 if level == GRAPHS else ...
    title = f"output_{name}" if name in _OWN_COLUMNS else name
    parts = [f"{title}_{at}" for at in range(width)]
    return _Column(title, level or GRAPHS, entry, lambda r: (r.outputs or {})[name][row], parts)


class GraphRows:
    """A row for each graph, with lists where there is an entry for each node, edge or pair."""

    def __init__(self, predictor: Predictor, embeddings: bool) -> None:
        self._columns = _columns(predictor, embeddings)

    def __call__(self, answers: Sequence[GraphAnswer]) -> pa.Table:
        results = [answer.result for answer in answers if answer.result]
        where = _places([1 if answer.result else None for answer in answers])
        ids = [answer.record.id for answer in answers]
        table = {"id": pa.array(map(str, ids), pa.string())}
        for column in self._columns:
            entries, counts = column.entries(results)
            if column.level != GRAPHS:
                entries = pa.ListArray.from_arrays(np.cumsum([0, *counts], dtype=np.int32), entries)
            table[column.name] = entries.take(where)
        if any(column.level != GRAPHS for column in self._columns):
            names = (answer.node_ids() for answer in answers)
            table["nodes"] = pa.array([n and [*map(str, n)] for n in names], pa.list_(pa.string()))
        table["error"] = pa.array([answer.error for answer in answers], pa.string())
        whole = [isinstance(name, int) and abs(name) < 2**63 for name in ids]
        return pa.table(table | {WHOLE_ID: pa.array(whole, pa.bool_())})


class FlatRows:
    """A row for each node, edge, pair or graph that is predicted for, and one for each failure.

    `graph_type` is `None` where the input has no graph ids.
    `spread` is for CSV, which has no lists.
    """

    def __init__(
        self,
        predictor: Predictor,
        embeddings: bool,
        graph_type: pa.DataType | None,
        node_type: pa.DataType,
        spread: bool,
    ) -> None:
        self._columns = _columns(predictor, embeddings)
        self._graph_type, self._node_type, self._spread = graph_type, node_type, spread
        self._level = self._columns[0].level
        for column in self._columns:
            if column.level != self._level:
                raise InputError(
                    f"{self._columns[0].name} is for {self._level} and {column.name} for "
                    f"{column.level}, so they cannot share the rows of one table"
                )
            if spread and pa.types.is_list(getattr(column.entry, "value_type", pa.null())):
                raise InputError(f"{column.name} has too many axes for CSV: use .parquet or .jsonl")

    def __call__(self, answers: Sequence[GraphAnswer]) -> pa.Table:
        good = [answer for answer in answers if answer.result]
        values, counts = self._keys(good), []
        for column in self._columns:
            entries, counts = column.entries([answer.result for answer in good if answer.result])
            if self._spread and column.parts:
                values |= {
                    part: pc.list_element(entries, at) for at, part in enumerate(column.parts)
                }
            elif self._spread and pa.types.is_list(column.entry):
                values[column.name] = pc.binary_join(entries.cast(pa.list_(pa.string())), " ")
            else:
                values[column.name] = entries
        remaining = iter(counts)
        rows = [next(remaining) if answer.result else None for answer in answers]
        owner = np.arange(len(answers)).repeat([1 if count is None else count for count in rows])
        table = {}
        if self._graph_type is not None:
            ids = _typed([answer.record.id for answer in answers], self._graph_type)
            table["graph"] = ids.take(owner)
        table |= {name: column.take(_places(rows)) for name, column in values.items()}
        errors = pa.array([answer.error for answer in answers], pa.string())
        return pa.table(table | {"error": errors.take(owner)})

    def _keys(self, answers: Sequence[GraphAnswer]) -> dict[str, Any]:
        names = {NODES: ["id"], GRAPHS: []}.get(str(self._level), ["source", "target"])
        parts: dict[str, list[Any]] = {name: [pa.array([], self._node_type)] for name in names}
        for answer in answers if names else ():
            arrays, ids = answer.arrays or {}, answer.record.node_ids
            if not isinstance(ids, pa.Array):
                ids = _typed(range(len(arrays["x"])) if ids is None else ids, self._node_type)
            ends = arrays["pairs" if self._level == PAIRS else "edge_index"]
            for at, name in enumerate(names):
                parts[name].append(ids if self._level == NODES else ids.take(ends[at]))
        return {name: pa.concat_arrays(arrays) for name, arrays in parts.items()}


def _typed(ids: Sequence[Any], kind: pa.DataType) -> Any:
    return pa.array([None if name is None else str(name) for name in ids], pa.string()).cast(kind)


def _places(counts: Sequence[int | None]) -> Any:
    """Numbers the rows of the good answers in turn, with a null row for each failure."""
    failed = np.array([count is None for count in counts], dtype=bool)
    failed = failed.repeat([1 if count is None else count for count in counts])
    return pa.array((~failed).cumsum() - 1, mask=failed)
