"""Prometheus metrics, summed over the workers."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

_REGISTRY = CollectorRegistry()

REQUESTS = Counter(
    "gnnserve_requests", "Requests answered.", ["route", "status"], registry=_REGISTRY
)
REFUSALS = Counter("gnnserve_refusals", "Requests refused.", ["status"], registry=_REGISTRY)
FAULTS = Counter(
    "gnnserve_faults",
    "Requests that failed through no fault of the caller's.",
    ["cause"],
    registry=_REGISTRY,
)
for _cause in ("model", "memory", "bug"):
    FAULTS.labels(_cause)  # Each starts at zero, so that an alert on its rate sees the first one.
LATENCY = Histogram(
    "gnnserve_request_seconds",
    "From a request's arrival to its answer.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
    registry=_REGISTRY,
)
BATCH = Histogram(
    "gnnserve_batch_size",
    "Graphs taken from the queue together.",
    ["model"],
    buckets=[2**power for power in range(12)],
    registry=_REGISTRY,
)
QUERIES = Counter(
    "gnnserve_queries",
    "Queries of a stored graph that were answered.",
    ["model", "method"],
    registry=_REGISTRY,
)
QUEUE = Gauge(
    "gnnserve_queue_depth",
    "Requests accepted whose answers have not yet been sent.",
    multiprocess_mode="livesum",
    registry=_REGISTRY,
)


def record_request(route: str, status: int, seconds: float) -> None:
    counter, latency = _request_metrics(route, status)
    counter.inc()
    latency.observe(seconds)


@cache  # Looking labels up costs more than counting does.
def _request_metrics(route: str, status: int) -> tuple[Counter, Histogram]:
    return REQUESTS.labels(route, status), LATENCY.labels(route)


def render() -> bytes:
    """Return the metrics of all workers, in Prometheus's text format."""
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if folder is None:
        return generate_latest(_REGISTRY)
    for path in Path(folder).glob("gauge_livesum_*.db"):
        pid = int(path.stem.removeprefix("gauge_livesum_"))
        if not psutil.pid_exists(pid):  # A killed worker's queue died with it.
            with suppress(FileNotFoundError):  # Another worker may have seen that first.
                mark_process_dead(pid)
    all_workers = CollectorRegistry()
    MultiProcessCollector(all_workers)
    return generate_latest(all_workers)
