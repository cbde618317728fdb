"""Prometheus metrics, summed over the workers."""

import os
import re
from pathlib import Path

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

_OURS = CollectorRegistry()

REQUESTS = Counter("gnnserve_requests", "Requests answered.", ["route", "status"], registry=_OURS)
REFUSALS = Counter("gnnserve_refusals", "Requests refused.", ["status"], registry=_OURS)
LATENCY = Histogram(
    "gnnserve_request_seconds",
    "From a request's arrival to its answer.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
    registry=_OURS,
)
BATCH = Histogram(
    "gnnserve_batch_size",
    "Graphs taken from the queue together.",
    ["model"],
    buckets=[2**power for power in range(12)],
    registry=_OURS,
)
QUEUE = Gauge(
    "gnnserve_queue_depth",
    "Requests accepted and not yet answered.",
    multiprocess_mode="livesum",
    registry=_OURS,
)


def render() -> bytes:
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if folder is None:
        return generate_latest(_OURS)
    for path in Path(folder).glob("gauge_livesum_*.db"):  # A killed worker's queue died with it.
        if not psutil.pid_exists(worker := int(re.sub(r"\D", "", path.name))):
            mark_process_dead(worker)
    everyone = CollectorRegistry()
    MultiProcessCollector(everyone)
    return generate_latest(everyone)
