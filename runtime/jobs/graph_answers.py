"""Runs a stream of records through a `Predictor`, and reads ahead while the model works."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ...base.errors import InputError
from ...graphs.molecules import SMILES, smiles_of
from ...graphs.records import Record
from ...graphs.schema import EDGES, Arrays
from ..predictor import Predictor
from ..results import Result

_MIN_CHUNK_BATCHES = 8
_CHUNK_BATCHES_PER_THREAD = 2
# What a graph and a failure add to a chunk apart from their rows, so that every chunk ends.
_GRAPH_OVERHEAD_ROWS, _FAILURE_ROWS = 8, 64


@dataclass(slots=True)
class GraphAnswer:
    """A record with its checked arrays and its result, or with its error."""

    record: Record
    is_for_edges: bool = False  # Whether the model predicts for each edge.
    arrays: Arrays | None = None
    result: Result | None = None
    error: str | None = None
    smiles: str | None = None  # As it was given, if the model takes molecules.

    @property
    def place(self) -> str:
        """Where the record stands in the input."""
        return self.record.place

    @property
    def warnings(self) -> list[str] | None:
        """The result's warnings, if it has any."""
        return self.result.warnings if self.result else None

    def fail(self, cause: object) -> None:
        """Set the error, with the record's place in front."""
        self.error = f"{self.place}: {cause}"

    def node_ids(self) -> list[Any] | None:
        """Return the user's names for the nodes, if the input had any."""
        ids = self.record.node_ids
        return ids if ids is None or isinstance(ids, list) else ids.to_pylist()

    def to_json(self) -> dict[str, Any]:
        """Return the answer's line of JSON Lines."""
        line = {"id": self.record.id}
        if self.smiles is not None:
            line[SMILES] = self.smiles
        if self.result is None or self.arrays is None:
            return line | {"error": self.error}
        line |= self.result.to_json() | {"id": self.record.id}
        if (ids := self.node_ids()) is not None:
            line["nodes"] = ids
            if self.is_for_edges and "edge_index" in self.arrays:
                edges = self.arrays["edge_index"].T.tolist()
                line["edges"] = [[ids[source], ids[target]] for source, target in edges]
        return line


def answer_records(
    predictor: Predictor, records: Iterable[Record], embeddings: bool
) -> Generator[list[GraphAnswer], None, None]:
    """Yield an answer for every record, in order and in chunks. A `ModelError` is raised.

    While a background thread shares one chunk among the predictor's threads, the caller's thread
    writes the chunk before it and reads the next. So at most three are in memory.
    """
    background = ThreadPoolExecutor(1)
    previous = None
    try:
        for chunk in _checked_chunks(predictor, records):
            current = background.submit(_run_model, predictor, chunk, embeddings)
            if previous is not None:
                yield previous.result()
            previous = current
        if previous is not None:
            yield previous.result()
    finally:
        background.shutdown(cancel_futures=True)


def _run_model(
    predictor: Predictor, chunk: list[GraphAnswer], embeddings: bool
) -> list[GraphAnswer]:
    """Give each checked answer of `chunk` a result or an error, and return `chunk`."""
    checked = [answer for answer in chunk if answer.arrays is not None]
    graphs = [answer.arrays for answer in chunk if answer.arrays is not None]
    for answer, result in zip(checked, predictor.answer(graphs, embeddings), strict=True):
        if isinstance(result, Result):
            answer.result = result
        else:
            answer.fail(result)
    return chunk


def _checked_chunks(predictor: Predictor, records: Iterable[Record]) -> Iterator[list[GraphAnswer]]:
    """Check each record, and yield the answers, not yet run, in chunks of a few batches."""
    batches = max(_MIN_CHUNK_BATCHES, _CHUNK_BATCHES_PER_THREAD * predictor.parallel_batches)
    max_rows = batches * predictor.batch_rows
    is_for_edges = predictor.decoder.level == EDGES
    chunk, rows = [], 0
    for record in records:
        answer = GraphAnswer(record, is_for_edges)
        if record.graph is None:
            answer.fail(record.error)
        else:
            if predictor.schema.molecule_features:
                smiles = smiles_of(record.graph)
                answer.smiles = smiles if isinstance(smiles, str) else None
            try:
                answer.arrays = predictor.check(record.graph)
            except InputError as error:
                answer.fail(error)
        chunk.append(answer)
        if answer.arrays is None:
            rows += _FAILURE_ROWS
        else:
            rows += predictor.schema.rows(answer.arrays) + _GRAPH_OVERHEAD_ROWS
        if rows >= max_rows:
            yield chunk
            chunk, rows = [], 0
    if chunk:
        yield chunk
