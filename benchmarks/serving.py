"""Loads `gnnserve serve` on loopback, beside the obvious BentoML service for the same model.

    python benchmarks/serving.py

Each server has one worker with one model thread. The load generator shares the machine.
"""

import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import orjson

import workloads
from gnnserve.base.json_text import to_json
from gnnserve.export import export_model
from gnnserve.export.verification.comparing import relative_error
from gnnserve.graphs import Graph
from gnnserve.runtime import Predictor
from load import Check, request, send
from timing import PeakMemory, header, interleaved, row

ROUTE = "/v1/models/m/predict"
SECONDS = 6  # For each measurement of a rate.
QUEUE = 256  # The default of --max-queue.
# A part of each error's message, and the change to a good graph that causes it.
BAD_CHANGES = {
    "is -1": {"edge_index": [[-1], [0]]},
    "is 54": {"edge_index": [[0], [54]]},
    "whole number": {"edge_index": [[0.5], [0]]},
    "x[1] has": {"x": [[1] * workloads.FEATURES, [1]]},
    "shape": {"x": [[1]] * 54},
    "not a number": {"x": [[None] * workloads.FEATURES] * 54},
    "one node": {"x": []},
    "edge_index is missing": {"edge_index": None},
}


@contextmanager
def server(*command: object, **environment: str) -> Iterator[tuple[int, int]]:
    """Run a Python module as a server, and yield its port and process id once it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [
        sys.executable,
        "-m",
        *map(str, command),
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    settings = os.environ | {"BENTOML_DO_NOT_TRACK": "True"} | environment
    process = subprocess.Popen(arguments, env=settings, cwd=Path(__file__).parent, **quiet)
    try:
        for _ in range(600):
            with suppress(httpx.TransportError):
                httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False)
                break
            time.sleep(0.1)
        yield port, process.pid
    finally:
        process.terminate()
        process.wait()


def record(graph: Graph) -> dict[str, Any]:
    return {"x": graph.x, "edge_index": graph.edge_index, "edge_attr": graph.edge_attr}


def repeated(requests: list[bytes], count: int = 100_000) -> Iterator[tuple[bytes, None]]:
    return islice(cycle((data, None) for data in requests), count)


def mixed(graphs: list[Graph], predictor: Predictor) -> list[tuple[bytes, Check]]:
    """Return nine good requests for each bad one, each with the check of its answer."""

    def right(expected: np.ndarray) -> Check:
        def check(status: int, body: bytes) -> bool:
            if status != 200:
                return False
            output = np.array(orjson.loads(body)["outputs"]["output"])
            return relative_error(output, expected) < 1e-4

        return check

    def refused(cause: str) -> Check:
        return lambda status, body: 400 <= status < 500 and cause in orjson.loads(body)["error"]

    answers = predictor.predict(graphs)
    good = [
        (to_json(record(g)), right(a.outputs["output"]))
        for g, a in zip(graphs, answers, strict=True)
    ]
    bad = [
        (to_json(record(graphs[0]) | change), refused(cause))
        for cause, change in BAD_CHANGES.items()
    ]
    bad += [(b'{"x": [[NaN]]}', refused("NaN")), (b'{"x": [', refused("not valid JSON"))]
    jobs = []
    for number, bad_job in enumerate(bad):
        jobs += [*good[number : number + 9], bad_job]
    return [(request(ROUTE, body), check) for body, check in jobs]


def overload(port: int, requests: list[bytes]) -> tuple[float, int, float]:
    """Overload the server. Return its rate of good answers, its 503s and its slowest /livez."""
    with ThreadPoolExecutor(1) as pool, httpx.Client(timeout=30, trust_env=False) as http:
        load = pool.submit(send, port, repeated(requests), 4 * QUEUE, 2 * SECONDS)
        waits = []
        while not load.done():
            answer = http.get(f"http://127.0.0.1:{port}/livez").raise_for_status()
            waits.append(answer.elapsed.total_seconds())
            time.sleep(0.5)
    return load.result().rate, load.result().statuses.count(503), max(waits)


def main(folder: Path) -> None:
    module = workloads.headline_model()
    example = workloads.merged(workloads.molecules(3))
    model = export_model(module, example, folder / "m.onnx").path
    stock = workloads.stock_export(module, example, folder / "stock.onnx")
    graphs = workloads.receipts(32)
    predictor = Predictor(model, "cpu", 1)
    predictor_ms = interleaved({"": lambda: predictor.predict(graphs[0])}, 1)[""]

    environment = {"STOCK_MODEL": str(stock), "BENTOML_HOME": str(folder)}
    with server("bentoml", "serve", "obvious_service:Obvious", **environment) as (port, _):
        batched = [request("/predict", to_json({"graphs": [record(g)]})) for g in graphs]
        send(port, repeated(batched), 16, SECONDS / 2)  # Its batcher tunes itself first.
        obvious = send(port, repeated(batched), 16, SECONDS).rate
        empty = send(port, repeated([request("/empty", b"{}")]), 1, SECONDS / 2).latencies

    header("Measure", "Ours", "Compared with")
    with server("gnnserve.cli", "serve", model, "--device", "cpu") as (port, pid):
        requests = [request(ROUTE, to_json(record(graph))) for graph in graphs]
        peak = send(port, repeated(requests), 16, SECONDS).rate
        row(
            "Requests/s, 16 connections",
            peak,
            f"obvious service: {obvious:.0f} ({peak / obvious:.1f} times)",
        )
        median_ms = 1000 * statistics.median(
            send(port, repeated(requests), 1, SECONDS / 2).latencies
        )
        floor = (
            f"empty handler: {1000 * statistics.median(empty):.2f}; Predictor: {predictor_ms:.2f}"
        )
        row("Median ms, one connection", median_ms, floor)
        outcome = send(port, islice(cycle(mixed(graphs, predictor)), 10_000), 16, 300)
        row(
            f"Wrong answers in {len(outcome.statuses):,} requests, a tenth bad",
            outcome.unexpected,
            "",
        )

        sizes = [*workloads.molecules(150), *graphs, *workloads.clusters(1)]
        with PeakMemory(pid) as memory:
            huge = send(port, [(request(ROUTE, b" " * 200 * 2**20), None)], 1, 60).statuses
            varied = repeated([request(ROUTE, to_json(record(g))) for g in sizes], 50_000)
            count = len(send(port, varied, 16, 600).latencies)
        title = f"MB of growth over a 200 MB body ({huge[0]}) and {count:,} mixed requests"
        row(title, memory.peak - memory.before, "")

        rate, refusals, wait = overload(port, requests)
        notes = f"{rate / peak:.0%} of peak; {refusals:,} refusals; slowest /livez {wait:.2f} s"
        row(f"Requests/s, {4 * QUEUE:,} connections retrying at once", rate, notes)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
