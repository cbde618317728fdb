import os
import shutil
import socket
from contextlib import contextmanager

import psutil
import pytest

import toys
from gnnserve.serve import launch
from gnnserve.serve.settings import Settings
from servers import metric, serving, wait_until

pytestmark = pytest.mark.slow

RECEIPT = toys.EXAMPLE.read_bytes()
STORED_MODEL = toys.ROOT / "tests/stored/2/graphs.onnx"
GRAPH = {"x": [[1, 3], [-1, 5]], "edge_index": [[0], [1]]}


@contextmanager
def half_sent(server, body=RECEIPT, length=None):
    """A connection whose request has all but its last byte."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        head = "POST /v1/receipts HTTP/1.1\r\nHost: a\r\n"
        head += f"Content-Length: {length or len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body[:-1])
        yield connection


def test_limits(trained, tmp_path):
    flags = "--max-body-mb 1 --max-nodes 3 --max-edges 2 --max-graphs 2 --max-depth 5 --max-queue 2"
    graph = {"x": [[1, 3]] * 3, "edge_index": [[0, 1]] * 2, "edge_attr": [[0]] * 2}
    with serving(tmp_path, f"m={trained('nodes').model}", *flags.split()) as server:
        for body, status, cause in [
            ({"graphs": [graph] * 2}, 200, ""),
            (graph | {"x": [[1, 3]] * 4}, 413, "4 nodes, past the limit of 3"),
            (graph | {"edge_index": [[0] * 3] * 2}, 413, "3 edges, past the limit of 2"),
            ({"graphs": [graph] * 3}, 413, "3 graphs, past the limit of 2"),
            ({"x": [[[[[1]]]]]}, 413, "5 levels"),
        ]:
            answer = server.http.post("/v1/models/m/predict", json=body)
            assert answer.status_code == status and cause in answer.text

        with half_sent(server, b"{}", length=200 * 2**20) as connection:
            assert b" 413 " in connection.recv(1000)
        chunked = server.http.post("/v1/receipts", content=iter([b" " * 2**16] * 20))
        assert (chunked.status_code, chunked.json()) == (
            413,
            {"error": "the body is past the limit of 1 MB"},
        )

        with half_sent(server), half_sent(server):
            wait_until(lambda: metric(server, "gnnserve_queue_depth") == 2)
            busy = server.http.post("/v1/receipts", content=RECEIPT)
            assert (busy.status_code, busy.headers["Retry-After"]) == (503, "1")
            assert server.http.get("/livez").is_success
        wait_until(lambda: metric(server, "gnnserve_queue_depth") == 0)
        assert server.http.post("/v1/receipts", content=RECEIPT).is_success
    assert "Traceback" not in server.log.read_text()


def test_the_key_guards_all_that_runs_or_describes_a_model(trained, tmp_path):
    with serving(tmp_path, f"m={trained('nodes').model}", GNNSERVE_API_KEY="sesame") as server:
        gets = ["/v1/models", "/metrics", "/docs.json", "/schema.json", "/v2", "/v2/models/m"]
        for header in ("", "Bearer wrong", "Basic sesame", "sesame"):
            headers = {"Authorization": header}
            for path in gets:
                assert server.http.get(path, headers=headers).status_code == 401
            for path in ("/v1/receipts", "/v1/models/m/predict", "/v2/models/m/infer"):
                assert server.http.post(path, json={}, headers=headers).status_code == 401
        for path in gets:
            assert server.http.get(path, headers={"Authorization": "Bearer sesame"}).is_success
        assert all(server.http.get(path).is_success for path in ("/", "/livez", "/readyz"))
        listening = psutil.Process(server.process.pid).net_connections()
        assert {c.laddr.ip for c in listening if c.status == "LISTEN"} == {"127.0.0.1"}


def test_a_public_address_without_a_key_gets_a_warning(caplog, monkeypatch):
    monkeypatch.setattr("bentoml.serve", lambda *_, **__: None)
    monkeypatch.setattr(os, "dup2", lambda *_: None)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(launch, "_free_address", lambda host, _: host)
    for host, key, warned in [
        ("127.0.0.1", "", False),
        ("0.0.0.0", "k", False),
        ("0.0.0.0", "", True),
    ]:
        os.environ.pop("GNNSERVE_API_KEY", None)
        os.environ.update({"GNNSERVE_API_KEY": key} if key else {})
        launch.serve(Settings(device="cpu"), host, 3000)
        assert ("GNNSERVE_API_KEY" in caplog.text) == warned
    os.environ["GNNSERVE_API_KEY"] = ""
    with pytest.raises(ValueError, match="set but empty"):
        launch.serve(Settings(device="cpu"), "127.0.0.1", 3000)


def test_a_killed_worker_is_replaced_and_sigterm_lets_requests_finish(tmp_path):
    model = shutil.copy(STORED_MODEL, tmp_path / "m.onnx")
    with serving(tmp_path, model, "--workers", "2") as server:
        expected = server.http.post("/v1/models/m/predict", json=GRAPH).raise_for_status().json()
        model.write_text("The new workers must not read this.")
        first, second = wait_until(lambda: len(server.workers()) == 2 and server.workers())
        first.kill()
        second.kill()
        wait_until(lambda: len({*server.workers()} - {first, second}) == 2)
        wait_until(lambda: server.http.post("/v1/receipts", content=RECEIPT).is_success)
        assert server.http.post("/v1/models/m/predict", json=GRAPH).json() == expected
        workers = server.workers()
        with half_sent(server) as connection:
            wait_until(lambda: metric(server, "gnnserve_queue_depth") == 1)
            server.process.terminate()
            wait_until(lambda: sum(w.is_running() and w.status() != "zombie" for w in workers) == 1)
            connection.sendall(RECEIPT[-1:])
            assert b'"38.70"' in connection.makefile("rb").read()
        assert server.process.wait(30) == 0
        assert not any(worker.is_running() for worker in workers)


def test_workers_end_with_a_killed_server_and_leave_nothing(tmp_path):
    with serving(tmp_path, STORED_MODEL, TMPDIR=str(tmp_path)) as server:
        (worker,) = server.workers()
        (folder,) = tmp_path.glob("gnnserve-*")
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            connection.sendall(b"GET /v2 HTTP/1.1\r\nA: " + b"a" * 2**16)
            assert b"headers are past the limit" in connection.recv(1000)
        server.process.kill()
        wait_until(lambda: not worker.is_running() or worker.status() == "zombie", 30)
        assert not folder.exists()
        socket.create_server(("127.0.0.1", server.port)).close()


def test_the_server_stops_if_no_worker_can_start(tmp_path):
    with serving(tmp_path, STORED_MODEL, TMPDIR=str(tmp_path)) as server:
        (copy,) = tmp_path.glob("gnnserve-*/*.onnx")
        copy.unlink()
        server.workers()[0].kill()
        assert server.process.wait(90) == 2
    assert "no worker could start" in server.log.read_text().splitlines()[-1]


def test_start_up_stops_with_one_line(tmp_path):
    (tmp_path / "bad.onnx").write_text("no model")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        busy = toys.cli("serve", "--port", port)
    bad = toys.cli("serve", tmp_path / "bad.onnx", "--port", port)
    for done, cause in ((busy, "Address already in use"), (bad, "bad.onnx: not an ONNX model")):
        (line,) = done.stderr.splitlines()
        assert done.returncode == 2 and cause in line
