"""Reports the answers that are not in their document's text, which training has to go without."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from ...runtime.jobs.table_formats import Csv
from ..run_folder import Run

log = logging.getLogger(__name__)

UNFOUND = "unfound.csv"
_MAX_WARNINGS = 5


class Unfound(NamedTuple):
    """An answer that is not in its document. For a row of a table, `field` is the table's name."""

    file: str
    field: str
    answer: str


def warn_of_unfound(unfound: Sequence[Unfound]) -> None:
    """Log the first few of them, and how many there are."""
    for answer in unfound[:_MAX_WARNINGS]:
        log.warning("%s: its %s, %r, is not in its text", *answer)
    if unfound:
        message = "answers not found, and left out: %d; %s in the run will list them"
        log.warning(message, len(unfound), UNFOUND)


def write_unfound(run: Run, unfound: Sequence[Unfound]) -> None:
    """List all of them in the run's `unfound.csv`, if there are any."""
    if not unfound:
        return
    columns = pa.schema(dict.fromkeys(Unfound._fields, pa.string()))
    table = Csv(lambda records: pa.Table.from_pylist(records, columns))
    run.write(UNFOUND, table.header() + table.encode([answer._asdict() for answer in unfound]))
