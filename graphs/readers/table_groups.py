"""Groups the rows of tables by graph, whatever order they come in.

DuckDB sorts the rows, on disk if need be, so that only one graph is in memory at a time. Tables
that hold a single graph need no sorting, and never reach it.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.errors import ModelError
from ...base.sheets import pc
from .table_rows import TableRows

GraphRows = dict[str, pa.Table]  # One graph's rows of each table.

_DATABASE_CONFIG = {
    "memory_limit": "512MB",
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_FETCH_ROWS = 2**14
_GRAPH_KEY = "coalesce(graph::VARCHAR, '')"


def group_by_graph(
    tables: Mapping[str, TableRows], part: tuple[int, int]
) -> Iterator[tuple[GraphRows, float]]:
    """Yield each graph's rows, in the order of their first rows, with the share that is done.

    `part=(k, n)` keeps the kth of n shares of the graphs, chosen by a hash of their ids.
    """
    rows = _read_single_graph(tables) if part == (0, 1) else None
    if rows is None:
        yield from _sort_in_database(tables, part)
    elif any(len(table) for table in rows.values()):
        yield rows, 1.0


def _read_single_graph(tables: Mapping[str, TableRows]) -> GraphRows | None:
    """Return all rows, or `None` as soon as a second graph is seen."""
    graph_ids, rows = set(), {}
    for name, table in tables.items():
        batches = []
        for batch in table.batches():
            graph_ids.update(pc.unique(batch["graph"]).cast(pa.string()).to_pylist())
            if len(graph_ids) > 1:
                return None
            batches.append(batch)
        rows[name] = pa.Table.from_batches(batches, table.schema)
    return rows


def _sort_in_database(
    tables: Mapping[str, TableRows], part: tuple[int, int]
) -> Iterator[tuple[GraphRows, float]]:
    import duckdb

    with TemporaryDirectory(prefix="gnnserve-") as folder:
        try:
            with duckdb.connect(
                Path(folder, "tables.db"), config=dict(_DATABASE_CONFIG)
            ) as database:
                count = _load(database, tables, part)
                cursors = {name: _GraphCursor(database, name) for name in tables}
                for number in range(count):
                    rows = {name: cursor.take(number) for name, cursor in cursors.items()}
                    yield rows, (number + 1) / count
        except (duckdb.OperationalError, duckdb.FatalException) as error:  # No disk or memory.
            cause = str(error).partition("\n")[0]
            raise ModelError(f"the tables could not be grouped in {folder}: {cause}") from None


def _load(database: Any, tables: Mapping[str, TableRows], part: tuple[int, int]) -> int:
    """Copy the tables into `database`, number the graphs of `part`, and return their count."""
    database.execute("SET enable_progress_bar = false")
    for name, table in tables.items():
        database.from_arrow(table.schema.empty_table()).create(name)
        for batch in table.batches():
            database.from_arrow(pa.Table.from_batches([batch])).insert_into(name)
    all_rows = " UNION ALL ".join(
        f"SELECT {_GRAPH_KEY} AS key, ({order}::BIGINT << 40) + line AS position FROM {name}"
        for order, name in enumerate(tables)
    )
    part_number, part_count = part
    database.execute(
        f"""CREATE TABLE graphs AS
        SELECT key, row_number() OVER (ORDER BY min(position)) - 1 AS number FROM ({all_rows})
        WHERE hash(key) % {part_count} = {part_number} GROUP BY key"""
    )
    return database.execute("SELECT count(*) FROM graphs").fetchone()[0]


class _GraphCursor:
    """One table's rows, sorted by graph and handed out a graph at a time."""

    def __init__(self, database: Any, name: str) -> None:
        query = f"""SELECT number, {name}.* FROM {name}
            JOIN graphs ON {_GRAPH_KEY} = key ORDER BY number, line"""
        self._reader = database.cursor().sql(query).to_arrow_reader(_FETCH_ROWS)
        self._batch: Any = None
        self._graph_numbers = np.empty(0)  # Those of the batch's rows.
        self._next_row = 0

    def take(self, graph_number: int) -> pa.Table:
        """Return the rows of a graph. Graphs must be taken in order."""
        parts = []
        while True:
            stop = int(self._graph_numbers.searchsorted(graph_number, "right"))
            if stop > self._next_row:
                parts.append(self._batch.slice(self._next_row, stop - self._next_row))
                self._next_row = stop
            has_later_graph = stop < len(self._graph_numbers)
            if has_later_graph or not self._fetch():
                return pa.Table.from_batches(parts, self._reader.schema)

    def _fetch(self) -> bool:
        """Move on to the next batch, and return whether there was one."""
        batch = next(self._reader, None)
        if batch is None:
            return False
        self._batch, self._next_row = batch, 0
        self._graph_numbers = batch["number"].to_numpy()
        return True
