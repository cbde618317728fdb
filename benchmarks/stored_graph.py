"""Measures a stored power-law graph: exactness, new nodes, look-ups over HTTP, and memory.

    python benchmarks/stored_graph.py [--nodes 1000000] [--models GCN SAGE ...]

The graph has ten edges for each node. Models have two layers of width 64, and run on one thread.
At the default size, torch's runs on the whole graph need about 10 GB of memory.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import torch
from torch import nn
from torch_geometric.utils import k_hop_subgraph

from gnnserve.base.json_text import to_json
from gnnserve.export.verification.comparing import relative_error
from gnnserve.runtime import Predictor, StoredGraph
from gnnserve.runtime.stored.cache import CACHE_VARIABLE
from load import request, send
from serving import server
from stored_workloads import MODELS, UNTYPED, WholeGraph, exported, power_law_graph, rows_of
from timing import header, row

WIDTH = 64
NEW_EDGES = 5
OUR_QUERIES, PYG_QUERIES = 300, 15
HTTP_ROUNDS, HTTP_REQUESTS = 10, 500


def new_node_queries(graph: WholeGraph, count: int) -> list[dict[str, Any]]:
    """Return queries for one new node, with edges to it from stored nodes chosen uniformly."""
    random = np.random.default_rng(1)
    edge_type = next(iter(graph.edges))
    node_type = edge_type[2]
    new = len(graph.x[node_type])
    queries = []
    for _ in range(count):
        sources = random.integers(len(graph.x[edge_type[0]]), size=NEW_EDGES).tolist()
        add = {
            "nodes": {node_type: [{"id": new, "x": random.standard_normal(WIDTH).tolist()}]},
            "edges": {graph.key_of(edge_type): [{"source": u, "target": new} for u in sources]},
        }
        queries.append({"nodes": {node_type: [new]}, "add": add})
    return queries


def median_ms(runs: Iterable[Callable[[], Any]]) -> float:
    times = []
    for run in runs:
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def our_ms(stored: StoredGraph, graph: WholeGraph) -> float:
    queries = new_node_queries(graph, OUR_QUERIES)
    return median_ms(partial(stored.query, **query) for query in queries)


def pyg_ms(module: nn.Module, stored: StoredGraph, graph: WholeGraph) -> float:
    """Time `k_hop_subgraph` and an eager run. Putting the new node into the graph is not timed."""
    queries = new_node_queries(graph, PYG_QUERIES)
    x, edge_index = graph.with_added(queries[0]["add"]).arguments().values()
    new, answers = len(x) - 1, []

    @torch.no_grad()
    def run() -> None:
        nodes, edges, position, _ = k_hop_subgraph(
            new, stored.layout.hops, edge_index, relabel_nodes=True, num_nodes=len(x)
        )
        answers.append(module(x=x[nodes], edge_index=edges)[position].numpy())

    def runs() -> Iterable[Callable[[], None]]:
        for query in queries:
            add = query["add"]
            x[new] = torch.tensor(add["nodes"]["nodes"][0]["x"])
            edge_index[0, -NEW_EDGES:] = torch.tensor([e["source"] for e in add["edges"]["edges"]])
            yield run

    milliseconds = median_ms(runs())
    for query, answer in zip(queries, answers, strict=True):
        assert relative_error(stored.query(**query).outputs["output"], answer) < 1e-4
    return milliseconds


def largest_errors(module: nn.Module, stored: StoredGraph, graph: WholeGraph) -> list[float]:
    """Return the error of all look-ups, and that of new, replaced and joined nodes on a cut."""
    of_old = [
        relative_error(rows_of(stored.contents.outputs, node_type), expected)
        for node_type, expected in graph.scores(module).items()
    ]
    add = graph.random_additions(np.random.default_rng(2), 10)
    of_changed = []
    for node_type, expected in graph.with_added(add).scores(module).items():
        asked = [node["id"] for node in add["nodes"][node_type]]
        for edge_type in graph.edges:
            if edge_type[2] == node_type:
                asked += [edge["target"] for edge in add["edges"][graph.key_of(edge_type)]]
        answer = stored.query({node_type: asked}, add=add)
        of_changed.append(relative_error(rows_of(answer.outputs, node_type), expected[asked]))
    return [max(of_old), max(of_changed)]


def measure_model(name: str, nodes: int, folder: Path, is_checked: bool) -> None:
    path = folder / f"{name}.onnx"
    module = exported(name, WIDTH, path)

    def stored_graph(count: int) -> tuple[WholeGraph, StoredGraph, float, float]:
        graph = power_law_graph(count, 10 * count, WIDTH, "typed" in name, period=nodes // 10)
        file = folder / f"{count}-{len(graph.x)}.npz"
        if not file.exists():
            graph.save(file)
        first_start = median_ms([lambda: StoredGraph(Predictor(path, "cpu", 1), file)])
        began = time.perf_counter()
        stored = StoredGraph(Predictor(path, "cpu", 1), file)
        return graph, stored, first_start, 1000 * (time.perf_counter() - began)

    small_graph, small_stored, *_ = stored_graph(nodes // 10)
    graph, stored, first_start, restart = stored_graph(nodes)
    rounds = [(our_ms(small_stored, small_graph), our_ms(stored, graph)) for _ in range(3)]
    small, ours = map(statistics.median, zip(*rounds, strict=True))
    peer = pyg_ms(module, stored, graph) if UNTYPED[0] in graph.edges else None
    errors = (
        [f"{e:.1e}" for e in largest_errors(module, stored, graph)] if is_checked else ["-"] * 2
    )
    against_pyg = (peer, peer / ours) if peer else ("-", "-")
    starts = (first_start / 1000, restart)
    row(name, stored.layout.hops, *errors, ours, *against_pyg, small, ours / small, *starts)


def measure_server(model: Path, graph: Path, nodes: int) -> None:
    """Time look-ups beside a route that does nothing, and weigh one and two workers."""
    random = np.random.default_rng(3)
    route = "/v1/models/m/query"
    ids = random.integers(nodes, size=HTTP_ROUNDS * HTTP_REQUESTS).tolist()
    kinds = {
        "A look-up of one node": cycle(request(route, to_json({"nodes": [i]})) for i in ids),
        "An empty handler in the same server": cycle([request("/v1/receipts", b"{}")]),
        "An empty `@bentoml.api`": cycle([request("/empty", b"{}")]),
    }
    both = ("bentoml", "serve", "empty_handler_service:service")
    empty = ("bentoml", "serve", "obvious_service:Obvious")
    medians: dict[str, list[float]] = {kind: [] for kind in kinds}
    home = str(model.parent / "bentoml")
    with (
        server(*both, MODEL=str(model), GRAPH=str(graph), BENTOML_HOME=f"{home}-ours") as (port, _),
        server(*empty, STOCK_MODEL=str(model), BENTOML_HOME=home) as (empty_port, _),
    ):
        for _ in range(HTTP_ROUNDS):
            for (kind, requests), at in zip(kinds.items(), (port, port, empty_port), strict=True):
                batch = [(data, None) for data in islice(requests, HTTP_REQUESTS)]
                outcome = send(at, batch, connections=1, seconds=5)
                assert set(outcome.statuses) == {200}
                medians[kind].append(1000 * statistics.median(outcome.latencies))
    header("Over HTTP, one connection", "Median ms", "The look-up's time over this")
    times = {kind: statistics.median(values) for kind, values in medians.items()}
    for kind, milliseconds in times.items():
        row(kind, milliseconds, next(iter(times.values())) / milliseconds)

    header("Workers", "Processes, MB", "Store, MB", "Together", "Over one worker")
    ours = ("gnnserve.cli", "serve", f"m={model}", "--graph", f"m={graph}", "--device", "cpu")
    totals = []
    for workers in (1, 2):
        with server(*ours, "--workers", workers) as (port, pid):
            add = {"nodes": [{"id": "new", "x": [1] * WIDTH}]}
            bodies = [
                {"nodes": ["new"], "add": add | {"edges": [{"source": i, "target": "new"}]}}
                for i in ids[:400]
            ]
            server_megabytes(pid, workers)  # It waits for them, so that each gets requests.
            send(port, [(request(route, to_json(body)), None) for body in bodies], 16, 30)
            own, store = server_megabytes(pid, workers)
        totals.append(own + store)
        row(workers, own, store, totals[-1], f"{totals[-1] / totals[0] - 1:+.1%}")


def server_megabytes(pid: int, workers: int) -> tuple[float, float]:
    """Wait for all workers. Return the server's PSS apart from the store, and the store's size."""
    supervisor = psutil.Process(pid)
    for _ in range(600):
        maps = [process.memory_maps() for process in (supervisor, *supervisor.children())]
        stores = [area.path for areas in maps for area in areas if area.path.endswith(".gnngraph")]
        if len(stores) == 1 + workers:
            own = sum(area.pss for areas in maps for area in areas if area.path not in stores)
            return own / 2**20, Path(stores[0]).stat().st_size / 2**20
        time.sleep(0.2)
    raise TimeoutError("the workers did not start")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--no-check", action="store_true", help="skip torch's whole-graph runs")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with TemporaryDirectory() as name:
        folder = Path(name)
        os.environ[CACHE_VARIABLE] = str(folder / "cache")
        header(
            *("Model", "Hops", "Error, stored", "Error, changed", "New node, ms", "PyG, ms"),
            *("Speed-up", "A tenth of the graph, ms", "Growth", "First start, s", "Restart, ms"),
        )
        for model in options.models:
            measure_model(model, options.nodes, folder, not options.no_check)
        if untyped := [model for model in options.models if "typed" not in model]:
            graph = folder / f"{options.nodes}-1.npz"
            measure_server(folder / f"{untyped[-1]}.onnx", graph, options.nodes)


if __name__ == "__main__":
    main()
