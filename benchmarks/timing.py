"""What the benchmarks share: interleaved timing, peak memory, and Markdown tables."""

import platform
import re
import statistics
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import psutil


def interleaved(
    runs: Mapping[str, Callable[[], Any]], seconds: float = 2.0, least: int = 3
) -> dict[str, float]:
    """Each run's median time in milliseconds. They take turns, so that noise falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    deadline, rounds = time.monotonic() + seconds, 0
    while rounds < least or time.monotonic() < deadline:
        rounds += 1
        for name, run in runs.items():
            # A turn is long enough to warm the caches, and to outlast the last one's idle threads.
            turn, taken = time.monotonic() + 0.12, []
            while not taken or time.monotonic() < turn:
                began = time.perf_counter()
                run()
                taken.append(time.perf_counter() - began)
            times[name].append(statistics.median(taken[len(taken) // 2 :]))
    return {name: 1000 * statistics.median(taken) for name, taken in times.items()}


class PeakMemory:
    """The largest resident size of a process and its children while the block runs, in MB."""

    def __init__(self, pid: int | None = None) -> None:
        self._process, self._stop = psutil.Process(pid), threading.Event()
        self.before = self.peak = self._now()

    def __enter__(self) -> "PeakMemory":
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stop.wait(0.05):
            self.peak = max(self.peak, self._now())

    def _now(self) -> float:
        try:
            family = [self._process, *self._process.children()]
            return sum(process.memory_info().rss for process in family) / 2**20
        except psutil.Error:
            return 0


def machine() -> str:
    """Return the name of the processor."""
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return name[1] if name else platform.processor()


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    def show(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
        return str(cell)

    print(f"| {' | '.join(map(show, cells))} |", flush=True)
