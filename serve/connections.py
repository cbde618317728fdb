"""Closes the connections of clients that stall, which uvicorn would keep open for ever.

An ASGI application sees a request only once its headers are complete, and cannot tell whether its
answer was read. So these limits are part of the HTTP protocol class.
"""

import asyncio
import socket
from contextlib import suppress
from typing import Any

import uvicorn.config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_SECONDS = 10  # To send a request's headers.
BODY_SECONDS = 60  # To send its body.
STALL_SECONDS = 30  # Without reading any of an answer.
SHUTDOWN_SECONDS = 15  # In all, to send and to read, once the server is stopping.
MAX_HEADER_BYTES = 2**16
MAX_PIPELINED_REQUESTS = 1024


def use_guarded_connections() -> None:
    """Make `GuardedConnection` uvicorn's default, as BentoML has no option to choose it."""
    uvicorn.config.HTTP_PROTOCOLS["auto"] = f"{__name__}:{GuardedConnection.__name__}"


class GuardedConnection(HttpToolsProtocol):
    """An HTTP connection that checks, once a second, how long its client has kept it waiting.

    Time is counted in these checks, so a worker that is short of CPU does not blame its clients.
    """

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._is_in_body = False
        self._is_stopping = False
        self._header_bytes = 0
        self._unsent_bytes = 0
        self._idle_seconds = 0
        self._stalled_seconds = 0
        self._shutdown_seconds = 0
        self._next_check: asyncio.TimerHandle = self.loop.call_later(1, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)  # Parsing resets this, unless it is all headers.
        super().data_received(data)
        if self._header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"the headers are past the limit of {MAX_HEADER_BYTES:,} bytes")
        elif len(self.pipeline) > MAX_PIPELINED_REQUESTS:
            self._disconnect()

    def on_headers_complete(self) -> None:
        self._is_in_body = True
        self._header_bytes = 0
        self._idle_seconds = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_in_body = False
        self._idle_seconds = 0
        super().on_message_complete()

    def resume_writing(self) -> None:
        self._stalled_seconds = 0
        super().resume_writing()

    def shutdown(self) -> None:
        self._is_stopping = True
        super().shutdown()

    def _check(self) -> None:
        unsent_bytes = self.transport.get_write_buffer_size()
        is_stalled = unsent_bytes > 0 and unsent_bytes == self._unsent_bytes
        self._unsent_bytes = unsent_bytes
        self._stalled_seconds = self._stalled_seconds + 1 if is_stalled else 0

        is_answering = self.cycle is not None and not self.cycle.response_complete
        self._idle_seconds = 0 if is_answering or unsent_bytes else self._idle_seconds + 1
        # Most clients send all of a body before they read the refusal of it.
        max_idle_seconds = BODY_SECONDS if self._is_in_body else HEADER_SECONDS

        if self._is_stopping and (unsent_bytes or self._is_in_body):
            self._shutdown_seconds += 1

        if (
            self._stalled_seconds >= STALL_SECONDS
            or self._idle_seconds >= max_idle_seconds
            or self._shutdown_seconds >= SHUTDOWN_SECONDS
        ):
            self._disconnect()
        else:
            self._next_check = self.loop.call_later(1, self._check)

    def _disconnect(self) -> None:
        """Close at once, and drop whatever has not been sent."""
        # uvloop ignores abort() once close() is waiting for the rest of an answer to be read.
        # Shutting the socket down ends that wait.
        if self.transport.is_closing() and self.transport.get_write_buffer_size():
            with suppress(OSError), self.transport.get_extra_info("socket").dup() as duplicate:
                duplicate.shutdown(socket.SHUT_RDWR)
        self.transport.abort()
