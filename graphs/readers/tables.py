"""Graphs from a table of nodes and a table of edges, in which rows may come in any order.

DuckDB groups the rows by graph, on disk if need be, so only one graph is in memory at a time.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from ...base.errors import InputError, ModelError
from ...base.json_text import parse_json
from ...base.paths import display_name
from ...base.sheets import pc
from ..graph import Graph
from ..records import Record
from ..schema import Schema
from .table_rows import TableRows

_DATABASE = {
    "memory_limit": "512MB",
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_NO_LABEL = ("", "na", "n/a", "nan", "null")
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(\d+)$")
_FETCH_ROWS = 2**14


class Tables:
    """Graphs come in the order of their first node. `part=(k, n)` keeps the kth of n shares."""

    def __init__(
        self,
        nodes: Path,
        edges: Path,
        pairs: Path | None = None,
        schema: Schema | None = None,
        part: tuple[int, int] = (0, 1),
    ) -> None:
        ends = ("source", "target")
        self._tables = {
            "nodes": TableRows(nodes, ("id",), "x", schema),
            "edges": TableRows(edges, ends, "edge_attr", schema),
        } | ({"pairs": TableRows(pairs, ends, None, schema)} if pairs else {})
        if len({"graph" in table.sheet.names for table in self._tables.values()}) > 1:
            raise InputError(f"{nodes}, {edges}: either all tables have a graph column, or none")
        self._part, self._share = part, 0.0
        sheet = self._tables["nodes"].sheet
        self.node_type = sheet.key_type("id")
        self.graph_type = sheet.key_type("graph") if "graph" in sheet.names else None

    def share_read(self) -> float:
        return self._share

    def __iter__(self) -> Iterator[Record]:
        with (
            TemporaryDirectory(prefix="gnnserve-") as folder,
            duckdb.connect(Path(folder, "tables.db"), config=dict(_DATABASE)) as database,
        ):
            try:
                count = self._load(database)
                cursors = {name: _Groups(database, name) for name in self._tables}
                for number in range(count):
                    self._share = (number + 1) / count
                    yield self._record({name: rows.take(number) for name, rows in cursors.items()})
            except duckdb.Error as error:
                raise ModelError(f"the tables could not be grouped in {folder}: {error}") from None

    def _load(self, database: Any) -> int:
        database.execute("SET enable_progress_bar = false")
        for name, table in self._tables.items():
            database.from_arrow(table.schema.empty_table()).create(name)
            for batch in table.batches():
                database.from_arrow(pa.Table.from_batches([batch])).insert_into(name)
        everything = " UNION ALL ".join(
            f"SELECT coalesce(graph::VARCHAR, '') AS key, ({order}::BIGINT << 40) + line AS place "
            f"FROM {name}"
            for order, name in enumerate(self._tables)
        )
        database.execute(
            f"""CREATE TABLE graphs AS
            SELECT key, row_number() OVER (ORDER BY min(place)) - 1 AS number FROM ({everything})
            WHERE hash(key) % {self._part[1]} = {self._part[0]} GROUP BY key"""
        )
        return database.execute("SELECT count(*) FROM graphs").fetchone()[0]

    def _record(self, rows: dict[str, pa.Table]) -> Record:
        side = next(name for name in rows if len(rows[name]))
        place, name = self._place(side, rows[side], 0), rows[side]["graph"][0].as_py()
        values: dict[str, Any] = {}
        for side, table in rows.items():
            if table["fault"].null_count < len(table):
                at = pc.index(pc.is_valid(table["fault"]), True).as_py()
                return Record(
                    self._place(side, table, at), error=table["fault"][at].as_py(), id=name
                )
            for array, columns in self._tables[side].arrays.items():
                flat = pc.list_flatten(table[array]).to_numpy()
                values[array] = (
                    flat.reshape(-1, len(columns)) if array in ("x", "edge_attr") else flat
                )
            if self._tables[side].labelled:
                values["y"] = _labels(table["y"].to_pylist())

        ids = rows["nodes"]["id"].combine_chunks()
        repeats = pc.index_in(ids, ids).to_numpy() != np.arange(len(ids))
        if repeats.any():
            at = int(repeats.argmax())
            error = f"the id {ids[at].as_py()!r:.40} is used by an earlier node"
            return Record(self._place("nodes", rows["nodes"], at), error=error, id=name)
        for side in rows.keys() - {"nodes"}:
            ends = []
            for end in ("source", "target"):
                given = rows[side][end]
                same = given.type == ids.type
                found = pc.index_in(*(c if same else c.cast(pa.string()) for c in (given, ids)))
                if found.null_count:
                    at = pc.index(pc.is_null(found), True).as_py()
                    error = f"the {end}, {given[at].as_py()!r:.40}, is not a node of its graph"
                    return Record(self._place(side, rows[side], at), error=error, id=name)
                ends.append(found.to_numpy())
            values["edge_index" if side == "edges" else side] = np.array(ends, dtype=np.int64)
        columns = {k: v for table in self._tables.values() for k, v in table.arrays.items()}
        return Record(place, Graph.from_record(values), None, name, ids, columns, from_table=True)

    def _place(self, side: str, table: pa.Table, at: int) -> str:
        return f"{display_name(self._tables[side].sheet.path)}:{table['line'][at].as_py()}"


class _Groups:
    """One table's rows, sorted by graph and handed out a graph at a time."""

    def __init__(self, database: Any, name: str) -> None:
        query = f"""SELECT number, {name}.* FROM {name}
            JOIN graphs ON coalesce(graph::VARCHAR, '') = key ORDER BY number, line"""
        self._reader = database.cursor().sql(query).to_arrow_reader(_FETCH_ROWS)
        self._batch: Any = None
        self._numbers, self._at = np.empty(0), 0

    def take(self, number: int) -> pa.Table:
        parts = []
        while True:
            stop = int(self._numbers.searchsorted(number, "right"))
            if stop > self._at:
                parts.append(self._batch.slice(self._at, stop - self._at))
                self._at = stop
            if stop < len(self._numbers) or (batch := next(self._reader, None)) is None:
                return pa.Table.from_batches(parts, self._reader.schema)
            self._batch, self._numbers, self._at = batch, batch["number"].to_numpy(), 0


def _labels(cells: list[str | None]) -> list[Any]:
    """Numbers, or lists of them as in [0, 1], if they all are. Otherwise names, such as 01."""
    given = [None if cell is None or cell.lower() in _NO_LABEL else cell for cell in cells]
    try:
        return [cell and parse_json(_DECIMAL_COMMA.sub(r"\1.\2", cell).encode()) for cell in given]
    except ValueError:
        return given
