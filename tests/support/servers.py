"""Real servers on loopback."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx
import psutil

import toys


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise TimeoutError


@contextmanager
def serving(folder, *arguments, command=(toys.GNNSERVE, "serve"), **environment):
    port, log = free_port(), folder / "server.log"
    words = [*command, *map(str, arguments), "--port", str(port)]
    with log.open("w") as file:
        process = subprocess.Popen(
            words, stdout=file, stderr=file, cwd=folder, env=os.environ | environment
        )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http:
            wait_until(
                lambda: process.poll() is not None or http.get("/readyz", timeout=1).is_success
            )
            assert process.poll() is None, log.read_text()
            yield SimpleNamespace(
                http=http,
                port=port,
                url=f"http://127.0.0.1:{port}",
                process=process,
                log=log,
                workers=lambda: psutil.Process(process.pid).children(),
            )
    finally:
        process.terminate()
        process.wait(60)


def metric(server, prefix):
    lines = server.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(prefix))
