"""Reports the answers that are not in their document's text, which training has to go without."""

import logging
from collections.abc import Sequence

import pyarrow as pa

from ...runtime.jobs.table_formats import Csv
from ..run_folder import Run
from .datasets.examples import Example

log = logging.getLogger(__name__)

UNFOUND = "unfound.csv"
_MAX_WARNINGS = 5

Unfound = Sequence[tuple[Example, str]]  # Each document, with the name of the field.


def warn_of_unfound(unfound: Unfound) -> None:
    """Log the first few of them, and how many there are."""
    for example, name in unfound[:_MAX_WARNINGS]:
        log.warning("%s: its %s, %r, is not in its text", example.name, name, example.answers[name])
    if unfound:
        message = "answers not found, and left out: %d; %s in the run will list them"
        log.warning(message, len(unfound), UNFOUND)


def write_unfound(run: Run, unfound: Unfound) -> None:
    """List all of them in the run's `unfound.csv`, if there are any."""
    if not unfound:
        return
    rows = [
        {"file": example.name, "field": name, "answer": example.answers[name]}
        for example, name in unfound
    ]
    columns = pa.schema(dict.fromkeys(rows[0], pa.string()))
    table = Csv(lambda records: pa.Table.from_pylist(records, columns))
    run.write(UNFOUND, table.header() + table.encode(rows))
