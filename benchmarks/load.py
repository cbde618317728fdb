"""A small HTTP load generator for loopback, bounded in count and time."""

import asyncio
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import uvloop

Check = Callable[[int, bytes], bool]  # Whether an answer's status and body are as expected.


@dataclass
class Outcome:
    """What one run of `send` measured."""

    seconds: float = 0.0
    latencies: list[float] = field(default_factory=list)  # Of the answers with status 200.
    statuses: list[int] = field(default_factory=list)
    unexpected: int = 0  # How many answers failed their check.

    @property
    def rate(self) -> float:
        """Good answers per second."""
        return len(self.latencies) / self.seconds


def request(path: str, body: bytes) -> bytes:
    """Return the bytes of an HTTP request that posts JSON."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def send(
    port: int, requests: Iterable[tuple[bytes, Check | None]], connections: int, seconds: float
) -> Outcome:
    """Send the requests, until they or the seconds run out.

    Each connection sends its next request as soon as it has the answer to its last.
    """
    outcome = Outcome()
    pending = iter(requests)
    began = time.perf_counter()

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for data, check in pending:
            sent = time.perf_counter()
            if sent > began + seconds:
                break
            writer.write(data)
            head = await reader.readuntil(b"\r\n\r\n")
            length = int(re.search(rb"(?i)content-length: (\d+)", head)[1])
            body = await reader.readexactly(length)
            status = int(head.split(maxsplit=2)[1])
            outcome.statuses.append(status)
            if status == 200:
                outcome.latencies.append(time.perf_counter() - sent)
            if check and not check(status, body):
                outcome.unexpected += 1
        writer.close()

    async def all_clients() -> None:
        await asyncio.gather(*(client() for _ in range(connections)))

    uvloop.run(all_clients())
    outcome.seconds = time.perf_counter() - began
    return outcome
