"""Runs a stream of records through a `Predictor`, reading ahead while the model works."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ...graphs.batch import Batch
from ...graphs.ready import Ready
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
    """Small graphs have their values checked together, and one by one only if that fails."""
    ready = Ready(predictor.schema)

    def check(answer: GraphAnswer) -> None:
        answer.arrays = None
        try:
            if answer.record.graph is None:
                raise ValueError(answer.record.error)
            answer.arrays = predictor.check(answer.record.graph)
        except ValueError as error:
            answer.fail(error)

    def settle(unchecked: list[GraphAnswer]) -> None:
        if (
            unchecked
            and not Batch([a.arrays or {} for a in unchecked], predictor.schema).is_sound()
        ):
            for answer in unchecked:
                check(answer)

    chunk, unchecked, rows = [], [], 0
    for record in records:
        arrays = ready.arrays(record.graph)
        chunk.append(answer := GraphAnswer(record, arrays, level=predictor.interpreter.level))
        if arrays and rows_of(arrays) <= predictor.batch_rows:
            unchecked.append(answer)
        else:
            check(answer)
        rows += rows_of(answer.arrays) + 8 if answer.arrays else _ROWS_OF_A_FAILURE
        if rows >= _BATCHES_A_CHUNK * predictor.batch_rows:
            settle(unchecked)
            yield chunk
            chunk, unchecked, rows = [], [], 0
    if chunk:
        settle(unchecked)
        yield chunk
