"""Opens a local Parquet file, and blames the file for what PyArrow cannot read in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .errors import InputError

_BUFFER_BYTES = 2**20


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """Open `path`. PyArrow is not given the name, since it takes one with a colon for a URI."""
    with path.open("rb") as raw:
        with _blaming_the_file():
            file = pq.ParquetFile(raw, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        yield file


def read_batches(
    file: pq.ParquetFile,
    batch_rows: int,
    row_groups: list[int] | None = None,
    columns: list[str] | None = None,
) -> Iterator[pa.RecordBatch]:
    """Yield the rows of `file` in batches. Damage raises `InputError`."""
    with _blaming_the_file():
        for batch in file.iter_batches(batch_rows, row_groups, columns, use_threads=False):
            batch.validate(full=True)  # Reading does not check that text is UTF-8.
            yield batch


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    """Turn PyArrow's errors into `InputError`, unless memory ran out."""
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"it cannot be read as Parquet: {cause}") from None
