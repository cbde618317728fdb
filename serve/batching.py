"""Runs a model on a thread of its own, in batches of whatever requests are waiting."""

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
class _Submission:
    """One request's items, their total size, and the future that gets their results."""

    items: Sequence[Any]
    size: int
    future: Future


class Batcher(Generic[T]):
    """A queue of requests, and the thread that answers them.

    No request waits for a batch to fill: batches form from what arrives while the model is busy.

    Args:
        name: The model's name, for the metrics.
        run: Returns a result for each item of a batch.
        budget: The largest total size of a batch. A larger request runs alone.
    """

    def __init__(self, name: str, run: Callable[[list[Any]], Sequence[T]], budget: int) -> None:
        self._run = run
        self._budget = budget
        self._batch_sizes = metrics.BATCH.labels(name)
        self._queue: deque[_Submission] = deque()
        self._arrival = Condition()
        Thread(target=self._work, name=name, daemon=True).start()

    def submit(self, items: Sequence[Any], size: int) -> "asyncio.Future[Sequence[T]]":
        """Return a future of each item's result. Cancelling it drops work that has not begun."""
        submission = _Submission(items, size, Future())
        with self._arrival:
            self._queue.append(submission)
            self._arrival.notify()
        return asyncio.wrap_future(submission.future)

    def _work(self) -> None:
        while True:
            # No variable holds the batch, so its arrays are freed while the thread waits.
            self._answer(self._take_batch())

    def _take_batch(self) -> list[_Submission]:
        """Wait for requests, and take as many as fit the budget."""
        batch = []
        size = 0
        with self._arrival:
            while not batch:
                self._arrival.wait_for(lambda: self._queue)
                while self._queue and (not batch or size + self._queue[0].size <= self._budget):
                    submission = self._queue.popleft()
                    if submission.future.set_running_or_notify_cancel():
                        batch.append(submission)
                        size += submission.size
        self._batch_sizes.observe(sum(len(submission.items) for submission in batch))
        return batch

    def _answer(self, batch: list[_Submission]) -> None:
        """Run a batch. If it fails, run each request alone, so that only the cause of it fails."""
        try:
            results = iter(self._run([item for submission in batch for item in submission.items]))
            answers = [[next(results) for _ in submission.items] for submission in batch]
        except Exception as error:  # The thread has to outlive any one request.
            if len(batch) == 1:
                batch[0].future.set_exception(error)
                return
        else:
            for submission, answer in zip(batch, answers, strict=True):
                submission.future.set_result(answer)
            return
        # This is outside the `except` block, whose traceback keeps the failed run's memory.
        for submission in batch:
            self._answer([submission])
