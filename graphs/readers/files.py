"""Reads a list of graph files in order, each in the format that its name gives."""

import gzip
import logging
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import InputError
from ...base.paths import STDIN, display_name
from ..records import Record
from ..schema import Schema
from .json_graphs import read_json, read_json_lines, skip_rest_of_line

log = logging.getLogger(__name__)

_JSON_LINES = (".jsonl", ".ndjson")
GRAPH_SUFFIXES = (
    *(".json", ".json.gz", ".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz"),
    *(".parquet", ".npz"),
)
_TEXT_TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
MOLECULE_SUFFIXES = (*GRAPH_SUFFIXES, *_TEXT_TABLES)  # What a model that takes SMILES can read.
# What a file that is missing, malformed, cut short or badly compressed raises.
_FILE_ERRORS = (InputError, OSError, EOFError, zlib.error)


@dataclass(frozen=True, slots=True)
class Piece:
    """A file, or a part of one that can be read by itself: some lines, or a Parquet row group."""

    path: Path
    offset: int = 0  # The byte at which `lines` start.
    lines: range | None = None
    row_group: int | None = None


class GraphFiles:
    """The records of `pieces`.

    Args:
        schema: The model's, which says which columns, arrays and attributes to read.
        labels: Whether the caller needs more than the model's inputs, as training does.
    """

    def __init__(
        self, pieces: Sequence[Path | Piece], schema: Schema | None = None, labels: bool = True
    ) -> None:
        self._pieces = [piece if isinstance(piece, Piece) else Piece(piece) for piece in pieces]
        self._schema, self._labels = schema, labels
        self._sizes = [_size_of(piece.path) for piece in self._pieces]
        self._total_size = sum(self._sizes)
        self._bytes_before = 0
        self._bytes_of_current: Callable[[], float] = lambda: 0

    def __iter__(self) -> Iterator[Record]:
        for piece, size in zip(self._pieces, self._sizes, strict=True):
            name, last_place = display_name(piece.path), None
            try:
                for record in self._read(piece, size):
                    last_place = record.place
                    yield record
            except _FILE_ERRORS as error:
                cause = getattr(error, "strerror", None) or str(error).removeprefix(
                    f"{piece.path}: "
                )
                if last_place:
                    cause = f"nothing after {last_place} can be read: {cause}"
                yield Record.failed(name, cause)
            else:
                if last_place is None and piece == Piece(piece.path):
                    log.warning("%s holds no graphs", name)
            self._bytes_before += size
            self._bytes_of_current = lambda: 0

    def share_read(self) -> float | None:
        """Return the share of the bytes that has been read, if their number is known."""
        if not self._total_size:
            return None
        return min((self._bytes_before + self._bytes_of_current()) / self._total_size, 1)

    def split(self, size: int) -> list[Piece]:
        """Return the same records as pieces of about `size` bytes, where a format can be cut."""
        pieces = []
        for whole in self._pieces:
            parts = []
            with suppress(*_FILE_ERRORS):  # Whoever reads the file whole will report it.
                parts = list(_cut(whole.path, size))
            pieces += parts or [Piece(whole.path)]
        return pieces

    def _read(self, piece: Piece, size: int) -> Iterator[Record]:
        name = piece.path.name.lower()
        if piece.path == STDIN:
            yield from read_json_lines(sys.stdin.buffer, "-", self._schema)
        elif name.endswith(".parquet"):
            yield from self._read_parquet(piece, size)
        elif name.endswith(_TEXT_TABLES) and self._schema and self._schema.molecule_features:
            from .molecule_tables import MoleculeTable

            yield from MoleculeTable(piece.path)
        elif name.endswith(".npz"):
            from .npz_graphs import read_npz

            yield read_npz(piece.path, self._schema, self._labels)
        elif name.endswith(GRAPH_SUFFIXES):
            yield from self._read_json(piece, size)
        else:
            piece.path.stat()  # A file that is missing is reported as that.
            if name.endswith(_TEXT_TABLES):
                raise InputError("give tables as --nodes and --edges, to the predict command")
            takes_smiles = self._schema and self._schema.molecule_features
            suffixes = MOLECULE_SUFFIXES if takes_smiles else GRAPH_SUFFIXES
            raise InputError(f"the name must end in one of {', '.join(suffixes)}")

    def _read_json(self, piece: Piece, size: int) -> Iterator[Record]:
        name, shown_name = piece.path.name.lower(), display_name(piece.path)
        with piece.path.open("rb") as raw:
            if size:  # A named pipe has no size and no position.
                self._bytes_of_current = lambda: size if raw.closed else raw.tell()
                raw.seek(piece.offset)
            file = gzip.GzipFile(fileobj=raw) if name.endswith(".gz") else raw
            if name.removesuffix(".gz").endswith(_JSON_LINES):
                yield from read_json_lines(file, shown_name, self._schema, piece.lines)
            else:
                yield from read_json(file, shown_name, self._schema)

    def _read_parquet(self, piece: Piece, size: int) -> Iterator[Record]:
        from .arrow_graphs import count_rows, read_parquet

        row_count, rows_read = sum(count_rows(piece.path)), 0
        self._bytes_of_current = lambda: size * rows_read / max(row_count, 1)
        row_groups = None if piece.row_group is None else [piece.row_group]
        for record in read_parquet(piece.path, self._schema, row_groups):
            rows_read += 1
            yield record


def _size_of(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size if path.is_file() else 0
    return 0


def _cut(path: Path, size: int) -> Iterator[Piece]:
    """Yield a Parquet file's row groups, or runs of JSON lines. Other formats yield nothing."""
    name = path.name.lower()
    if name.endswith(".parquet"):
        from .arrow_graphs import count_rows

        for number in range(len(count_rows(path))):
            yield Piece(path, row_group=number)
    elif name.endswith(_JSON_LINES):
        with path.open("rb") as file:
            offset, first_line = 0, 1
            while block := file.read(size):
                line_count = block.count(b"\n")
                if skip_rest_of_line(file) or not block.endswith(b"\n"):
                    line_count += 1
                yield Piece(path, offset, range(first_line, first_line + line_count))
                offset = file.tell()
                first_line += line_count
