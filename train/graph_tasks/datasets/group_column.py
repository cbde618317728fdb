"""Reads the column that `data.group` names from tables and Parquet files.

The graph readers take only features and labels from those formats, so it is added afterwards.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....base.parquet_files import open_parquet
from ....base.paths import display_name
from ....base.sheets import Sheet
from ....graphs.records import Record


def with_group_from_table(records: Iterable[Record], sheet: Sheet, column: str) -> Iterator[Record]:
    """Give each graph the cells of `column` on its rows of a table, if that has the column."""
    if column not in sheet:
        yield from records
        return
    cells_by_graph = defaultdict(list)
    for batch in sheet.batches():
        cells = sheet.text(batch, column).to_pylist()
        graphs = sheet.ids(batch, "graph").to_pylist() if "graph" in sheet else [None] * len(cells)
        for graph, cell in zip(graphs, cells, strict=True):
            cells_by_graph[graph].append(cell)
    for record in records:
        yield _with_extra(record, column, cells_by_graph.get(record.id))


def with_group_from_parquet(
    records: Iterable[Record], paths: Sequence[Path], column: str
) -> Iterator[Record]:
    """Give each graph that is a row of a Parquet file its cell of `column`."""
    cell_by_place = {}
    for path in paths:
        if path.name.lower().endswith(".parquet"):
            with open_parquet(path) as file:
                names = [name for name in file.schema_arrow.names if name.casefold() == column]
                cells = file.read(names[:1]).column(0).to_pylist() if names else []
            for row, cell in enumerate(cells, 1):
                cell_by_place[f"{display_name(path)}:{row}"] = cell
    for record in records:
        yield _with_extra(record, column, cell_by_place.get(record.place))


def _with_extra(record: Record, key: str, value: Any) -> Record:
    if record.graph is None or value is None:
        return record
    extras = {**(record.graph.extras or {}), key: value}
    return replace(record, graph=replace(record.graph, extras=extras))
