"""Whose fault a failure is, and clients that stall: the application on uvicorn, in this process."""

import json
import logging
import socket
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import uvicorn

import toys
from gnnserve.runtime import ModelError
from gnnserve.serve import Limits, Settings, connections
from gnnserve.serve.catalogue import Catalogue
from gnnserve.serve.examples import RECEIPT
from gnnserve.serve.routes import Api
from servers import metric, wait_until

MODEL = toys.ROOT / "tests/stored/2/graphs.onnx"
PREDICT = "/v1/models/m/predict"
GRAPH = {"x": [[1, 3], [-1, 5]], "edge_index": [[0], [1]]}
TENSORS = [
    {"name": "x", "shape": [2, 2], "datatype": "FP32", "data": GRAPH["x"]},
    {"name": "edge_index", "shape": [2, 1], "datatype": "INT64", "data": [0, 1]},
]


@pytest.fixture(scope="module")
def catalogue():
    return Catalogue(Settings({"m": MODEL}, "cpu"))


@pytest.fixture
def server(catalogue, monkeypatch):
    for name in ("HEADER_SECONDS", "BODY_SECONDS", "STALL_SECONDS", "SHUTDOWN_SECONDS"):
        monkeypatch.setattr(connections, name, 2)
    app = Api(catalogue, Limits(queue=2), "")
    config = uvicorn.Config(
        app, http=connections.GuardedConnection, lifespan="off", log_config=None
    )
    running = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        port = listener.getsockname()[1]
        thread = threading.Thread(target=running.run, args=([listener],), daemon=True)
        thread.start()

        def connect(data):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(30)
            connection.connect(("127.0.0.1", port))
            connection.sendall(data)
            return connection

        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http:
            yield SimpleNamespace(http=http, connect=connect, uvicorn=running, thread=thread)
        running.should_exit = True
    thread.join(30)


def large_request(nodes, extra_header=""):
    """A request whose answer is over 100 bytes for each node."""
    body = json.dumps({"x": [[1, 3]] * nodes, "edge_index": []})
    head = f"POST {PREDICT}?embeddings=true HTTP/1.1\r\nHost: a\r\n{extra_header}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


@pytest.mark.parametrize(
    ("error", "cause", "message"),
    [
        (ModelError("the device is lost"), "model", "the device is lost"),
        (MemoryError(), "memory", "the server ran out of memory"),
        (ValueError("could not broadcast"), "bug", "gnnserve failed with ValueError"),
    ],
)
def test_a_fault_is_a_logged_and_counted_500(
    server, catalogue, monkeypatch, caplog, error, cause, message
):
    def fail(*_, **__):
        raise error

    names = [f'gnnserve_faults_total{{cause="{cause}"}}', "gnnserve_refusals_total"]
    names.append(f'gnnserve_requests_total{{route="{PREDICT}",status="500"}}')
    before = [metric(server, name) for name in names]
    requests = [(PREDICT, GRAPH), (PREDICT, {"graphs": [GRAPH] * 2})]
    requests.append(("/v2/models/m/infer", {"inputs": TENSORS}))
    predictor = catalogue.predictors["m"]
    for owner, method, posts in [
        (predictor.model, "run", requests),
        (predictor, "check", requests),
        (catalogue.extractor.model, "run", [("/v1/receipts", RECEIPT)]),
    ]:
        for route, body in posts:
            with monkeypatch.context() as patch:
                patch.setattr(owner, method, fail)
                answer = server.http.post(route, json=body)
            assert answer.status_code == 500 and message in answer.json()["error"]
            assert server.http.post(route, json=body).status_code == 200
    assert [metric(server, name) - b for name, b in zip(names, before, strict=True)] == [7, 0, 4]
    logged = [record for record in caplog.records if record.levelno == logging.ERROR]
    assert [bool(record.exc_info) for record in logged] == [cause == "bug"] * 7


@pytest.mark.slow
def test_clients_that_send_too_slowly_are_closed(server):
    get = b"GET /v2 HTTP/1.1\r\nHost: a\r\n"
    too_large = b"POST /v1/receipts HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999\r\n\r\n"
    silent = [server.connect(data) for data in (b"", get, get + b"\r\n", too_large)]
    for connection, status in zip(silent[2:], (b" 200 ", b" 413 "), strict=True):
        assert status in connection.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL) + b" "
        connection.sendall(b"GET")
    with pytest.raises(ConnectionError):
        dripping = server.connect(get + b"A: ")
        for _ in range(300):
            dripping.sendall(b"a")
            time.sleep(0.1)
    for connection in silent:
        connection.makefile("rb").read()  # This times out unless the server closes.


def test_endless_headers_are_refused(server):
    connection = server.connect(b"GET /v2 HTTP/1.1\r\nA: " + b"a" * connections.MAX_HEADER_BYTES)
    assert b"headers are past the limit" in connection.recv(1000)


@pytest.mark.slow
def test_a_slow_model_is_not_mistaken_for_a_slow_client(server, catalogue, monkeypatch):
    model = catalogue.predictors["m"].model
    run = model.run
    monkeypatch.setattr(model, "run", lambda *given: time.sleep(3.2) or run(*given))
    assert server.http.post(PREDICT, json=GRAPH).status_code == 200


@pytest.mark.slow
def test_unread_answers_fill_the_queue_until_they_are_dropped(server, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 600)
    # The last answer fits in the server's buffer, so its connection is already closing.
    for request in (large_request(1000, "Connection: close\r\n"), *[large_request(9000)] * 2):
        assert server.connect(request).recv(12) == b"HTTP/1.1 200"
    assert server.http.post(PREDICT, json=GRAPH).status_code == 503
    monkeypatch.setattr(connections, "STALL_SECONDS", 1)
    wait_until(lambda: not server.uvicorn.server_state.connections, 30)
    assert server.http.post(PREDICT, json=GRAPH).status_code == 200


@pytest.mark.slow
def test_stalled_clients_do_not_keep_the_server_from_stopping(server, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 600)
    assert server.connect(large_request(9000)).recv(12) == b"HTTP/1.1 200"
    server.connect(large_request(10)[:-1])
    wait_until(lambda: metric(server, "gnnserve_queue_depth") == 2)
    server.uvicorn.should_exit = True
    server.thread.join(30)
    assert not server.thread.is_alive()


def test_a_large_body_gets_the_answer_of_a_small_one(server):
    graph = {"id": "g", "x": [[1, 3], [-1, 5]] * 40, "edge_index": [[0] * 70, [1] * 70]}
    for route, body in [
        (PREDICT, graph),
        (PREDICT, {"graphs": [graph, graph | {"x": [[1, 3], [1]] * 40}, GRAPH]}),
        (PREDICT, graph | {"batch": [0] * 40 + [1] * 40}),
        ("/v2/models/m/infer", {"inputs": TENSORS}),
        ("/v1/receipts", RECEIPT),
    ]:
        small = server.http.post(route, json=body)
        padded = json.dumps(body).replace("]", " " * 2**19 + "]", 1).replace(",", "," + " " * 9000)
        large = server.http.post(route, content=padded)
        assert (large.status_code, large.json()) == (small.status_code, small.json())
    uploaded = server.http.post(route, files={"file": ("r.json", padded)})
    assert uploaded.json() == small.json()


def test_an_oversize_graph_is_refused_unparsed(server):
    """Its rows are not even valid JSON, which parsing would have found."""
    oversize = '{"id": 7, "x": [' + "?," * 10**6 + '?], "edge_index": []}'
    refusal = "the graph has 1,000,001 nodes, past the limit of 1,000,000"
    alone = server.http.post(PREDICT, content=oversize)
    assert (alone.status_code, alone.json()) == (413, {"error": refusal})
    listed = server.http.post(PREDICT, content=f'{{"graphs": [{oversize}, {json.dumps(GRAPH)}]}}')
    first, second = listed.json()["results"]
    assert first == {"id": 7, "error": refusal} and "scores" in second
    tensor = '{"name": "x", "datatype": "FP32", "shape": [1000001, 2], "data": [%s?]}'
    declared = f'{{"inputs": [{tensor % ("?," * 10**6)}]}}'
    assert server.http.post("/v2/models/m/infer", content=declared).json() == {"error": refusal}


def test_a_large_upload_of_broken_json_is_a_bad_document(server):
    answer = server.http.post("/v1/receipts", files={"file": ("r.json", b"[" + b"{}, " * 2**18)})
    assert answer.status_code == 422
    assert answer.json()["error"].startswith("r.json: not valid JSON at byte 1,048,577")
