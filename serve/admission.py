"""Decides whether a worker has room for a request, and reads its body within the limits."""

import asyncio
from typing import Self

from starlette.requests import Request

from . import metrics
from .connections import BODY_SECONDS
from .refusals import Refusal
from .settings import Limits

# The bodies and unsent answers in a worker may add up to this many times the largest body.
_BODIES_IN_MEMORY = 4
# Refusing costs nearly as much as answering. Clients that retry at once would take all the
# worker's time, so a 503 is delayed by this long.
_BUSY_SECONDS = 1.0


async def busy_refusal(cause: str) -> Refusal:
    """Wait a moment, and return a 503."""
    await asyncio.sleep(_BUSY_SECONDS)
    return Refusal(503, f"the server is busy: {cause}", {"Retry-After": "1"})


class Admission:
    """Counts the requests that a worker holds, and the bytes of their bodies and answers."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.max_body_bytes = limits.body_mb * 2**20
        self.held_requests = 0
        self.held_bytes = 0


class Ticket:
    """One request's share of the worker, from reading its body until its answer has been sent.

    Use it in a `with` block, which gives the share back.
    """

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._is_admitted = False
        self._bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_admitted:
            self.hold_bytes(0)
            self._admission.held_requests -= 1
            metrics.QUEUE.dec()

    async def read_body(self, request: Request) -> bytes:
        """Admit the request and return its body, or raise a `Refusal`."""
        admission = self._admission
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise Refusal(415, "send the body uncompressed")
        self._check_size(int(request.headers.get("content-length", 0)))
        if admission.held_requests >= admission.limits.queue:
            raise await busy_refusal(f"{admission.limits.queue} requests are waiting already")
        self._is_admitted = True
        admission.held_requests += 1
        metrics.QUEUE.inc()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                return await self._receive(request)
        except TimeoutError:
            raise Refusal(408, f"the body took over {BODY_SECONDS} s to arrive") from None

    def hold_bytes(self, count: int) -> None:
        """Record how many bytes an admitted request now keeps in memory."""
        if self._is_admitted:
            # One huge answer must not shut all other requests out while it is being sent.
            count = min(count, self._admission.max_body_bytes)
            self._admission.held_bytes += count - self._bytes
            self._bytes = count

    async def _receive(self, request: Request) -> bytes:
        max_held_bytes = _BODIES_IN_MEMORY * self._admission.max_body_bytes
        chunks = []
        async for chunk in request.stream():
            self._check_size(self._bytes + len(chunk))
            if self._admission.held_bytes + len(chunk) > max_held_bytes:
                raise await busy_refusal("too many large requests are waiting already")
            chunks.append(chunk)
            self.hold_bytes(self._bytes + len(chunk))
        return b"".join(chunks)

    def _check_size(self, size: int) -> None:
        if size > self._admission.max_body_bytes:
            limit = self._admission.limits.body_mb
            raise Refusal(413, f"the body is past the limit of {limit} MB")
