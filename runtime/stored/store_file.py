"""Writes and maps a store: one file with all the arrays of a stored graph.

The file is `MAGIC`, the arrays in row-major order, a JSON header, and the header's length as eight
little-endian bytes. Each array starts at a multiple of 64 bytes. The header's `arrays` gives each
one's type, shape and offset.
"""

import json
import math
import mmap
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...graphs.schema import Arrays

SUFFIX = ".gnngraph"
FORMAT_VERSION = 1
MAGIC = b"gnnserve graph\n\0"
_ALIGNMENT = 64
_LENGTH_BYTES = 8


class Store:
    """An open store. Its arrays are read-only, and all processes share one copy of them.

    It holds a shared lock on the file for as long as it, or any of its arrays, lives.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise InputError(f"{path}: not a graph that gnnserve stored")
            _lock(file, is_exclusive=False)
            self._memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            length = int.from_bytes(self._memory[-_LENGTH_BYTES:], "little")
            if length > len(self._memory):
                raise ValueError("it is cut short")
            self.header = json.loads(self._memory[-_LENGTH_BYTES - length : -_LENGTH_BYTES])
            version = self.header["format_version"]
            if version <= FORMAT_VERSION:
                self.arrays = {name: self._map(**at) for name, at in self.header["arrays"].items()}
                return
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path}: the stored graph is damaged ({error})") from None
        raise InputError(f"{path}: stored graph format {version} needs a newer gnnserve")

    def under(self, prefix: str) -> Arrays:
        """Return the arrays whose names start with `prefix`, by the rest of their names."""
        return {
            name.removeprefix(prefix): array
            for name, array in self.arrays.items()
            if name.startswith(prefix)
        }

    def _map(self, dtype: str, shape: list[int], offset: int) -> NDArray:
        return np.frombuffer(self._memory, dtype, math.prod(shape), offset).reshape(shape)


def write_store(path: Path, header: dict[str, Any], arrays: Iterable[tuple[str, NDArray]]) -> None:
    """Write a store, and flush it to disk. Each array may be made only when its turn comes."""
    places = {}
    with path.open("wb") as file:
        file.write(MAGIC)
        for name, array in arrays:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            places[name] = {"dtype": array.dtype.str, "shape": array.shape, "offset": file.tell()}
            file.write(array.ravel().data)
        text = json.dumps({"format_version": FORMAT_VERSION, **header, "arrays": places}).encode()
        file.write(text + len(text).to_bytes(_LENGTH_BYTES, "little"))
        file.flush()
        os.fsync(file.fileno())


def remove_unless_open(path: Path) -> None:
    """Delete a store, or raise an `OSError` if any process has it open."""
    with path.open("rb") as file:
        _lock(file, is_exclusive=True)
    path.unlink()


def _lock(file: BinaryIO, is_exclusive: bool) -> None:
    if sys.platform != "win32":  # Windows itself refuses to delete a file that is mapped.
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if is_exclusive else fcntl.LOCK_SH)
