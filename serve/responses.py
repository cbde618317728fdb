"""Builds and sends answers, a large one in pieces so that it holds up no other request."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from starlette.types import Send

from ..base.json_text import to_json

# Encoding JSON holds the GIL. This many values take a few milliseconds.
_VALUES_AT_ONCE = 2**16
_BYTES_AT_ONCE = 2**18
_CONTAINERS = (dict, list)


@dataclass(slots=True)
class Response:
    """An HTTP answer, whose body is its `pieces` one after another."""

    pieces: Sequence[bytes]
    media_type: str = "application/json"
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(map(len, self.pieces))

    async def send(self, send: Send) -> None:
        """Send the answer. This returns once the client has taken all but its last part."""
        size = self.size
        headers = [(b"content-length", b"%d" % size), (b"content-type", self.media_type.encode())]
        for name, value in self.headers.items():
            headers.append((name.lower().encode(), value.encode()))
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        if size <= _BYTES_AT_ONCE:
            await send({"type": "http.response.body", "body": b"".join(self.pieces)})
            return
        for piece in self.pieces:
            for start in range(0, len(piece), _BYTES_AT_ONCE):
                part = piece[start : start + _BYTES_AT_ONCE]
                await send({"type": "http.response.body", "body": part, "more_body": True})
                await asyncio.sleep(0)  # Let other requests have a turn.
        await send({"type": "http.response.body", "body": b""})


def json_response(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Return a small value as a JSON answer."""
    return Response([to_json(value)], status=status, headers=headers or {})


async def encode_json(value: Any) -> list[bytes]:
    """Return a value of any size as pieces of JSON. A large one is encoded on another thread."""
    if _count_values(value) <= _VALUES_AT_ONCE:
        return [to_json(value)]
    return await asyncio.to_thread(lambda: list(_json_pieces(value)))


def _count_values(value: Any) -> int:
    """Count the numbers and strings in a value, but stop once they are too many for one piece."""
    if isinstance(value, np.ndarray):
        return value.size or len(value) + 1  # Even empty rows are written.
    if not isinstance(value, _CONTAINERS):
        return 1
    count = 1
    for item in value.values() if isinstance(value, dict) else value:
        count += _count_values(item)
        if count > _VALUES_AT_ONCE:
            break
    return count


def _json_pieces(value: Any) -> Iterator[bytes]:
    if _count_values(value) <= _VALUES_AT_ONCE:
        yield to_json(value)
    elif isinstance(value, dict):
        for position, (key, item) in enumerate(value.items()):
            yield (b"," if position else b"{") + to_json(key) + b":"
            yield from _json_pieces(item)
        yield b"}"
    else:
        for start, stop in _small_slices(value):
            yield b"," if start else b"["
            if stop - start == 1:
                yield from _json_pieces(value[start])
            else:
                yield to_json(value[start:stop])[1:-1]
        yield b"]"


def _small_slices(items: Any) -> Iterator[tuple[int, int]]:
    """Yield the bounds of runs of items that fit in one piece. A larger item is a run alone."""
    if isinstance(items, np.ndarray):
        step = max(_VALUES_AT_ONCE // _count_values(items[0]), 1)
        for start in range(0, len(items), step):
            yield start, min(start + step, len(items))
        return
    start = total = 0
    for position, item in enumerate(items):
        count = _count_values(item)
        if position > start and total + count > _VALUES_AT_ONCE:
            yield start, position
            start, total = position, 0
        total += count
    yield start, len(items)
