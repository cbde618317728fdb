"""One CSV or Parquet table, as a warehouse or a spreadsheet exports it, in Arrow batches."""

import csv
import gzip
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet as pq
from numpy.typing import NDArray

from .errors import InputError

pc: Any = pyarrow.compute  # Its functions are made at import, where a type checker cannot see.

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
_BATCH_CELLS = 2**18
_TITLE_LINES = 20
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SPACE = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{3})+%s$"


class Sheet:
    """`names` are in lower case. A row's line is its line in a CSV file, or its row in Parquet."""

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path, self._is_parquet = path, path.name.lower().endswith(".parquet")
        self._separator, self._header_line, self._decimal_commas = ",", 0, False
        self._decimal_points = False
        if self._is_parquet:
            try:
                self._types = pq.read_schema(path)
            except pa.ArrowException as error:
                raise InputError(f"{path}: {error}") from None
            self.names = [name.strip().casefold() for name in self._types.names]
        else:
            self.names = self._find_header(required)
        if missing := [name for name in required if name not in self.names]:
            raise InputError(f"{path}: found no header with the column {' and '.join(missing)}")
        if repeated := [n for at, n in enumerate(self.names) if n and n in self.names[:at]]:
            raise InputError(f"{path}: two columns are named {repeated[0]}")

    def key_type(self, name: str) -> pa.DataType:
        """Ids are text, so that 007 stays 007, unless Parquet says that they are integers."""
        whole = self._is_parquet and pa.types.is_integer(self._types[self.names.index(name)].type)
        return pa.int64() if whole else pa.string()

    def batches(self) -> Iterator[tuple[NDArray[np.int64], dict[str, Any], dict[int, str]]]:
        """Each batch's lines, its columns by name, and what is wrong with any row's shape."""
        size = max(_BATCH_CELLS // len(self.names), 1)
        if not self._is_parquet:
            yield from self._csv_batches(size)
            return
        done = 0
        for batch in pq.ParquetFile(self.path).iter_batches(size):
            lines = np.arange(done, done + len(batch)) + 1
            yield lines, dict(zip(self.names, batch.columns, strict=True)), {}
            done += len(batch)

    def numbers(self, column: Any) -> NDArray[np.float64]:
        """A column's values, with NaN for each cell that is not plainly one number."""
        kind = column.type
        if not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind)):
            column = self._as_plain_decimals(column.cast(pa.string()))
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    def _as_plain_decimals(self, text: Any) -> Any:
        def where(pattern: str, changed: Any) -> Any:
            return pc.if_else(pc.match_substring_regex(text, pattern), changed, text)

        if pc.any(pc.match_substring_regex(text, _SPACE)).as_py():
            bare = pc.replace_substring_regex(text, _SPACE, "")
            text = where(_GROUPED % (_SPACE, r"([.,]\d+)?"), bare)
        has_commas = pc.any(pc.match_substring(text, ",")).as_py()
        self._decimal_commas |= bool(has_commas) and self._separator == ";"
        if self._separator == ";":
            # Where semicolons are usual, 1.234 may mean 1234, unless other cells show otherwise.
            plain = where(_GROUPED % (r"\.", "(,\\d+)?"), None)
            self._decimal_points |= bool(pc.any(pc.match_substring(plain, ".")).as_py())
            if self._decimal_commas or not self._decimal_points:
                text = where(_GROUPED % (r"\.", ""), None)
        elif has_commas:  # And between commas, 1,234 may mean either.
            text = where(_GROUPED % (",", ""), None)
        if has_commas:
            text = where(_GROUPED % (r"\.", r",\d+"), pc.replace_substring(text, ".", ""))
            text = where(_GROUPED % (",", r"\.\d+"), pc.replace_substring(text, ",", ""))
            text = pc.replace_substring(text, ",", ".")
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
            text = where("(?i)^true$", "1")
            text = where("(?i)^false$", "0")
            return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)

    def _open(self) -> IO[str]:
        opener: Any = gzip.open if self.path.name.lower().endswith(".gz") else open
        return opener(self.path, "rt", encoding="utf-8-sig", newline="")

    def _rows(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        with self._open() as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            try:
                for row in reader:
                    yield reader.line_num, row
            except UnicodeDecodeError:
                raise InputError(f"{self.path}: not UTF-8 text; save it as CSV UTF-8") from None
            except (csv.Error, EOFError) as error:
                raise InputError(f"{self.path}:{reader.line_num}: {error}") from None

    def _find_header(self, required: Sequence[str]) -> list[str]:
        """The first row that names the required columns, whatever titles stand above it."""
        found = []
        for separator in ",;\t|":
            for line, row in islice(self._rows(separator), _TITLE_LINES):
                if set(required) <= set(names := [cell.strip().casefold() for cell in row]):
                    found.append((line, separator, names))
        if not found:
            return []
        self._header_line, self._separator, names = min(found, key=lambda header: header[0])
        return names

    def _csv_batches(self, size: int) -> Iterator[tuple[NDArray, dict[str, Any], dict[int, str]]]:
        width = len(self.names)
        rows = (
            (line, row)
            for line, row in self._rows(self._separator)
            if line > self._header_line and "".join(row).strip()
        )
        while batch := list(islice(rows, size)):
            faults = {}
            for at, (_, row) in enumerate(batch):
                if len(row) != width:
                    if "".join(row[width:]).strip():
                        faults[at] = f"the row has {len(row)} cells, but the header has {width}"
                    row[:] = [*row, *[""] * width][:width]
            lines, cells = zip(*batch, strict=True)
            columns = (pc.utf8_trim_whitespace(pa.array(c)) for c in zip(*cells, strict=True))
            yield np.array(lines), dict(zip(self.names, columns, strict=True)), faults
