"""A small HTTP load generator for loopback, bounded in count and time."""

import asyncio
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import uvloop

Check = Callable[[int, bytes], bool]


@dataclass
class Outcome:
    seconds: float = 0.0
    latencies: list[float] = field(default_factory=list)  # Of the answers with status 200.
    statuses: list[int] = field(default_factory=list)
    unexpected: int = 0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds


def request(path: str, body: bytes) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def send(
    port: int, requests: Iterable[tuple[bytes, Check | None]], connections: int, seconds: float
) -> Outcome:
    """Each connection sends its next request as soon as it has the answer to its last."""
    outcome, pending, began = Outcome(), iter(requests), time.perf_counter()

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for data, check in pending:
            if (sent := time.perf_counter()) > began + seconds:
                break
            writer.write(data)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            outcome.statuses.append(status := int(head[9:12]))
            if status == 200:
                outcome.latencies.append(time.perf_counter() - sent)
            outcome.unexpected += bool(check and not check(status, body))
        writer.close()

    async def everyone() -> None:
        await asyncio.gather(*(client() for _ in range(connections)))

    uvloop.run(everyone())
    outcome.seconds = time.perf_counter() - began
    return outcome
