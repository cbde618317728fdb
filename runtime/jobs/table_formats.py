"""The output formats that go through an Arrow table: Parquet, CSV, and JSON Lines of flat rows."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from ...base.json_text import to_json
from ...base.sheets import pc
from .formats import JsonLines

FORMAT_VERSION = 1
WHOLE_ID = "id_is_whole"  # A helper column: whether a row's id, kept as text, was an integer.
ToTable = Callable[[Sequence[Any]], pa.Table]

_ROW_GROUP_BYTES = 2**24
_FORMULA = r"^\s*[=+\-@\t\r]"
_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def table_format(suffix: str, to_table: ToTable) -> JsonLines:
    return {".jsonl": JsonRows, ".csv": Csv, ".parquet": Parquet}[suffix](to_table)


class JsonRows(JsonLines):
    """A line for each row, less its empty cells."""

    def __init__(self, to_table: ToTable) -> None:
        self._to_table = to_table

    def encode(self, answers: Sequence[Any]) -> bytes:
        lines = []
        for batch in self._to_table(answers).to_batches(2**14):
            names = batch.schema.names
            for row in zip(*map(_cells, batch.columns), strict=True):
                lines.append(
                    to_json({n: c for n, c in zip(names, row, strict=True) if c is not None})
                )
        return b"\n".join([*lines, b""])


class Csv(JsonRows):
    """UTF-8 with the mark that makes a spreadsheet read it as such."""

    def header(self) -> bytes:
        return codecs.BOM_UTF8 + self._write(self._to_table([]), header=True)

    def encode(self, answers: Sequence[Any]) -> bytes:
        return self._write(self._to_table(answers), header=False)

    def _write(self, table: pa.Table, header: bool) -> bytes:
        columns = [_as_text(c) if pa.types.is_string(c.type) else c for c in table.columns]
        names = _as_text(pa.array(table.column_names)).to_pylist()
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=header)
        pyarrow.csv.write_csv(pa.table(columns, names), sink, options)
        return sink.getvalue().to_pybytes()


class Parquet(JsonRows):
    """A Parquet file cannot be appended to, so this appends to an Arrow stream and converts it."""

    def header(self) -> bytes:
        return self._to_table([]).schema.serialize().to_pybytes()

    def encode(self, answers: Sequence[Any]) -> bytes:
        return b"".join(batch.serialize() for batch in self._to_table(answers).to_batches())

    def finish(self, appended: Path, whole_ids: bool | None = None) -> Path:
        schema = self._to_table([]).schema
        if WHOLE_ID in schema.names:
            schema = schema.remove(schema.get_field_index(WHOLE_ID))
            if whole_ids is None:
                whole_ids = all(pc.all(t[WHOLE_ID]).as_py() for t in _row_groups(appended))
            if whole_ids:
                schema = schema.set(0, pa.field("id", pa.int64()))
        schema = schema.with_metadata({"gnnserve.format_version": str(FORMAT_VERSION)})
        finished = appended.with_name(appended.name + ".parquet")
        with pq.ParquetWriter(finished, schema) as writer:
            for table in _row_groups(appended):
                writer.write_table(table.select(schema.names).cast(schema))
        return finished


def _row_groups(stream: Path) -> Iterator[pa.Table]:
    with pa.OSFile(str(stream)) as file:
        batches, size = [], 0
        for batch in pa.ipc.open_stream(file):
            batches.append(batch)
            size += batch.nbytes + 4096  # A batch costs memory even when it holds next to nothing.
            if size > _ROW_GROUP_BYTES:
                yield pa.Table.from_batches(batches)
                batches, size = [], 0
        if batches:
            yield pa.Table.from_batches(batches)


def _as_text(column: Any) -> Any:
    """An apostrophe in front keeps a spreadsheet from running a cell as a formula."""
    risky = pc.and_not(
        pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _NUMBER)
    )
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)


def _cells(column: Any) -> Any:
    """float32 stays NumPy's, which is written in its shortest form."""
    if getattr(column.type, "value_type", column.type) != pa.float32():
        return column.to_pylist()
    values, missing = column.to_numpy(zero_copy_only=False), column.is_null().to_pylist()
    return [None if gone else value for value, gone in zip(values, missing, strict=True)]
