"""Checks graphs, merges them into batches, runs the model, and gives each graph its result."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

from ..base.errors import InputError, OutOfMemoryError
from ..graphs import Batch, Graph
from ..graphs.checker import Checker
from ..graphs.containers import is_one_graph
from ..graphs.conversion import from_networkx, is_networkx
from ..graphs.graph import checked_id
from ..graphs.molecules import featurised, id_of
from ..graphs.schema import PAIRS, Arrays
from . import native
from .memory import bytes_needed, check_memory, rows_that_always_fit
from .model import Model
from .parallel import ParallelRunner
from .precision import Precision
from .results import OutputDecoder, Result
from .session import Device

# Nodes and edges in one run: on a CPU few enough to stay in cache, on a GPU enough to fill it.
_BATCH_ROWS = {"cpu": 4096, "cuda": 2**21}
_LIGHT_EDGE_BYTES = 128  # A model that keeps no more for each edge fits four times the rows.
_MIN_ROWS_FOR_THREADS = 8192  # Fewer would be done before another thread is awake.
_MAX_ROWS_FOR_ONE_THREAD = 2**16  # Threads share a larger graph, and memory is checked for one.

Outcome = Result | InputError


class Predictor:
    """Runs an exported model on graphs. No graph's result depends on the others."""

    def __init__(
        self,
        path: str | os.PathLike[str] | Model,
        device: Device = "auto",
        threads: int | None = None,
        *,
        precision: Precision = "fp32",
    ) -> None:
        if not isinstance(path, Model):
            path = Model(path, device, threads, precision=precision)
        self.model = path
        metadata = self.model.metadata
        if metadata.receipts is not None:
            raise InputError(
                f"{self.model.path} reads receipts, not graphs: use extract, or Extractor"
            )
        self.schema = schema = metadata.schema
        self.decoder = OutputDecoder(metadata)
        self.batch_rows = _rows_for_a_batch(self.model)
        self._can_merge = metadata.mergeable and self.schema.merge_obstacle() is None
        self._checker = Checker(
            schema.inputs, schema.most_nodes, schema.frozen, warn_of_unused=True
        )
        self._rows_of = schema.axes.rows
        self._has_kernels = self.model.kernels != native.OFF
        self._rows_that_fit = rows_that_always_fit(metadata, self._has_kernels)
        self._parallel = ParallelRunner(self.model)

    @property
    def classes(self) -> list[Any]:
        """What the columns of `scores` stand for."""
        return self.decoder.classes.tolist()

    @property
    def interpreter(self) -> OutputDecoder:
        """Another name for `decoder`."""
        return self.decoder

    @property
    def parallel_batches(self) -> int:
        """How many batches `answer` can run side by side, each on a thread of its own."""
        return self._parallel.threads

    lane_count = parallel_batches

    def predict(self, graphs: Graph | Iterable[Any], *, embeddings: bool = False) -> list[Result]:
        """Return a result for each graph, in order.

        A graph is a `Graph`, a NetworkX graph, or what the module's `forward` takes for one graph:
        a PyG `Data` or `HeteroData`, another object with tensors, or a mapping of its arguments.
        A model that was trained on molecules takes a SMILES, alone or under the key `smiles`.

        Raises:
            InputError: A graph is bad. The message names it.
            ModelError: The machine or the model failed.
        """
        given: Any = graphs if type(graphs) is list or not is_one_graph(graphs) else [graphs]
        ids, checked = self._check_all(given)
        rows = list(map(self._rows_of, checked))
        for number, count in enumerate(rows):
            if count > self._rows_that_fit:
                try:
                    self._check_memory(checked[number])
                except InputError as error:
                    raise _with_graph_name(error, number, ids[number]) from None
        results = []
        for graph_id, outcome in zip(ids, self._answer(checked, rows, embeddings), strict=True):
            if isinstance(outcome, InputError):
                raise _with_graph_name(outcome, len(results), graph_id)
            outcome.id = graph_id
            results.append(outcome)
        return results

    def check(
        self, graph: Any, max_nodes: int | None = None, max_edges: int | None = None
    ) -> Arrays:
        """Return one graph as the model's arrays, or raise an `InputError` with place and cause.

        `max_nodes` and `max_edges` count all types together. Past them, or past the memory that
        is free, the error is a `TooLargeError`.
        """
        arrays = self._checker.check(self._as_record(graph), max_nodes, max_edges)
        if self._rows_of(arrays) > self._rows_that_fit:
            self._check_memory(arrays)
        return arrays

    def answer(self, graphs: Sequence[Arrays], embeddings: bool = False) -> list[Outcome]:
        """Return a result for each checked graph, or the `InputError` that it causes in the model.

        A `ModelError` is no graph's fault, and is raised.
        """
        return self._answer(graphs, list(map(self._rows_of, graphs)), embeddings)

    def start(
        self, graphs: Sequence[Arrays], embeddings: bool, executor: Executor
    ) -> Callable[[], list[Outcome]]:
        """Start the model on `executor`, and return a function that waits and gives `answer`.

        All Python stays on the caller's thread, so the model's never waits long for the GIL.
        """
        names = self.decoder.wanted(embeddings)
        started = []
        for group in self._groups(graphs, map(self._rows_of, graphs), self.batch_rows):
            batch = Batch(group, self.schema)
            started.append((group, batch, executor.submit(self.model.run, batch.inputs, names)))

        def finish() -> list[Outcome]:
            outcomes: list[Outcome] = []
            for group, batch, future in started:
                outcomes += self._decode(self.model, group, batch, future.result, names)
            return outcomes

        return finish

    def _as_record(self, graph: Any) -> Any:
        if self.schema.molecule_features:
            graph = featurised(graph, self.schema.molecule_features)
        if type(graph) is not dict and type(graph) is not Graph and is_networkx(type(graph)):
            graph = from_networkx(graph, self.schema)
        return self._checker.finder.as_record(graph)

    def _check_all(self, graphs: Iterable[Any]) -> tuple[list[Any], list[Arrays]]:
        """Return the graphs' ids and their arrays."""
        ids, checked = [], []
        has_ids = "id" not in self.schema.inputs
        may_reuse_arrays = not isinstance(graphs, list | tuple)  # A generator may refill them.
        for graph in graphs:
            graph_id = None
            try:
                if self.schema.molecule_features:  # So that a bad SMILES is named by its id.
                    graph_id = checked_id(id_of(graph))
                record = self._as_record(graph)
                if has_ids and "id" in record:
                    graph_id = checked_id(record["id"])
                arrays = self._checker.check(record)
            except InputError as error:
                raise _with_graph_name(error, len(ids), graph_id) from None
            if may_reuse_arrays:
                arrays = {name: array.copy() for name, array in arrays.items()}
            ids.append(graph_id)
            checked.append(arrays)
        return ids, checked

    def _check_memory(self, arrays: Arrays) -> None:
        if self.model.device == "cpu":
            sizes = self.schema.sizes(arrays)
            check_memory(bytes_needed(self.model.metadata, sizes, self._has_kernels))

    def _answer(self, graphs: Sequence[Arrays], rows: list[int], embeddings: bool) -> list[Outcome]:
        """Share small graphs out evenly among the threads. A large one takes every thread."""
        run = partial(self._run, names=self.decoder.wanted(embeddings))
        threads, total, largest = self._parallel.threads, sum(rows), max(rows, default=0)
        is_worth_sharing = threads > 1 and total >= _MIN_ROWS_FOR_THREADS
        if is_worth_sharing and largest <= min(total / threads, _MAX_ROWS_FOR_ONE_THREAD):
            batches = threads * math.ceil(total / threads / self.batch_rows)
            groups = list(self._groups(graphs, rows, total / batches + largest - 1))
            answers = self._parallel.map(run, groups)
        else:
            answers = [
                run(self.model, group) for group in self._groups(graphs, rows, self.batch_rows)
            ]
        return [outcome for outcomes in answers for outcome in outcomes]

    def _groups(
        self, graphs: Sequence[Arrays], rows: Iterable[int], max_rows: float
    ) -> Iterator[Sequence[Arrays]]:
        """Yield runs of graphs with at most `max_rows` rows. A larger graph goes alone."""
        if not self._can_merge:
            yield from ([graph] for graph in graphs)
            return
        start = rows_so_far = 0
        for at, count in enumerate(rows):
            if rows_so_far + count > max_rows and at > start:
                yield graphs[start:at]
                start, rows_so_far = at, 0
            rows_so_far += count or 1
        if graphs:
            yield graphs[start:]

    def _run(self, model: Model, graphs: Sequence[Arrays], names: list[str]) -> Sequence[Outcome]:
        try:
            batch = Batch(graphs, self.schema)
        except MemoryError as error:
            raise OutOfMemoryError(f"out of memory while merging graphs: {error}") from None
        return self._decode(model, graphs, batch, partial(model.run, batch.inputs, names), names)

    def _decode(
        self,
        model: Model,
        graphs: Sequence[Arrays],
        batch: Batch,
        get_outputs: Callable[[], Arrays],
        names: list[str],
    ) -> Sequence[Outcome]:
        """Return a batch's results. If it fails, run its halves, down to the graph at fault."""
        try:
            return self.decoder.results(batch, get_outputs())
        except InputError as error:
            if len(graphs) == 1:
                return [error]
        except OutOfMemoryError:
            if len(graphs) == 1:
                raise
        half = len(graphs) // 2
        return [*self._run(model, graphs[:half], names), *self._run(model, graphs[half:], names)]


def _rows_for_a_batch(model: Model) -> int:
    """Return how many nodes and edges to merge for one run."""
    metadata = model.metadata
    edge_types = [axis for axis in metadata.schema.axes.edges if axis != PAIRS]
    edge_bytes = max((metadata.live_bytes.get(axis, 0) for axis in edge_types), default=0)
    rows = _BATCH_ROWS[model.device]
    if edge_bytes <= _LIGHT_EDGE_BYTES and model.kernels != native.OFF:
        rows *= 4
    if model.device == "cpu":
        rows *= max(len(edge_types), 1)  # An op works on one type, so only that must fit in cache.
    return min(rows, model.most_rows)


def _with_graph_name(error: InputError, number: int, graph_id: object) -> InputError:
    return type(error)(f"graph {number if graph_id is None else repr(graph_id)}: {error}")
