"""One CSV or Parquet table, as a warehouse or a spreadsheet exports it, in Arrow batches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .csv_files import CsvFile, RowBatch, pc
from .errors import InputError
from .number_text import parse_numbers, shows_decimal_points
from .parquet_files import open_parquet, read_batches

__all__ = ["TABLE_SUFFIXES", "RowBatch", "Sheet", "pc"]

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
_PARQUET_BATCH_CELLS = 2**18
_MIN_PARQUET_BATCH_ROWS = 256  # Each column of each batch has a fixed cost.


class Sheet:
    """A table that has the `required` columns.

    Attributes:
        names: The columns' names, in lower case.
        spellings: For each of those, the name as the file spells it.
        number_columns: The columns that will be read as numbers. Together they decide whether
            1.234 is a decimal.
    """

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        self.number_columns: list[str] = []
        self._csv: CsvFile | None = None
        self._has_decimal_points: bool | None = None
        if path.name.lower().endswith(".parquet"):
            with self._naming_the_file(), open_parquet(path) as file:
                schema = file.schema_arrow
            header = [name.strip() for name in schema.names]
            self.names = [name.casefold() for name in header]
            self._types = dict(zip(self.names, schema.types, strict=True))
        else:
            self._csv = CsvFile(path, required)
            header, self.names = self._csv.header, self._csv.names
            self._types = dict.fromkeys(self.names, pa.string())
        self.spellings = dict(zip(self.names, header, strict=True))
        if missing := [name for name in required if name not in self._types]:
            raise InputError(f"{path}: found no header with the column {' and '.join(missing)}")
        for name, count in Counter(self.names).items():
            if name and count > 1:
                raise InputError(f"{path}: two columns are named {name}")

    def __contains__(self, name: str) -> bool:
        return name in self._types

    def batches(self) -> Iterator[RowBatch]:
        """Yield the rows in batches. The cells of a CSV file are text."""
        if self._csv is not None:
            yield from self._csv.batches()
            return
        batch_rows = max(_PARQUET_BATCH_CELLS // len(self.names), _MIN_PARQUET_BATCH_ROWS)
        first_row = 1
        with self._naming_the_file(), open_parquet(self.path) as file:
            for batch in read_batches(file, batch_rows):
                lines = first_row + np.arange(len(batch))
                yield RowBatch(lines, dict(zip(self.names, batch.columns, strict=True)), {})
                first_row += len(batch)

    def id_type(self, name: str) -> pa.DataType:
        """Return the type of a column of ids: text, so that 007 stays 007, or Parquet's integer."""
        stored = self._types[name]
        if stored == pa.uint64():
            return stored
        return pa.int64() if pa.types.is_integer(stored) else pa.string()

    def ids(self, batch: RowBatch, name: str) -> Any:
        """Return a column as its `id_type`. An id that is missing or rounded is a row's fault."""
        column = batch.columns[name]
        if pa.types.is_floating(column.type):  # pandas makes floats of integers in a merge.
            column = _float_ids_as_text(column, name, batch.faults)
        elif pa.types.is_decimal(column.type):
            column = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "")
        column = self._cast(column, name, self.id_type(name), "ids")
        is_empty = column.is_null()
        if column.type == pa.string():
            is_empty = pc.or_kleene(is_empty, pc.equal(column, ""))
        for row in pc.indices_nonzero(is_empty).to_pylist():
            batch.faults.setdefault(row, f"{name} is empty")
        return column

    def text(self, batch: RowBatch, name: str) -> Any:
        """Return a column as text."""
        return self._cast(batch.columns[name], name, pa.string(), "text or single numbers")

    def numbers(self, batch: RowBatch, names: Sequence[str]) -> NDArray[np.float64]:
        """Return columns as [rows, columns], with NaN where a cell is not plainly one number."""
        if self._csv is not None:  # All at once, since a table may have thousands of columns.
            text = pa.concat_arrays([batch.columns[name] for name in names])
            values = self._parse(text, self._csv.separator).to_numpy(zero_copy_only=False)
            return values.reshape(len(names), -1).T
        columns = []
        for name in names:
            column = batch.columns[name]
            if not (pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type)):
                column = self._parse(self._cast(column, name, pa.string(), "numbers"), ",")
            column = self._cast(column, name, pa.float64(), "numbers")
            columns.append(column.to_numpy(zero_copy_only=False))
        return np.stack(columns, axis=1)

    def _parse(self, text: Any, separator: str) -> Any:
        return parse_numbers(text, separator, self._shows_decimal_points)

    def _shows_decimal_points(self) -> bool:
        """Read the whole file once more, so that the order of rows and columns decides nothing."""
        if self._has_decimal_points is None:
            self._has_decimal_points = shows_decimal_points(
                pa.concat_arrays([batch.columns[name] for name in self.number_columns])
                for batch in self.batches()
            )
        return self._has_decimal_points

    def _cast(self, column: Any, name: str, target: pa.DataType, expected: str) -> Any:
        try:
            return column.cast(target, safe=target != pa.float64())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(f"{self.path}: {name} holds {column.type}, not {expected}") from None

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None


def _float_ids_as_text(column: Any, name: str, faults: dict[int, str]) -> Any:
    """Return 12345678901.0 as "12345678901", and NaN as a null."""
    values = column.to_numpy(zero_copy_only=False)
    is_exact = np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)
    for row in np.flatnonzero(~is_exact & ~np.isnan(values)).tolist():
        faults.setdefault(
            row, f"{name} is {values[row]}, a float too large to be exact: store ids as integers"
        )
    is_integer = is_exact & (values == np.round(values))
    integers = pa.array(np.where(is_integer, values, 0).astype(np.int64)).cast(pa.string())
    others = pa.array(values, mask=np.isnan(values)).cast(pa.string())
    return pc.if_else(is_integer, integers, others)
