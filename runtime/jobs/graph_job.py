"""What `predict` is asked to do, in a form that can be sent to a cluster's workers."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...base.errors import InputError
from ...base.paths import UNFINISHED, table_files
from ...graphs.readers import GraphFiles, Piece
from ...graphs.schema import Schema
from ..predictor import Predictor
from .formats import JsonLines, OutputFormat
from .graph_answers import GraphAnswer, answer_records
from .journal import Checkpoint

if TYPE_CHECKING:
    from ...graphs.readers.tables import Tables

# An unfinished job on Ray is resumed by the numbers of its pieces, so these must not change.
_PIECE_BYTES = 2**23
_TABLE_PARTS = 8


@dataclass(frozen=True)
class GraphJob:
    """The inputs and the options of a job.

    Attributes:
        tables: In place of `files`, the paths of the tables "nodes", "edges" and "pairs".
        suffix: That of the output.
        part: `(k, n)` keeps the kth of n shares of the tables' graphs.
        is_shard: Whether this is one of several jobs whose outputs must have the same columns.
    """

    files: Sequence[Path | Piece] = ()
    tables: dict[str, Path] = field(default_factory=dict)
    suffix: str = ".jsonl"
    embeddings: bool = False
    part: tuple[int, int] = (0, 1)
    is_shard: bool = False

    @property
    def paths(self) -> list[Path]:
        """Every file that the job reads."""
        files = [file.path if isinstance(file, Piece) else file for file in self.files]
        return files + [file for table in self.tables.values() for file in table_files(table)]

    def split(self) -> list[Self]:
        """Return jobs that together do this one."""
        shard = replace(self, is_shard=True)
        if self.tables:
            return [replace(shard, part=(number, _TABLE_PARTS)) for number in range(_TABLE_PARTS)]
        pieces = GraphFiles(self.files).split(_PIECE_BYTES)
        return [replace(shard, files=[piece]) for piece in pieces]


class GraphRun:
    """A job with its model: an `AnswerSource`, and the format for its answers.

    Making one raises `InputError` if the inputs or the output cannot suit the model.
    """

    def __init__(self, job: GraphJob, predictor: Predictor) -> None:
        self._job, self._predictor = job, predictor
        predictor.decoder.wanted(job.embeddings)
        self._tables = _open_tables(job, predictor.schema) if job.tables else None
        self._records = self._tables or GraphFiles(job.files, predictor.schema, labels=False)
        self.output = self._choose_output()

    def answers(self, start: Checkpoint) -> Generator[list[GraphAnswer], None, None]:
        """Yield the answers to the graphs that follow `start`."""
        records = iter(self._records)
        if start.done:
            last = next(islice(records, start.done - 1, None), None)
            # A file that could not be read gave one error. If it can be now, all counts shift.
            if last is None or start.last_place not in (None, last.place):
                raise InputError(
                    "cannot resume, as an input no longer reads as it did: "
                    f"to start again, delete the output's {UNFINISHED} folder"
                )
        return answer_records(self._predictor, records, self._job.embeddings)

    def share_read(self) -> float | None:
        """Return the share of the input that has been read."""
        return self._records.share_read()

    def _choose_output(self) -> OutputFormat:
        """Return flat rows for CSV or if the input is tables, and else a row for each graph."""
        job, tables = self._job, self._tables
        if job.suffix == ".jsonl" and tables is None:
            return JsonLines()
        import pyarrow as pa  # JSON in and out does without it, and starts sooner.

        from .flat_rows import FlatRows, IdTypes
        from .graph_rows import GraphRows
        from .table_formats import table_format

        if job.suffix == ".parquet" and tables is None:
            rows = GraphRows(self._predictor, job.embeddings, mark_integer_ids=not job.is_shard)
            return table_format(job.suffix, rows)
        ids = IdTypes(pa.string(), pa.string())
        if tables is not None:
            ids = IdTypes(tables.graph_type, tables.node_type, tables.node_axis)
        rows = FlatRows(self._predictor, job.embeddings, ids, for_csv=job.suffix == ".csv")
        return table_format(job.suffix, rows)


def _open_tables(job: GraphJob, schema: Schema) -> "Tables":
    from ...graphs.readers.table_layout import EDGE_TABLE, NODE_TABLE, PAIR_TABLE, plan_tables
    from ...graphs.readers.tables import Tables

    missing = plan_tables(schema).tables.keys() - job.tables.keys()
    if EDGE_TABLE in missing:
        raise InputError("the model takes edges: give both --nodes and --edges")
    if PAIR_TABLE in missing:
        raise InputError("this is a link model: give the pairs to score as --pairs")
    edges, pairs = job.tables.get(EDGE_TABLE), job.tables.get(PAIR_TABLE)
    return Tables(job.tables[NODE_TABLE], edges, pairs, schema, job.part, labels=False)
