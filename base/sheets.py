"""One CSV or Parquet table, as a warehouse or a spreadsheet exports it, in Arrow batches."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .csv_files import CsvFile, RowBatch, pc
from .errors import InputError
from .list_columns import is_number_list, length_faults, spread, usual_length
from .number_text import parse_numbers, shows_decimal_points
from .parquet_tables import ParquetTable

__all__ = ["TABLE_SUFFIXES", "RowBatch", "Sheet", "pc"]

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
_PARQUET_BATCH_CELLS = 2**18
_MIN_PARQUET_BATCH_ROWS = 256  # Each column of each batch has a fixed cost.
_MAX_LIST_LENGTH = 2**16


class Sheet:
    """A table that has the `required` columns. A folder is the part files of a Parquet table.

    Attributes:
        names: The columns' names, in lower case.
        spellings: For each of those, the name as the file spells it.
        number_columns: The columns that will be read as numbers. Together they decide whether
            1.234 is a decimal.
    """

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        self.number_columns: list[str] = []
        self._source: CsvFile | ParquetTable
        self._spread_lists: dict[str, list[str]] = {}  # The columns that each list has become.
        self._has_decimal_points: bool | None = None
        if path.name.lower().endswith(".parquet") or path.is_dir():
            self._source = ParquetTable(path)
            schema = self._source.schema
            header = [name.strip() for name in schema.names]
            self.names = [name.casefold() for name in header]
            self._types: dict[str, Any] = dict(zip(self.names, schema.types, strict=True))
        else:
            self._source = CsvFile(path, required)
            header, self.names = self._source.header, self._source.names
            self._types = dict.fromkeys(self.names, pa.string())
        self._stored_names = self.names
        self.spellings = dict(zip(self.names, header, strict=True))
        if missing := [name for name in required if name not in self._types]:
            raise InputError(f"{path}: found no header with the column {' and '.join(missing)}")
        for name, count in Counter(self.names).items():
            if name and count > 1:
                raise InputError(f"{path}: two columns are named {name}")

    def __contains__(self, name: str) -> bool:
        return name in self._types

    def spread_lists(self, except_for: Collection[str]) -> None:
        """Replace each column `x` of lists of numbers with the columns `x_0`, `x_1` and so on.

        Lists of one number keep their column's name. A column stays as it is if the new names are
        taken, or if its lists are all empty or very long: that is an error only if it is read.
        """
        for name, width in self._list_widths(except_for).items():
            columns = [name] if width == 1 else [f"{name}_{at}" for at in range(width)]
            if width > 1 and any(column in self for column in columns):
                continue
            self._spread_lists[name] = columns
            item_type, spelling = self._types.pop(name).value_type, self.spellings.pop(name)
            self._types |= dict.fromkeys(columns, item_type)
            self.spellings |= {column: spelling + column[len(name) :] for column in columns}
        self.names = [
            column for name in self._stored_names for column in self._spread_lists.get(name, [name])
        ]

    def batches(self) -> Iterator[RowBatch]:
        """Yield the rows in batches. The cells of a CSV file are text."""
        if isinstance(self._source, CsvFile):
            yield from self._source.batches()
            return
        batch_rows = max(_PARQUET_BATCH_CELLS // len(self.names), _MIN_PARQUET_BATCH_ROWS)
        number_columns = set(self.number_columns)
        first_row = 1
        for batch in self._source.batches(batch_rows):
            columns = dict(zip(self._stored_names, batch.columns, strict=True))
            faults: dict[int, str] = {}
            for name, new_names in self._spread_lists.items():
                lists, width = columns.pop(name), len(new_names)
                columns.update(zip(new_names, spread(lists, width), strict=True))
                if not number_columns.isdisjoint(new_names):
                    faults = length_faults(name, lists, width) | faults
            yield RowBatch(first_row + np.arange(len(batch)), columns, faults)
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
        """Return a column as text. A list of numbers is written as in JSON."""
        column = batch.columns[name]
        if is_number_list(column.type):
            if not pa.types.is_integer(column.type.value_type):
                column = self._cast(column, name, pa.list_(pa.float64()), "numbers")
            cells = [None if cell is None else json.dumps(cell) for cell in column.to_pylist()]
            return pc.replace_substring(pa.array(cells, pa.string()), "NaN", "null")
        return self._cast(column, name, pa.string(), "text or single numbers")

    def numbers(self, batch: RowBatch, names: Sequence[str]) -> NDArray[np.float64]:
        """Return columns as [rows, columns], with NaN where a cell is not plainly one number."""
        if isinstance(self._source, CsvFile):  # All at once: there may be thousands of columns.
            text = pa.concat_arrays([batch.columns[name] for name in names])
            values = self._parse(text, self._source.separator).to_numpy(zero_copy_only=False)
            return values.reshape(len(names), -1).T
        columns = []
        for name in names:
            column = batch.columns[name]
            if not (pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type)):
                column = self._parse(self._cast(column, name, pa.string(), "numbers"), ",")
            column = self._cast(column, name, pa.float64(), "numbers")
            columns.append(column.to_numpy(zero_copy_only=False))
        return np.stack(columns, axis=1)

    def _list_widths(self, except_for: Collection[str]) -> dict[str, int]:
        """Return the length of each column's lists, from the first rows that have any."""
        unknown = {name for name in self.names if is_number_list(self._types[name])}
        unknown -= set(except_for)
        widths: dict[str, int] = {}
        if not unknown or isinstance(self._source, CsvFile):
            return widths
        for batch in self._source.batches(_MIN_PARQUET_BATCH_ROWS):
            for name, column in zip(self._stored_names, batch.columns, strict=True):
                if name in unknown and (width := usual_length(column)):
                    widths[name] = width
            unknown -= widths.keys()
            if not unknown:
                break
        return {name: width for name, width in widths.items() if width <= _MAX_LIST_LENGTH}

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
