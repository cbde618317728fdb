"""Graphs in, results out."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar

from ..graphs import Batch, Graph, InputError
from ..graphs.conversion import as_graph, is_one_graph
from ..graphs.quick import quick_check
from ..graphs.schema import EDGES, Arrays
from .lanes import Lanes
from .memory import bytes_needed, check_memory
from .model import Model
from .results import Interpreter, Result
from .session import Device

# Nodes and edges in one run: on a CPU few enough to stay in cache, on a GPU enough to fill it.
_BATCH_ROWS = {"cpu": 4096, "cuda": 2**21}
_LIGHT_EDGE = 128  # Bytes. A model that keeps no state for each edge fits four times the rows.
_LEAST_SHARED_ROWS = 8192  # Fewer would be done before another thread is awake.
_MOST_LANE_ROWS = 2**16  # Threads can share a larger graph, and memory is checked for one.

T = TypeVar("T")


def rows_of(arrays: Arrays) -> int:
    pairs = arrays["pairs"].shape[1] if "pairs" in arrays else 0
    return len(arrays["x"]) + arrays["edge_index"].shape[1] + pairs


class Predictor:
    """Runs an exported model on graphs. No graph's result depends on the others."""

    def __init__(
        self,
        path: str | os.PathLike[str] | Model,
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        self.model = path if isinstance(path, Model) else Model(path, device, threads)
        self.schema = self.model.metadata.schema
        if foreign := self.schema.foreign_inputs():
            receipts = self.model.metadata.task == "field_extraction"
            raise InputError(
                f"{self.model.path} reads receipts, not graphs: use extract, or Extractor"
                if receipts
                else f"{self.model.path} takes {', '.join(foreign)}, which a graph does "
                "not have: run it with open_session, or export it with PyG's names"
            )
        self.interpreter = Interpreter(self.model.metadata)
        self._quick_check, self._lanes = quick_check(self.schema), Lanes(self.model)
        heavy = self.model.metadata.live_bytes.get(EDGES, 0) > _LIGHT_EDGE
        rows = _BATCH_ROWS[self.model.device] * (1 if heavy or self.model.kernels == "off" else 4)
        self.batch_rows = min(rows, self.model.most_rows)

    @property
    def classes(self) -> list[Any]:
        """What the columns of `scores` stand for."""
        return self.interpreter.classes.tolist()

    def predict(self, graphs: Graph | Iterable[Any], *, embeddings: bool = False) -> list[Result]:
        """A result for each graph, in order. A bad graph raises a `ValueError` that names it.

        Graphs may also be PyG `Data`, NetworkX graphs, or mappings with PyG's keys.
        """
        given: Any = graphs if type(graphs) is list or not is_one_graph(graphs) else [graphs]
        ids, checked, lazy = [], [], not isinstance(given, list | tuple)
        for value in given:
            ids.append(None)
            try:
                graph = as_graph(value, self.schema)
                ids[-1] = graph.id
                arrays = self.check(graph)
            except ValueError as error:
                raise _naming(error, len(ids) - 1, ids[-1]) from None
            # A generator may fill the same arrays again for its next graph.
            checked.append({name: a.copy() for name, a in arrays.items()} if lazy else arrays)
        results = []
        for name, result in zip(ids, self.answer(checked, embeddings), strict=True):
            if isinstance(result, ValueError):
                raise _naming(result, len(results), name)
            result.id = name
            results.append(result)
        return results

    def check(self, graph: Graph) -> Arrays:
        """The graph as the model's arrays, or a `ValueError` with the place and the cause."""
        arrays = self._quick_check(graph) or self.schema.check(graph)
        if rows_of(arrays) > self.batch_rows and self.model.device == "cpu":
            check_memory(bytes_needed(self.model.metadata, arrays, self.model.kernels != "off"))
        return arrays

    def answer(
        self, graphs: Sequence[Arrays], embeddings: bool = False
    ) -> list[Result | ValueError]:
        """Results for checked graphs. If a batch fails, only the graph at fault gets the error."""
        names = self.interpreter.wanted(embeddings)
        return self._each_group(graphs, lambda model, group: self._run(model, group, names))

    def start(
        self, graphs: Sequence[Arrays], embeddings: bool, executor: Executor
    ) -> Callable[[], list[Result | ValueError]]:
        """`answer` in two halves, with the model left to `executor` in between.

        All Python stays on the caller's thread, so the model's never waits long for the GIL.
        """
        names, started = self.interpreter.wanted(embeddings), []
        for group in self._fill(graphs, map(rows_of, graphs), self.batch_rows):
            batch = Batch(group, self.schema)
            started.append((group, batch, executor.submit(self.model.run, batch.inputs, names)))
        return lambda: [
            result
            for group, batch, future in started
            for result in self._finish(group, batch, future.result, names)
        ]

    def _each_group(
        self, graphs: Sequence[Arrays], run: Callable[[Model, Sequence[Arrays]], Sequence[T]]
    ) -> list[T]:
        """Small graphs are shared out evenly among the lanes. A large one takes every thread."""
        lanes, budget = self._lanes.count, self.batch_rows
        if len(graphs) == 1:
            return list(run(self.model, graphs))
        sizes = [*map(rows_of, graphs)]
        total, largest = sum(sizes), max(sizes, default=0)
        if (
            lanes == 1
            or total < _LEAST_SHARED_ROWS
            or largest > min(total / lanes, _MOST_LANE_ROWS)
        ):
            return [
                r for group in self._fill(graphs, sizes, budget) for r in run(self.model, group)
            ]
        parts = lanes * math.ceil(total / lanes / budget)
        groups = list(self._fill(graphs, sizes, total / parts + largest - 1))
        return [result for results in self._lanes.map(run, groups) for result in results]

    def _run(
        self, model: Model, graphs: Sequence[Arrays], names: list[str]
    ) -> Sequence[Result | ValueError]:
        batch = Batch(graphs, self.schema)
        return self._finish(graphs, batch, lambda: model.run(batch.inputs, names), names)

    def _finish(
        self,
        graphs: Sequence[Arrays],
        batch: Batch,
        outputs: Callable[[], Arrays],
        names: list[str],
    ) -> Sequence[Result | ValueError]:
        try:
            return self.interpreter.results(batch, outputs())
        except ValueError as error:
            if len(graphs) == 1:
                return [error]
        half = len(graphs) // 2
        return [
            r for part in (graphs[:half], graphs[half:]) for r in self._run(self.model, part, names)
        ]

    def _fill(
        self, graphs: Sequence[Arrays], sizes: Iterable[int], budget: float
    ) -> Iterator[Sequence[Arrays]]:
        """Runs of graphs that fit the budget. A larger graph goes alone, and whole."""
        budget = budget if self.model.metadata.mergeable else 0
        start = rows = 0
        for at, size in enumerate(sizes):
            if rows + size > budget and at > start:
                yield graphs[start:at]
                start, rows = at, 0
            rows += size
        if graphs:
            yield graphs[start:]


def _naming(error: ValueError, number: int, name: object) -> ValueError:
    return type(error)(f"graph {number if name is None else repr(name)}: {error}")
