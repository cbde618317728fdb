"""Runs small batches side by side, each on one thread.

Threads that share one small batch pass its tensors between their caches at every op, and wait for
each other's Python. A thread with a batch of its own does neither.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

from ..base.errors import InputError, ModelError
from .model import Model

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MAX_FILE_BYTES = 2**26  # A second session holds the weights again, so a larger file gets none.


class ParallelRunner:
    """Shares work on one model among threads.

    Attributes:
        threads: How many items are worked on at once.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._pool: ThreadPoolExecutor | None = None
        self._pool_process_id = 0
        cores = _usable_cores()
        self.threads = min(model.threads or cores, cores) if model.device == "cpu" else 1

    def map(self, work: Callable[[Model, Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """Return `work(model, item)` for each item, in order. That model keeps to one thread."""
        model = self._single_threaded if self.threads > 1 and len(items) > 1 else None
        if model is None:
            return [work(self._model, item) for item in items]
        waiting = iter(list(enumerate(items)))  # The threads take their items from one iterator.
        answers: dict[int, Answer] = {}

        def work_until_done() -> None:
            try:
                for number, item in waiting:
                    answers[number] = work(model, item)
            finally:
                list(waiting)  # After an error or an interrupt, this stops the other threads too.

        other_threads = min(self.threads, len(items)) - 1
        others = [self._executor().submit(work_until_done) for _ in range(other_threads)]
        work_until_done()
        for other in others:
            if not other.cancel():
                other.result()
        return [answers[number] for number in range(len(items))]

    def _executor(self) -> ThreadPoolExecutor:
        if self._pool is None or self._pool_process_id != os.getpid():  # A fork keeps no threads.
            self._pool = ThreadPoolExecutor(self.threads - 1)
            self._pool_process_id = os.getpid()
        return self._pool

    @cached_property
    def _single_threaded(self) -> Model | None:
        """A second session, unless the file is large, or is no longer the one that was loaded."""
        first = self._model
        if first.stamp.size > _MAX_FILE_BYTES:
            return None
        try:
            second = Model(first.path, "cpu", 1, first.kernels, precision=first.precision)
        except (InputError, ModelError):
            return None
        return second if second.stamp == first.stamp else None


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
