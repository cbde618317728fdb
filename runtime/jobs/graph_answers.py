"""Runs a stream of records through a `Predictor`, reading ahead while the model works."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ...base.errors import InputError
from ...graphs.records import Record
from ...graphs.schema import EDGES, Arrays
from ..predictor import Predictor, rows_of
from ..results import Result

_BATCHES_A_CHUNK = 8
_ROWS_OF_A_FAILURE = 64


@dataclass(slots=True)
class GraphAnswer:
    record: Record
    arrays: Arrays | None = None
    result: Result | None = None
    error: str | None = None
    level: object = None

    def fail(self, cause: object) -> None:
        self.error = f"{self.record.place}: {cause}"

    def node_ids(self) -> list[Any] | None:
        ids = self.record.node_ids
        return ids if ids is None or isinstance(ids, list) else ids.to_pylist()

    def to_json(self) -> dict[str, Any]:
        if self.result is None or self.arrays is None:
            return {"id": self.record.id, "error": self.error}
        line = self.result.to_json() | {"id": self.record.id}
        if (ids := self.node_ids()) is not None:
            line["nodes"] = ids
            if self.level == EDGES:
                line["edges"] = [[ids[u], ids[v]] for u, v in self.arrays["edge_index"].T.tolist()]
        return line


def answer_records(
    predictor: Predictor, records: Iterable[Record], embeddings: bool
) -> Iterator[list[GraphAnswer]]:
    """An answer for every record, in order. At most three chunks are in memory."""

    def start(chunk: list[GraphAnswer], executor: Executor) -> Callable[[], list[GraphAnswer]]:
        good = [answer for answer in chunk if answer.arrays is not None]
        results = predictor.start([answer.arrays or {} for answer in good], embeddings, executor)

        def finish() -> list[GraphAnswer]:
            for answer, result in zip(good, results(), strict=True):
                if isinstance(result, ValueError):
                    answer.fail(result)
                else:
                    answer.result = result
            return chunk

        return finish

    with ThreadPoolExecutor(1) as model_thread:
        running = deque()
        for chunk in _checked_chunks(predictor, records):
            running.append(start(chunk, model_thread))
            if len(running) > 1:
                yield running.popleft()()
        yield from (finish() for finish in running)


def _checked_chunks(predictor: Predictor, records: Iterable[Record]) -> Iterator[list[GraphAnswer]]:
    chunk, rows = [], 0
    for record in records:
        chunk.append(answer := GraphAnswer(record, level=predictor.interpreter.level))
        try:
            if record.graph is None:
                raise InputError(record.error)
            answer.arrays = predictor.check(record.graph)
        except ValueError as error:
            answer.fail(error)
        rows += rows_of(answer.arrays) + 8 if answer.arrays else _ROWS_OF_A_FAILURE
        if rows >= _BATCHES_A_CHUNK * predictor.batch_rows:
            yield chunk
            chunk, rows = [], 0
    if chunk:
        yield chunk
