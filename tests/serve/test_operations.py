import asyncio
import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

import toys
from gnnserve.serve import launch
from gnnserve.serve.batching import Batcher
from gnnserve.serve.settings import Settings
from servers import metric, serving, wait_until

RECEIPT = toys.EXAMPLE.read_bytes()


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
    with serving(tmp_path, "--workers", "2") as server:
        first, second = wait_until(lambda: len(server.workers()) == 2 and server.workers())
        first.kill()
        second.kill()
        wait_until(lambda: len({*server.workers()} - {first, second}) == 2)
        wait_until(lambda: server.http.post("/v1/receipts", content=RECEIPT).is_success)
        workers = server.workers()
        with half_sent(server) as connection:
            wait_until(lambda: metric(server, "gnnserve_queue_depth") == 1)
            server.process.terminate()
            wait_until(lambda: sum(w.is_running() and w.status() != "zombie" for w in workers) == 1)
            connection.sendall(RECEIPT[-1:])
            assert b'"38.70"' in connection.makefile("rb").read()
        assert server.process.wait(30) == 0
        assert not any(worker.is_running() for worker in workers)


def test_start_up_stops_with_one_line(tmp_path):
    (tmp_path / "bad.onnx").write_text("no model")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        busy = toys.cli("serve", "--port", port)
    bad = toys.cli("serve", tmp_path / "bad.onnx", "--port", port)
    for done, cause in ((busy, "Address already in use"), (bad, "bad.onnx: not an ONNX model")):
        (line,) = done.stderr.splitlines()
        assert done.returncode == 2 and cause in line


@pytest.mark.parametrize("bentofile", ["bentofile.yaml", "bentofile.cuda.yaml"])
def test_a_bento_is_built_and_served_from_elsewhere(bentofile, trained, tmp_path):
    source, elsewhere = (
        shutil.copytree(toys.ROOT / "examples/bento", tmp_path / "source"),
        tmp_path / "b",
    )
    shutil.copy(trained("nodes").model, source / "mine.onnx")
    (source / "wheels").mkdir(exist_ok=True)
    wheel = source / (source / "requirements.txt").read_text().splitlines()[-1]
    assert f"-{version('gnnserve')}-" in wheel.name
    wheel.touch()  # Only an image would install it.
    bentoml, home = (
        str(Path(toys.GNNSERVE).with_name("bentoml")),
        {"BENTOML_HOME": str(tmp_path / "home")},
    )
    built = subprocess.run(
        [bentoml, "build", "-f", bentofile],
        cwd=source,
        env=os.environ | home,
        capture_output=True,
        text=True,
    )
    assert built.returncode == 0, built.stdout + built.stderr
    shutil.rmtree(source)
    (manifest,) = (tmp_path / "home").rglob("bento.yaml")
    assert list(manifest.parent.rglob("*.whl"))
    if "cuda" in bentofile:
        assert "GNNSERVE_DEVICE" in manifest.read_text()
        assert "cudnn" in next(manifest.parent.rglob("requirements.txt")).read_text()
        return
    elsewhere.mkdir()
    command = (bentoml, "serve", "gnnserve:latest", "--host", "127.0.0.1")
    with serving(elsewhere, command=command, **home) as server:
        assert server.http.post("/v1/receipts", json=json.loads(RECEIPT)).is_success
        assert server.http.post(
            "/v1/models/mine/predict", json=toys.graphs("nodes", 1)[0]
        ).is_success


def test_batches_fill_to_the_budget_and_drop_what_was_cancelled():
    batches, busy, release = [], threading.Event(), threading.Event()

    def run(items):
        batches.append("".join(items))
        busy.set()
        release.wait(30)
        return [{"x": None}[item] if item == "f" else item.upper() for item in items]

    async def scenario():
        batcher = Batcher("test", run, budget=10)
        lone = batcher.submit("a", 1)
        assert busy.wait(30)
        sizes = {"b": 4, "c": 4, "d": 4, "e": 4, "f": 4, "g": 50}
        waiting = {item: batcher.submit(item, size) for item, size in sizes.items()}
        waiting.pop("c").cancel()
        await asyncio.sleep(0)
        release.set()
        return await asyncio.gather(lone, *waiting.values(), return_exceptions=True)

    a, b, d, e, f, g = asyncio.run(scenario())
    assert batches == ["a", "bd", "ef", "e", "f", "g"]
    assert [a, b, d, e, g] == [["A"], ["B"], ["D"], ["E"], ["G"]] and isinstance(f, KeyError)
