"""Reads a list of graph files in order, each by the format that its name gives."""

import gzip
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from ...base.errors import InputError
from ...base.paths import STDIN, display_name
from ..graph import KEYS
from ..records import Record
from ..schema import Schema
from .json_graphs import read_json, read_json_lines

_LINES = (".jsonl", ".ndjson")
GRAPH_SUFFIXES = (
    *(suffix + zipped for suffix in (".json", *_LINES) for zipped in ("", ".gz")),
    *(".parquet", ".npz"),
)
MAX_NPZ_BYTES = 2**34
_FAULTS = (OSError, ValueError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True, slots=True)
class Piece:
    """A file, or a part of one that can be read by itself: some lines, or a Parquet row group."""

    path: Path
    offset: int = 0
    lines: range | None = None
    row_group: int | None = None


class GraphFiles:
    """The records of `pieces`. `schema` tells formats with named features which ones to take."""

    def __init__(self, pieces: Sequence[Path | Piece], schema: Schema | None = None) -> None:
        self._pieces = [piece if isinstance(piece, Piece) else Piece(piece) for piece in pieces]
        self._schema = schema
        self._sizes = [p.path.stat().st_size if p.path.is_file() else 0 for p in self._pieces]
        self._bytes_before = self._current_size = 0
        self._share_of_current: Callable[[], float] = lambda: 0

    def __iter__(self) -> Iterator[Record]:
        for piece, size in zip(self._pieces, self._sizes, strict=True):
            self._current_size, self._share_of_current, place = size, lambda: 0, None
            try:
                for record in self._read(piece):
                    place = record.place
                    yield record
            except _FAULTS as error:
                cause = getattr(error, "strerror", None) or str(error)
                after = f"nothing after {place} can be read: " if place else ""
                yield Record.failed(display_name(piece.path), after + cause)
            self._bytes_before += self._current_size

    def share_read(self) -> float | None:
        """How far the reading has come, if that can be known."""
        if not (total := sum(self._sizes)):
            return None
        return min((self._bytes_before + self._current_size * self._share_of_current()) / total, 1)

    def split(self, size: int) -> list[Piece]:
        """The same records as pieces of about `size` bytes, where their format can be cut."""
        pieces = []
        for path in (piece.path for piece in self._pieces):
            parts = []
            with suppress(*_FAULTS):  # Whoever reads the file whole will report it.
                parts = list(_cut(path, size))
            pieces += parts or [Piece(path)]
        return pieces

    def _read(self, piece: Piece) -> Iterator[Record]:
        path, name = piece.path, piece.path.name.lower()
        if path == STDIN:
            yield from read_json_lines(sys.stdin.buffer.readline, "-", self._schema)
            return
        with path.open("rb") as raw:
            if not name.endswith(GRAPH_SUFFIXES):
                hint = (
                    "give tables as --nodes and --edges" if name.endswith((".csv", ".tsv")) else ""
                )
                raise InputError(hint or f"the name must end in one of {', '.join(GRAPH_SUFFIXES)}")
            if name.endswith(".parquet"):
                yield from self._read_parquet(piece)
            elif name.endswith(".npz"):
                yield _read_npz(path)
            else:
                self._share_of_current = lambda: (
                    0 if raw.closed else raw.tell() / self._current_size
                )
                file = gzip.GzipFile(fileobj=raw) if name.endswith(".gz") else raw
                if not name.removesuffix(".gz").endswith(_LINES):
                    yield from read_json(file.read, display_name(path), self._schema)
                elif piece.lines is None:
                    yield from read_json_lines(file.readline, display_name(path), self._schema)
                else:
                    raw.seek(piece.offset)
                    lines = islice(raw, len(piece.lines))
                    yield from read_json_lines(
                        lambda _: next(lines, b""),
                        display_name(path),
                        self._schema,
                        piece.lines.start,
                    )

    def _read_parquet(self, piece: Piece) -> Iterator[Record]:
        from .arrow_graphs import count_rows, read_parquet

        rows, done = sum(count_rows(piece.path)), 0
        self._share_of_current = lambda: done / max(rows, 1)
        for record in read_parquet(
            piece.path, None if piece.row_group is None else [piece.row_group]
        ):
            done += 1
            yield record


def _cut(path: Path, size: int) -> Iterator[Piece]:
    if path.name.lower().endswith(".parquet"):
        from .arrow_graphs import count_rows

        yield from (Piece(path, row_group=at) for at in range(len(count_rows(path))))
    elif path.name.lower().endswith(_LINES):
        with path.open("rb") as file:
            offset, line = 0, 1
            while lines := file.readlines(size):
                yield Piece(path, offset, range(line, line + len(lines)))
                offset, line = file.tell(), line + len(lines)


def _read_npz(path: Path) -> Record:
    """One graph, with an array for each key. Arrays of objects, which are pickles, are refused."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_NPZ_BYTES:
            raise InputError(f"its arrays are past the limit of {MAX_NPZ_BYTES >> 30} GB")
    with np.load(path, allow_pickle=False) as arrays:
        record = {key: arrays[key] for key in KEYS if key in arrays}
    return Record.of(
        display_name(path), {k: v.item() if v.ndim == 0 else v for k, v in record.items()}
    )
