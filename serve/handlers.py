"""What the handlers of all routes share."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

from ..base.errors import InputError
from .responses import Response

T = TypeVar("T")
Handler = Callable[[Request, bytes], Awaitable[Response]]  # Takes a request and its body.

# A body below this size is quicker to handle at once than to hand to a thread.
_SMALL_BODY_BYTES = 2**17


async def run_by_size(size: int, work: Callable[..., T], *arguments: Any) -> T:
    """Call `work` on a body of `size` bytes: on another thread, if that is large."""
    if size < _SMALL_BODY_BYTES:
        return work(*arguments)
    return await asyncio.to_thread(work, *arguments)


async def unless_disconnected(request: Request, work: Awaitable[T]) -> T:
    """Return the result of `work`, or cancel it if the client leaves first."""
    answer = asyncio.ensure_future(work)
    # The body has been read, so the only message left to receive is that the client has gone.
    disconnect = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answer, disconnect), return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        disconnect.cancel()


def query_flag(request: Request, name: str) -> bool:
    """Return whether the query string has `name=true`."""
    if not request.scope["query_string"]:
        return False
    value = request.query_params.get(name, "false").lower()
    if value not in ("true", "false", "1", "0"):
        raise InputError(f"{name} must be true or false")
    return value in ("true", "1")


def constant(response: Response) -> Handler:
    """Return a handler that always gives this answer."""

    async def handler(request: Request, body: bytes) -> Response:
        return response

    return handler
