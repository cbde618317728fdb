"""Reads a table that has a molecule in each row, as a SMILES."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...base.errors import InputError
from ...base.paths import display_name
from ...base.sheets import RowBatch, Sheet
from ..graph import Graph
from ..molecules import SMILES
from ..molecules.columns import SMILES_COLUMNS, id_columns, smiles_column
from ..records import Record


class MoleculeTable:
    """A CSV, TSV or Parquet file with a SMILES column. A row with no id is named by its place.

    Attributes:
        sheet: The table, for its other columns.
        own_columns: The columns that hold SMILES or ids, in lower case.
    """

    def __init__(self, path: Path) -> None:
        self.sheet = _open_sheet(path)
        self._smiles = smiles_column(self.sheet.names) or SMILES
        self._ids = id_columns(self.sheet.names)
        self.own_columns = {*SMILES_COLUMNS, *self._ids}

    def __iter__(self) -> Iterator[Record]:
        for batch in self.sheet.batches():
            yield from self.records(batch)

    def records(self, batch: RowBatch) -> Iterator[Record]:
        """Yield a record for each row. Its graph holds only the SMILES, which is not yet read."""
        name = display_name(self.sheet.path)
        all_smiles = self.sheet.text(batch, self._smiles).to_pylist()
        ids = self.sheet.text(batch, self._ids[0]).to_pylist() if self._ids else None
        for row, (line, smiles) in enumerate(zip(batch.lines, all_smiles, strict=True)):
            place = f"{name}:{line}"
            graph_id = (ids and ids[row]) or place
            graph = None if row in batch.faults else Graph(extras={SMILES: smiles or ""})
            yield Record(place, graph, batch.faults.get(row), graph_id, from_table=True)


def _open_sheet(path: Path) -> Sheet:
    """Open the table by the first name of a SMILES column that its header has."""
    try:
        return Sheet(path, [SMILES])
    except InputError:
        for name in SMILES_COLUMNS[1:]:
            with suppress(InputError):
                return Sheet(path, [name])
        raise
