"""One thread for each model, which takes whatever is waiting, up to a budget, and runs it."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Condition, Thread
from typing import Any, Generic, TypeVar

from . import metrics

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Waiting:
    items: Sequence[Any]
    size: int
    future: Future


class Batcher(Generic[T]):
    """Nothing waits for company: batches form only from what arrives while the model is busy."""

    def __init__(self, name: str, run: Callable[[list[Any]], Sequence[T]], budget: int) -> None:
        self._run, self._budget = run, budget
        self._sizes = metrics.BATCH.labels(name)
        self._queue: deque[_Waiting] = deque()
        self._arrival = Condition()
        Thread(target=self._work, name=name, daemon=True).start()

    def submit(self, items: Sequence[Any], size: int) -> "asyncio.Future[Sequence[T]]":
        """A result for each item. Cancelling it drops the work, if that has not begun."""
        waiting = _Waiting(items, size, Future())
        with self._arrival:
            self._queue.append(waiting)
            self._arrival.notify()
        return asyncio.wrap_future(waiting.future)

    def _work(self) -> None:
        while True:
            if batch := self._take():
                self._sizes.observe(sum(len(waiting.items) for waiting in batch))
                self._answer(batch)
            del batch  # Or the last request's arrays stay alive while the server idles.

    def _take(self) -> list[_Waiting]:
        batch, size = [], 0
        with self._arrival:
            self._arrival.wait_for(lambda: self._queue)
            while self._queue and (not batch or size + self._queue[0].size <= self._budget):
                if (waiting := self._queue.popleft()).future.set_running_or_notify_cancel():
                    batch.append(waiting)
                    size += waiting.size
        return batch

    def _answer(self, batch: list[_Waiting]) -> None:
        try:
            results = iter(self._run([item for waiting in batch for item in waiting.items]))
        except Exception as error:  # The thread has to outlive any one request.
            if len(batch) == 1:
                batch[0].future.set_exception(error)
            else:
                for waiting in batch:
                    self._answer([waiting])
            return
        for waiting in batch:
            waiting.future.set_result([next(results) for _ in waiting.items])
