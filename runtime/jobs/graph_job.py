"""What `gnnserve predict` is asked to do, in a form that a cluster's workers can be sent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...graphs import Schema
from ...graphs.readers import GraphFiles, Piece
from ..predictor import Predictor
from .formats import JsonLines

if TYPE_CHECKING:
    from ...graphs.readers.tables import Tables

_PIECE_BYTES = 2**23


@dataclass(frozen=True)
class GraphJob:
    """Either `files`, or `tables`: nodes, edges, and perhaps pairs."""

    files: Sequence[Path | Piece] = ()
    tables: Sequence[Path] = ()
    suffix: str = ".jsonl"
    embeddings: bool = False
    part: tuple[int, int] = (0, 1)

    @property
    def paths(self) -> list[Path]:
        return [*(f.path if isinstance(f, Piece) else f for f in self.files), *self.tables]

    def records(self, schema: Schema) -> "GraphFiles | Tables":
        return self._open_tables(schema) if self.tables else GraphFiles(self.files, schema)

    def output(self, predictor: Predictor) -> JsonLines:
        """Tables in give flat rows out, and so does CSV."""
        predictor.interpreter.wanted(self.embeddings)
        if self.suffix == ".jsonl" and not self.tables:
            return JsonLines()
        import pyarrow as pa

        from .graph_tables import FlatRows, GraphRows
        from .table_formats import table_format

        if self.suffix == ".parquet" and not self.tables:
            return table_format(self.suffix, GraphRows(predictor, self.embeddings))
        types = (pa.string(), pa.string())
        if self.tables:
            tables = self._open_tables(predictor.schema)
            types = (tables.graph_type, tables.node_type)
        rows = FlatRows(predictor, self.embeddings, *types, spread=self.suffix == ".csv")
        return table_format(self.suffix, rows)

    def split(self, table_parts: int) -> list[Self]:
        """Jobs that together do this one."""
        if self.tables:
            return [replace(self, part=(at, table_parts)) for at in range(table_parts)]
        return [replace(self, files=[p]) for p in GraphFiles(self.files).split(_PIECE_BYTES)]

    def _open_tables(self, schema: Schema) -> "Tables":
        from ...graphs.readers.tables import Tables

        nodes, edges, *pairs = self.tables
        return Tables(nodes, edges, pairs[0] if pairs else None, schema, self.part)
