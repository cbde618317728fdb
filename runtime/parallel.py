"""Runs small batches side by side, one to a thread.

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

T = TypeVar("T")
R = TypeVar("R")

_MOST_BYTES = 2**26  # Of a file whose weights may be held twice.


class Lanes:
    def __init__(self, model: Model) -> None:
        self._model, self._process, self._pool = model, 0, None
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.count = min(model.threads or cores or 1, cores or 1) if model.device == "cpu" else 1

    def map(self, work: Callable[[Model, T], R], items: Sequence[T]) -> list[R]:
        """`work` on each item, in order. It is given a model that keeps to one thread."""
        single = self._single if self.count > 1 and len(items) > 1 else None
        if single is None:
            return [work(self._model, item) for item in items]
        if self._pool is None or self._process != os.getpid():  # Threads do not survive a fork.
            self._pool, self._process = ThreadPoolExecutor(self.count - 1), os.getpid()
        waiting, done = iter(list(enumerate(items))), {}

        def drain() -> None:
            try:
                for at, item in waiting:
                    done[at] = work(single, item)
            finally:
                list(waiting)  # After an error or an interrupt, the other lanes stop too.

        others = [self._pool.submit(drain) for _ in range(min(self.count, len(items)) - 1)]
        drain()
        for other in others:
            if not other.cancel():
                other.result()
        return [done[at] for at in range(len(items))]

    @cached_property
    def _single(self) -> Model | None:
        """A second session, unless the file is large, or is no longer the one that was loaded."""
        model = self._model
        try:
            if model.stamp[0] <= _MOST_BYTES:
                single = Model(model.path, "cpu", 1, model.kernels)
                return single if single.stamp == model.stamp else None
        except (InputError, ModelError):
            return None
