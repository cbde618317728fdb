"""A user's molecules: tables of SMILES and targets, or any graphs that have `smiles` and `y`."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....base.errors import InputError
from ....base.sheets import TABLE_SUFFIXES
from ....graphs import Schema
from ....graphs.molecules import smiles_of
from ....graphs.molecules.features import COLUMNS, FEATURE_VERSION, featurise, scaffold
from ....graphs.readers.files import MOLECULE_SUFFIXES
from ....graphs.readers.molecule_tables import MoleculeTable
from ....graphs.records import Record
from .files import GraphsOnDisk, find_named, first_of
from .in_memory import GraphsInMemory
from .molecule_targets import read_labelled
from .own_graphs import SPLIT_NAMES, OwnGraphs

log = logging.getLogger(__name__)

SCAFFOLD = "scaffold"  # As `data.group`, it is computed for molecules that do not have it.
_MAX_FAILURES_SHOWN = 5


class Molecules(OwnGraphs):
    """The graphs of the molecules in `data`. One that cannot be read is reported, and left out.

    Attributes:
        targets: The names of the targets. If none were given, the first table that is read
            sets them.
    """

    def __init__(self, data: Any, targets: Sequence[str], group: str | None) -> None:
        self.targets = list(targets)
        self._group = group.strip().casefold() if group else None
        self._tables: dict[str, Path] = {}
        self._is_one_table = isinstance(data, Path) and data.name.lower().endswith(TABLE_SUFFIXES)
        is_file = isinstance(data, Path) and data.is_file()
        if is_file and not data.name.lower().endswith(MOLECULE_SUFFIXES):
            raise InputError(f"{data}: the name must end in one of {', '.join(MOLECULE_SUFFIXES)}")
        if self._is_one_table:
            self._tables["train"] = data
        elif isinstance(data, Path) and data.is_dir():
            for split, names in SPLIT_NAMES.items():
                if paths := find_named(data, names, TABLE_SUFFIXES):
                    self._tables[split] = first_of(paths)
        self._others = GraphsOnDisk(data) if isinstance(data, Path) else GraphsInMemory(data)
        self._name = str(data) if isinstance(data, Path) else "data"
        self._parts: dict[str, list[Record] | None] = {}

    def has_part(self, split: str) -> bool:
        if self._tables:
            return split in self._tables and not self._is_one_table
        return self._others.has_part(split)

    def read_part(self, split: str, schema: Schema | None) -> list[Record] | None:
        if split not in self._parts:
            records = self._read_smiles(split)
            version = (schema and schema.molecule_features) or FEATURE_VERSION
            self._parts[split] = None if records is None else self._featurise(records, version)
        return self._parts[split]

    def _lacks(self, split: str) -> str:
        return f"{self._name}: found no {split} split, such as {split}.csv"

    def _read_smiles(self, split: str) -> Iterable[Record] | None:
        if not self._tables:
            return self._others.read_part(split, None)
        if split not in self._tables:
            return None
        table = MoleculeTable(self._tables[split])
        if self._group and self._group != SCAFFOLD and self._group not in table.sheet:
            names = ", ".join(filter(None, table.sheet.spellings.values()))
            raise InputError(
                f"{table.sheet.path}: data.group is {self._group!r}, which is neither {SCAFFOLD} "
                f"nor a column: {names:.500}"
            )
        records, self.targets = read_labelled(table, self.targets, self._group)
        return records

    def _featurise(self, records: Iterable[Record], version: int) -> list[Record]:
        molecules, failures = [], []
        for record in records:
            try:
                molecules.append(self._with_arrays(record, version))
            except InputError as error:
                failures.append(f"{record.place}: {error}")
        if failures and not molecules:
            raise InputError(f"none of the molecules can be read, as at {failures[0]}")
        for failure in failures[:_MAX_FAILURES_SHOWN]:
            log.warning("warning: left out %s", failure)
        if len(failures) > _MAX_FAILURES_SHOWN:
            total = len(failures) + len(molecules)
            log.warning("warning: left out %d of %d molecules in all", len(failures), total)
        return molecules

    def _with_arrays(self, record: Record, version: int) -> Record:
        if record.graph is None:
            raise InputError(record.error)
        smiles = smiles_of(record.graph)
        if smiles is None:
            raise InputError("smiles is missing")
        graph = replace(record.graph, **featurise(smiles, version))
        extras = graph.extras or {}
        if self._group == SCAFFOLD and SCAFFOLD not in extras:
            graph = replace(graph, extras={**extras, SCAFFOLD: scaffold(smiles)})
        return replace(record, graph=graph, columns=COLUMNS)
