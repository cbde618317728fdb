"""Reads a CSV file as a spreadsheet or a warehouse exports it, and keeps each row's line number.

The file is read in blocks of whole lines. PyArrow parses a regular block, in which each line is one
row with a cell for each column. The `csv` module, which is ten times slower, parses the others:
PyArrow gives no line numbers, and cannot keep a row that is too short.
"""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
from numpy.typing import NDArray

from .errors import InputError, TooLargeError

pc: Any = pyarrow.compute  # Its functions are made at import, where a type checker cannot see.

MAX_LINE_CHARACTERS = 2**26
_SEPARATORS = ",;\t|"
_MAX_HEADER_ROW = 20
_MIN_BLOCK_CHARACTERS = 2**21
_BLOCK_CHARACTERS_PER_COLUMN = 2**10  # Each column of each block has a fixed cost.


class RowBatch(NamedTuple):
    """Consecutive rows of a table."""

    lines: NDArray[np.int64]  # Each row's line in a CSV file, or its row in Parquet, from 1.
    columns: dict[str, Any]  # An Arrow array for each column.
    faults: dict[int, str]  # What is wrong with a row, by its position in the batch.


class CsvFile:
    """A UTF-8 file, perhaps gzipped, whose header is the first row with all `required` columns.

    Attributes:
        names: The columns' names in lower case. It is empty if no such header was found.
        header: The same names as the file spells them.
    """

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        self._header_line, self.separator, self.header = self._find_header(required)
        self.names = [name.casefold() for name in self.header]

    def batches(self) -> Iterator[RowBatch]:
        """Yield the rows under the header that are not blank, as text with no outer spaces."""
        block_size = max(_MIN_BLOCK_CHARACTERS, _BLOCK_CHARACTERS_PER_COLUMN * len(self.names))
        with self._open() as file:
            lines_read = len(list(islice(self._lines(file), self._header_line)))
            while block := file.read(block_size):
                block += next(self._lines(file), "")
                cells = self._parse_regular(block)
                if cells is None:
                    cells, lines, faults = self._parse_irregular(block, file, lines_read)
                else:
                    lines = lines_read + 1 + np.arange(len(cells) // len(self.names))
                    faults = {}
                lines_read = int(lines[-1])
                batch = self._without_blank_rows(cells, lines, faults)
                if len(batch.lines):
                    yield batch

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        opener: Any = gzip.open if self.path.name.lower().endswith(".gz") else open
        try:
            with opener(self.path, "rt", encoding="utf-8-sig", newline="") as file:
                yield file
        except UnicodeDecodeError:
            raise InputError(f"{self.path}: not UTF-8 text; save it as CSV UTF-8") from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{self.path}: {error}") from None

    def _lines(self, file: IO[str]) -> Iterator[str]:
        while line := file.readline(MAX_LINE_CHARACTERS):
            if len(line) == MAX_LINE_CHARACTERS:
                limit = f"{MAX_LINE_CHARACTERS >> 20} MB"
                raise TooLargeError(f"{self.path}: a line is past the limit of {limit}")
            yield line

    def _find_header(self, required: Sequence[str]) -> tuple[int, str, list[str]]:
        """Return the header's line, its separator and its names."""
        with self._open() as file:
            # A quoted title may take several lines.
            first_lines = list(islice(self._lines(file), 3 * _MAX_HEADER_ROW))
        headers = []
        for separator in _SEPARATORS:
            reader = csv.reader(first_lines, delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):  # With the wrong separator, a wide row is one huge cell.
                for row in islice(reader, _MAX_HEADER_ROW):
                    names = [cell.strip() for cell in row]
                    if set(required) <= {name.casefold() for name in names}:
                        headers.append((reader.line_num, separator, names))
                        break
        return min(headers, key=lambda header: header[0], default=(0, ",", []))

    def _parse_regular(self, block: str) -> Any:
        """Return all cells of `block`, column after column, or `None` if it is not regular."""
        if '"' in block and ' "' in block:  # PyArrow takes a quote after a space for text.
            return None
        if not block.endswith("\n"):
            block += "\n"
        line_count = block.count("\n")
        if "\r" in block:
            line_count += block.count("\r") - block.count("\r\n")
        # The empty line at the end is a row only if no quote is still open. The one at the start
        # keeps PyArrow from dropping a first character that looks like a BOM.
        data = f"\n{block}\n".encode()
        names = [str(number) for number in range(len(self.names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != line_count + 2:
            return None
        columns = table.slice(1, line_count).columns
        return pa.concat_arrays([chunk for column in columns for chunk in column.chunks])

    def _parse_irregular(
        self, block: str, rest: IO[str], lines_read: int
    ) -> tuple[Any, NDArray[np.int64], dict[int, str]]:
        """Return the cells, column after column, each row's line, and the faults by line.

        A quoted cell that is open at the end of `block` is read on from `rest`.
        """
        block_lines = io.StringIO(block, newline="").readlines()
        end_of_file = iter([""])
        source = chain(block_lines, self._lines(rest), end_of_file)
        reader = csv.reader(source, delimiter=self.separator, skipinitialspace=True)
        width = len(self.names)
        rows, lines, faults = [], [], {}
        first_line = lines_read
        while reader.line_num < len(block_lines):
            first_line = lines_read + reader.line_num + 1
            try:
                row = next(reader)
            except csv.Error as error:
                raise InputError(f"{self.path}:{first_line}: {error}; is a quote open?") from None
            line = lines_read + reader.line_num
            if len(row) != width:
                if "".join(row[width:]).strip():
                    faults[line] = f"the row has {len(row)} cells, but the header has {width}"
                row = row[:width] + [""] * (width - len(row))
            rows.append(row)
            lines.append(line)
        if next(end_of_file, None) is None:
            raise InputError(f"{self.path}:{first_line}: a quote is opened and never closed")
        cells = pa.array(chain.from_iterable(zip(*rows, strict=True)), pa.string())
        return cells, np.array(lines, dtype=np.int64), faults

    def _without_blank_rows(
        self, cells: Any, lines: NDArray[np.int64], faults_by_line: dict[int, str]
    ) -> RowBatch:
        cells = pc.utf8_trim_whitespace(cells)
        lengths = pc.binary_length(cells).to_numpy().reshape(len(self.names), len(lines))
        is_kept = lengths.any(axis=0)
        is_kept[lines.searchsorted(list(faults_by_line))] = True
        if not is_kept.all():
            cells = cells.filter(np.tile(is_kept, len(self.names)))
            lines = lines[is_kept]
        count = len(lines)
        columns = {name: cells.slice(at * count, count) for at, name in enumerate(self.names)}
        faults = {int(lines.searchsorted(line)): fault for line, fault in faults_by_line.items()}
        return RowBatch(lines, columns, faults)
