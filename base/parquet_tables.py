"""One Parquet table: a file, or a folder of part files as Spark, Dask and PyArrow write it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from .errors import InputError
from .parquet_files import open_parquet, read_batches
from .paths import table_files

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TRANSACTION_LOGS = ("_delta_log", ".hoodie")  # They say which part files are still current.


class ParquetTable:
    """The rows of all the parts, in order. A subfolder `key=value` gives its rows a column `key`.

    Attributes:
        schema: The columns, with types that hold the values of every part.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._parts = table_files(path)
        if not self._parts:
            raise InputError(f"{path}: the folder holds no Parquet files")
        for name in _TRANSACTION_LOGS:
            if (path / name).is_dir():
                raise InputError(
                    f"{path}: it has a {name}, so some of its files may hold deleted rows: "
                    "export the table as plain Parquet"
                )
        self.schema = self._schema_of(self._parts[0])
        for part in self._parts[1:]:
            self._widen_schema(part)

    def batches(self, batch_rows: int) -> Iterator[pa.RecordBatch]:
        """Yield batches of up to `batch_rows` rows, each of which has the table's schema."""
        for part in self._parts:
            partition = self._partition_of(part)
            with _naming(part), open_parquet(part) as file:
                for batch in read_batches(file, batch_rows):
                    yield self._conformed(batch, partition)

    def _schema_of(self, part: Path) -> pa.Schema:
        with _naming(part), open_parquet(part) as file:
            schema = file.schema_arrow
        keys = [key for key in self._partition_of(part) if key not in schema.names]
        return pa.schema([*schema, *(pa.field(key, pa.string()) for key in keys)])

    def _widen_schema(self, part: Path) -> None:
        schema = self._schema_of(part)
        differs = f"{part}: its columns differ from those of {self._parts[0].name}"
        if odd_names := set(schema.names) ^ set(self.schema.names):
            raise InputError(f"{differs}: only one has {min(odd_names)}")
        try:
            self.schema = pa.unify_schemas([self.schema, schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"{differs}: {error}") from None

    def _partition_of(self, part: Path) -> dict[str, str | None]:
        """Return the `key=value` of each subfolder that holds `part`."""
        partition = {}
        for folder in part.relative_to(self._path).parts[:-1]:
            key, equals, value = folder.partition("=")
            if equals:
                partition[unquote(key)] = None if value == _NULL_PARTITION else unquote(value)
        return partition

    def _conformed(self, batch: pa.RecordBatch, partition: dict[str, str | None]) -> pa.RecordBatch:
        for key, value in partition.items():
            if key not in batch.schema.names:
                batch = batch.append_column(key, pa.repeat(pa.scalar(value, "string"), len(batch)))
        if batch.schema == self.schema:
            return batch
        try:
            return batch.select(self.schema.names).cast(self.schema)
        except pa.ArrowException as error:
            raise InputError(f"its values do not fit the other parts' types: {error}") from None


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
