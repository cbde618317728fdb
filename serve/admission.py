"""Decides whether a worker takes a request, and reads its body within the limits."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import numpy as np
from starlette.requests import Request

from ..base.json_text import parse_json
from . import metrics
from .refusals import Refusal
from .settings import Limits

_BODIES_IN_MEMORY = 4  # Of the largest size.
_READ_SECONDS = 60
# Refusing costs nearly as much as answering. Clients that retry at once would take all the
# worker's time, so a 503 is held back this long.
_BUSY_SECONDS = 1.0

_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


class Admission:
    def __init__(self, limits: Limits) -> None:
        self._limits, self._most_bytes = limits, limits.body_mb * 2**20
        self._requests = self._bytes = 0

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        """The request's body. It holds a place in the queue until the block ends."""
        if request.headers.get("content-encoding", "identity") != "identity":
            raise Refusal(415, "send the body uncompressed")
        self._check_size(int(request.headers.get("content-length", 0)))
        if self._requests >= self._limits.queue:
            raise await self.busy(f"{self._limits.queue} requests are waiting already")
        chunks, size = [], 0
        self._requests += 1
        metrics.QUEUE.inc()
        try:
            try:
                async with asyncio.timeout(_READ_SECONDS):
                    async for chunk in request.stream():
                        self._check_size(size + len(chunk))
                        if self._bytes + len(chunk) > _BODIES_IN_MEMORY * self._most_bytes:
                            raise await self.busy("too many large requests are waiting already")
                        chunks.append(chunk)
                        size, self._bytes = size + len(chunk), self._bytes + len(chunk)
            except TimeoutError:
                raise Refusal(408, f"the body took over {_READ_SECONDS} s to arrive") from None
            body, chunks = b"".join(chunks), []
            yield body
        finally:
            self._requests, self._bytes = self._requests - 1, self._bytes - size
            metrics.QUEUE.dec()

    def parse(self, body: bytes) -> Any:
        steps = np.frombuffer(_STRINGS.sub(b"", body).translate(_STEPS, _NOT_BRACKETS), np.int8)
        if steps.cumsum(dtype=np.int32).max(initial=0) > self._limits.depth:
            raise Refusal(413, f"the JSON nests past the limit of {self._limits.depth} levels")
        try:
            return parse_json(body)
        except ValueError as error:
            raise Refusal(400, f"the body: {error}") from None

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            message = f"the body is past the limit of {self._limits.body_mb} MB"
            raise Refusal(413, message)

    async def busy(self, cause: str) -> Refusal:
        await asyncio.sleep(_BUSY_SECONDS)
        return Refusal(503, f"the server is busy: {cause}", {"Retry-After": "1"})
