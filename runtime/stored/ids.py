"""Finds a node's row by its id. Ids are compared as text, so 17 and "17" are the same node."""

import zlib
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from ...graphs.schema import Arrays

_MAX_DIGITS = 10


class RowNumbers:
    """The ids of nodes that are known by their rows."""

    def __init__(self, count: int) -> None:
        self._count = count

    def row_of(self, text: str) -> int | None:
        if not (text.isascii() and text.isdigit() and len(text) <= _MAX_DIGITS):
            return None
        row = int(text)
        return row if row < self._count and str(row) == text else None

    def id_of(self, row: int) -> int | str:
        return row


class OwnIds:
    """The user's own ids, in arrays that can be memory-mapped, as `index_ids` makes them."""

    def __init__(self, arrays: Arrays) -> None:
        # An item of a memoryview is read several times as fast as one of an array.
        self._text, self._offsets = arrays["text"].data, arrays["offsets"].data
        self._hashes, self._rows = arrays["hashes"].data, arrays["rows"].data

    def row_of(self, text: str) -> int | None:
        wanted = _encode(text)
        wanted_hash = zlib.crc32(wanted)
        at = bisect_left(self._hashes, wanted_hash)
        while at < len(self._hashes) and self._hashes[at] == wanted_hash:
            if self._bytes_of(self._rows[at]) == wanted:
                return self._rows[at]
            at += 1
        return None

    def id_of(self, row: int) -> int | str:
        return bytes(self._bytes_of(row)).decode(errors="replace")

    def _bytes_of(self, row: int) -> memoryview:
        return self._text[self._offsets[row] : self._offsets[row + 1]]


def index_ids(ids: Sequence[object]) -> Arrays:
    """Return distinct ids as one text with offsets, and their sorted hashes with each one's row."""
    encoded = [_encode(str(node_id)) for node_id in ids]
    hashes = np.fromiter(map(zlib.crc32, encoded), np.uint32, len(encoded))
    rows = hashes.argsort().astype(np.int32)
    return {
        "text": np.frombuffer(b"".join(encoded), np.uint8),
        "offsets": np.cumsum([0, *map(len, encoded)], dtype=np.int64),
        "hashes": hashes[rows],
        "rows": rows,
    }


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
