"""Graphs in, results out."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any

from ..graphs import Batch, Graph
from ..graphs.conversion import as_graph, is_one_graph
from ..graphs.schema import Arrays
from .memory import bytes_needed, check_memory
from .model import Model
from .results import Interpreter, Result
from .session import Device

# Nodes and edges in one run: on a CPU few enough to stay in cache, on a GPU enough to fill it.
_BATCH_ROWS = {"cpu": 4096, "cuda": 2**21}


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
            raise ValueError(
                f"{self.model.path} reads receipts, not graphs: use extract, or Extractor"
                if receipts
                else f"{self.model.path} takes {', '.join(foreign)}, which a graph does "
                "not have: run it with open_session, or export it with PyG's names"
            )
        self.interpreter = Interpreter(self.model.metadata)
        self.batch_rows = min(_BATCH_ROWS[self.model.device], self.model.most_rows)

    @property
    def classes(self) -> list[Any]:
        """What the columns of `scores` stand for."""
        return self.interpreter.classes.tolist()

    def predict(self, graphs: Graph | Iterable[Any], *, embeddings: bool = False) -> list[Result]:
        """A result for each graph, in order. A bad graph raises a `ValueError` that names it.

        Graphs may also be PyG `Data`, NetworkX graphs, or mappings with PyG's keys.
        """
        self.interpreter.wanted(embeddings)
        given: Any = [graphs] if is_one_graph(graphs) else graphs
        ids, checked = [], []
        for value in given:
            ids.append(None)
            try:
                graph = as_graph(value, self.schema)
                ids[-1] = graph.id
                checked.append(self.check(graph))
            except ValueError as error:
                raise _naming(error, len(ids) - 1, ids[-1]) from None
        results = []
        for name, result in zip(ids, self.answer(checked, embeddings), strict=True):
            if isinstance(result, ValueError):
                raise _naming(result, len(results), name)
            result.id = name
            results.append(result)
        return results

    def check(self, graph: Graph) -> Arrays:
        """The graph as the model's arrays, or a `ValueError` with the place and the cause."""
        arrays = self.schema.check(graph)
        if rows_of(arrays) > self.batch_rows and self.model.device == "cpu":
            check_memory(bytes_needed(self.model.metadata, arrays, self.model.kernels != "off"))
        return arrays

    def answer(
        self, graphs: Sequence[Arrays], embeddings: bool = False
    ) -> list[Result | ValueError]:
        """Results for checked graphs. If a batch fails, only the graph at fault gets the error."""
        names = self.interpreter.wanted(embeddings)
        return [result for group in self._fill(graphs) for result in self._run(group, names)]

    def start(
        self, graphs: Sequence[Arrays], embeddings: bool, executor: Executor
    ) -> Callable[[], list[Result | ValueError]]:
        """`answer` in two halves, with the model left to `executor` in between.

        All Python stays on the caller's thread, so the model's never waits long for the GIL.
        """
        names, started = self.interpreter.wanted(embeddings), []
        for group in self._fill(graphs):
            batch = Batch(group, self.schema)
            started.append((group, batch, executor.submit(self.model.run, batch.inputs, names)))
        return lambda: [
            result
            for group, batch, future in started
            for result in self._finish(group, batch, future.result, names)
        ]

    def _run(self, graphs: Sequence[Arrays], names: list[str]) -> Sequence[Result | ValueError]:
        batch = Batch(graphs, self.schema)
        return self._finish(graphs, batch, lambda: self.model.run(batch.inputs, names), names)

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
        return [*self._run(graphs[:half], names), *self._run(graphs[half:], names)]

    def _fill(self, graphs: Sequence[Arrays]) -> Iterator[Sequence[Arrays]]:
        """Runs of graphs that fit the budget. A larger graph goes alone, and whole."""
        budget = self.batch_rows if self.model.metadata.mergeable else 0
        start = rows = 0
        for at, graph in enumerate(graphs):
            size = rows_of(graph)
            if rows + size > budget and at > start:
                yield graphs[start:at]
                start, rows = at, 0
            rows += size
        if graphs:
            yield graphs[start:]


def _naming(error: ValueError, number: int, name: object) -> ValueError:
    return type(error)(f"graph {number if name is None else repr(name)}: {error}")
