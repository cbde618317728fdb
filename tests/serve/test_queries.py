"""The route of a stored graph, on a real server with two workers and an API key."""

import asyncio
import json
import runpy
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import bentoml
import httpx
import psutil
import pytest

import dense
import toys
from gnnserve.graphs import InputError
from gnnserve.serve import Settings
from gnnserve.serve.catalogue import Catalogue
from gnnserve.serve.routes import Api
from servers import free_port, metric, serving, wait_until

pytestmark = pytest.mark.slow

SAMPLE = toys.ROOT / "tests/stored/graph_store/1"
GCN, OLD_MODEL = SAMPLE / "model.onnx", toys.ROOT / "tests/stored/2/graphs.onnx"
LOOK_UP, NEW_NODE = toys.read_lines((SAMPLE / "queries.jsonl").read_text())
(GRAPH,) = toys.graphs("nodes", 1)
QUERY = "/v1/models/gcn/query"
CHANGED = {"nodes": ["001"], "add": {"nodes": [{"id": "000", "x": [4, 5]}]}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    toys.write_tables(folder / "tables", [GRAPH])
    arguments = [f"gcn={GCN}", f"old={OLD_MODEL}", f"plain={OLD_MODEL}"]
    arguments += ["--graph", f"gcn={SAMPLE / 'graph.gnngraph'}", "--graph", "old=tables"]
    arguments += ["--max-edges", 38, "--workers", 2]
    with serving(folder, *arguments, GNNSERVE_API_KEY="key") as running:
        running.http.headers["Authorization"] = "Bearer key"
        running.tables = folder / "tables"
        yield running


def test_each_way_of_answering_is_right_and_counted(server):
    for line in (LOOK_UP, NEW_NODE):
        answer = server.http.post(QUERY, json=line["query"]).json()
        assert answer.keys() == {"nodes", "outputs"} and answer["nodes"] == line["query"]["nodes"]
        dense.assert_close(answer["outputs"]["output"], line["output"])
    changed = GRAPH | {"x": [[4, 5], *GRAPH["x"][1:]]}
    expected = server.http.post("/v1/models/old/predict", json=changed).json()
    with bentoml.SyncHTTPClient(server.url, token="key") as client:
        answer = client.query_old(**CHANGED)
    assert answer["prediction"] == expected["prediction"][1:2]
    dense.assert_close(answer["scores"], expected["scores"][1:2])

    for model, method in (("gcn", "look_up"), ("gcn", "cut"), ("old", "whole_graph")):
        assert metric(server, f'gnnserve_queries_total{{method="{method}",model="{model}"') >= 1
    assert metric(server, f'gnnserve_requests_total{{route="{QUERY}",status="200"') >= 2


def test_refusals(server):
    everyone = NEW_NODE["query"] | {"nodes": [f"n{row}" for row in range(20)]}
    for route, body, status, reason in [
        (QUERY, {"nodes": ["n99"]}, 422, "nodes[0] is 'n99', but no node has that id"),
        (QUERY, ["n1"], 422, "a query must be an object"),
        (QUERY, {"node": ["n1"]}, 422, "but not 'node'"),
        (f"{QUERY}?embeddings=true", {"nodes": ["n1"]}, 422, "gives no embeddings"),
        (QUERY, everyone, 413, "limit of 38 edges: the model sees 3 hops"),
        (QUERY, {"nodes": [0] * 1_000_001}, 413, "nodes has 1,000,001 entries"),
        ("/v1/models/plain/query", {"nodes": [0]}, 404, "--graph plain=PATH"),
    ]:
        response = server.http.post(route, json=body)
        assert response.status_code == status and reason in response.json()["error"]
    assert server.http.post(QUERY, json=everyone | {"fanout": 1}).json()["approximate"] is True
    no_key = {"Authorization": ""}
    assert server.http.post(QUERY, json=LOOK_UP["query"], headers=no_key).status_code == 401


def test_a_body_that_is_parsed_in_pieces(server):
    query = NEW_NODE["query"] | {"nodes": NEW_NODE["query"]["nodes"] * 45_000}
    assert len(json.dumps(query["nodes"])) > 2**19
    answer = server.http.post(QUERY, content=json.dumps(query)).json()
    dense.assert_close(answer["outputs"]["output"], NEW_NODE["output"] * 45_000)


def test_the_route_is_described_truly(server, tmp_path):
    models = {model["name"]: model for model in server.http.get("/v1/models").json()["models"]}
    assert models["gcn"]["graph"] == {
        "route": QUERY,
        "nodes": {"nodes": 20},
        "edges": {"edges": 40},
    }
    paths = server.http.get("/docs.json").json()["paths"]
    assert "graph" not in models["plain"] and "/v1/models/plain/query" not in paths
    example = paths[QUERY]["post"]["requestBody"]["content"]["application/json"]["example"]
    assert server.http.post(QUERY, json=example).is_success

    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [Path(toys.GNNSERVE).with_name("schemathesis"), "run", f"{server.url}/docs.json"]
    command += ["--checks", checks, "--max-examples", "20", "--seed", "0"]
    command += ["--phases", "examples,fuzzing", "--include-path-regex", "query$"]
    command += ["--header", "Authorization: Bearer key"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout


def test_every_worker_maps_the_store_and_needs_no_tables(server):
    def workers_with_stores():
        return [
            worker
            for worker in server.workers()
            if sum(area.path.endswith(".gnngraph") for area in worker.memory_maps()) == 2
        ]

    wait_until(lambda: len(workers_with_stores()) == 2)
    before = server.http.post("/v1/models/old/query", json=CHANGED).json()
    shutil.rmtree(server.tables)
    killed = workers_with_stores()
    for worker in killed:
        worker.kill()
    psutil.wait_procs(killed, 30)
    assert (
        wait_until(lambda: server.http.post("/v1/models/old/query", json=CHANGED)).json() == before
    )


def test_look_ups_are_answered_while_the_whole_graph_runs(tmp_path, monkeypatch):
    toys.write_tables(tmp_path, [GRAPH])
    settings = Settings({"old": OLD_MODEL}, "cpu", graphs={"old": tmp_path})
    catalogue = Catalogue(settings)
    model = catalogue.predictors["old"].model
    run, has_begun, may_end = model.run, threading.Event(), threading.Event()

    def slow_run(*arguments):
        has_begun.set()
        assert may_end.wait(30)
        return run(*arguments)

    async def ask_both():
        transport = httpx.ASGITransport(Api(catalogue, settings.limits, ""))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
            slow = asyncio.create_task(http.post("/v1/models/old/query", json=CHANGED))
            assert await asyncio.to_thread(has_begun.wait, 30)
            assert (await http.post("/v1/models/old/query", json={"nodes": ["001"]})).is_success
            assert not slow.done()
            may_end.set()
            assert (await slow).is_success

    monkeypatch.setattr(model, "run", slow_run)
    asyncio.run(ask_both())


def test_a_graph_for_no_model_is_refused():
    with pytest.raises(InputError, match="'other' is given a graph, but the graph models are: m"):
        Catalogue(Settings({"m": GCN}, "cpu", graphs={"other": "g.npz"}))


def test_a_graph_that_does_not_fit_stops_start_up_with_one_line(tmp_path):
    toys.write_lines(tmp_path / "g.jsonl", [{"x": [[1]], "edge_index": []}])
    arguments = ["--graph", "g.jsonl", "--port", free_port(), "--device", "cpu"]
    done = toys.cli("serve", GCN, *arguments, cwd=tmp_path)
    assert done.returncode and done.stderr.count("\n") == 1
    assert done.stderr.startswith("error: g.jsonl: x has the shape [1, 1], but the model takes")


def test_the_fraud_example_suspects_an_account_on_a_fraudsters_device(
    tmp_path, monkeypatch, capsys
):
    script = str(toys.ROOT / "examples/serve_fraud_graph.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, str(free_port())])
    runpy.run_path(script, run_name="__main__")  # A new process would have to import torch again.
    printed = capsys.readouterr().out
    assert "sees: 2 hops" in printed
    ordinary, suspect = toys.read_lines("\n".join(printed.splitlines()[-2:]))
    assert ordinary["outputs"]["account"][0][0] < 0 < suspect["outputs"]["account"][0][0]
