"""The output formats that go through an Arrow table: Parquet, CSV, and JSON Lines of flat rows."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from ...base.json_text import to_json
from ...base.sheets import pc
from .formats import OutputFormat

FORMAT_VERSION = 1
# A column that only unfinished Parquet has: whether a row's id, kept as text, was an integer.
ID_IS_INTEGER = "id_is_whole"
# Returns the rows for some answers. With no answers it still returns all columns.
ToTable = Callable[[Sequence[Any]], pa.Table]

_JSON_BATCH_ROWS = 2**14
_ROW_GROUP_BYTES = 2**24
_BATCH_OVERHEAD_BYTES = 4096  # A batch costs memory even when it holds next to nothing.
_FORMULA = r"^\s*[=+\-@\t\r]"
_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def table_format(suffix: str, to_table: ToTable) -> OutputFormat:
    """Return the format that writes the rows of `to_table` to a file with that suffix."""
    return {".jsonl": JsonRows, ".csv": Csv, ".parquet": Parquet}[suffix](to_table)


@dataclass(frozen=True)
class JsonRows:
    """An `OutputFormat` with a line of JSON for each row, which leaves out its empty cells."""

    to_table: ToTable

    def header(self) -> bytes:
        return b""

    def encode(self, answers: Sequence[Any]) -> bytes:
        parts = []
        for batch in self.to_table(answers).to_batches(_JSON_BATCH_ROWS):
            rows: list[dict[str, Any]] = [{} for _ in range(len(batch))]
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                if column.null_count == len(column):
                    continue
                for row, cell in zip(rows, _json_cells(column), strict=True):
                    if cell is not None:
                        row[name] = cell
            parts.append(b"\n".join([*map(to_json, rows), b""]))
        return b"".join(parts)

    def finish(self, appended: Path) -> Path:
        return appended


@dataclass(frozen=True)
class Csv:
    """An `OutputFormat` of CSV in UTF-8, with the BOM that makes a spreadsheet read it as such."""

    to_table: ToTable

    def header(self) -> bytes:
        return codecs.BOM_UTF8 + _to_csv(self.to_table([]), include_header=True)

    def encode(self, answers: Sequence[Any]) -> bytes:
        return _to_csv(self.to_table(answers), include_header=False)

    def finish(self, appended: Path) -> Path:
        return appended


@dataclass(frozen=True)
class Parquet:
    """An `OutputFormat` that appends to an Arrow stream, and converts it to Parquet at the end."""

    to_table: ToTable

    def header(self) -> bytes:
        return self.to_table([]).schema.serialize().to_pybytes()

    def encode(self, answers: Sequence[Any]) -> bytes:
        return b"".join(batch.serialize() for batch in self.to_table(answers).to_batches())

    def finish(self, appended: Path) -> Path:
        schema = self.to_table([]).schema
        if ID_IS_INTEGER in schema.names:
            schema = schema.remove(schema.get_field_index(ID_IS_INTEGER))
            if all(pc.all(table[ID_IS_INTEGER]).as_py() for table in _row_groups(appended)):
                schema = schema.set(0, pa.field("id", pa.int64()))
        schema = schema.with_metadata({"gnnserve.format_version": str(FORMAT_VERSION)})
        finished = appended.with_name(appended.name + ".parquet")
        # Given a name, PyArrow would take one with a colon for a URI.
        with finished.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
            for table in _row_groups(appended):
                writer.write_table(table.select(schema.names).cast(schema))
        return finished


def _row_groups(stream: Path) -> Iterator[pa.Table]:
    """Yield the batches of an Arrow stream, joined into tables of the size of a row group."""
    with stream.open("rb") as file:
        batches, size = [], 0
        for batch in pa.ipc.open_stream(file):
            batches.append(batch)
            size += batch.nbytes + _BATCH_OVERHEAD_BYTES
            if size > _ROW_GROUP_BYTES:
                yield pa.Table.from_batches(batches)
                batches, size = [], 0
        if batches:
            yield pa.Table.from_batches(batches)


def _to_csv(table: pa.Table, include_header: bool) -> bytes:
    columns = [
        _escape_formulas(column) if pa.types.is_string(column.type) else column
        for column in table.columns
    ]
    names = _escape_formulas(pa.array(table.column_names)).to_pylist()
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=include_header)
    # For an empty chunk that is followed by rows, PyArrow writes whatever its buffer holds.
    pyarrow.csv.write_csv(pa.table(columns, names).combine_chunks(), sink, options)
    return sink.getvalue().to_pybytes()


def _escape_formulas(column: Any) -> Any:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    is_formula = pc.and_not(
        pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _NUMBER)
    )
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", column, ""), column)


def _json_cells(column: Any) -> Any:
    """Return a column's values. float32 stays NumPy's, which is written in its shortest form."""
    if getattr(column.type, "value_type", column.type) != pa.float32():
        return column.to_pylist()
    values = column.to_numpy(zero_copy_only=False)
    if not column.null_count:
        return values
    is_null = column.is_null().to_pylist()
    return [None if null else value for value, null in zip(values, is_null, strict=True)]
