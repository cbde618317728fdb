"""A user's own graphs on disk: one file or pair of tables, or a folder with one for each split."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from ....base.sheets import TABLE_SUFFIXES, Sheet
from ....graphs import Schema
from ....graphs.readers import GRAPH_SUFFIXES, GraphFiles, expand
from ....graphs.readers.tables import Tables
from ....graphs.records import Record
from .group_column import with_group_from_parquet, with_group_from_table
from .own_graphs import SPLIT_NAMES, OwnGraphs

log = logging.getLogger(__name__)


class GraphsOnDisk(OwnGraphs):
    """A split's part is a file such as `train.jsonl`, or a folder `train` of files or tables.

    The column `group` is no feature. Each graph gets it among its `extras`.
    """

    def __init__(self, root: Path, group: str | None = None) -> None:
        self._root = root
        self._group = group.casefold() if group else None

    def has_part(self, split: str) -> bool:
        return self._root.is_dir() and bool(self._files(split) or self._folders(split))

    def read_part(self, split: str, schema: Schema | None) -> Iterable[Record] | None:
        if not self.has_part(split):
            if split != "train":
                return None
            if self._root.is_file():
                return self._read_files([self._root], schema)
            return self._read_tables(self._root, schema)
        files, folders = self._files(split), self._folders(split)
        if files:
            first_of([files[0], *folders])
            return self._read_files(expand(files, GRAPH_SUFFIXES), schema)
        folder = first_of(folders)
        tables = self._read_tables(folder, schema)
        return tables or self._read_files(expand([folder], GRAPH_SUFFIXES), schema)

    def _lacks(self, split: str) -> str:
        return f"{self._root}: found no {split} file, such as {split}.jsonl"

    def _files(self, split: str) -> list[Path]:
        return find_named(self._root, SPLIT_NAMES[split], GRAPH_SUFFIXES)

    def _folders(self, split: str) -> list[Path]:
        return [path for path in find_named(self._root, SPLIT_NAMES[split], ("",)) if path.is_dir()]

    def _read_files(self, paths: Sequence[Path], schema: Schema | None) -> Iterable[Record]:
        records = GraphFiles(paths, schema)
        return with_group_from_parquet(records, paths, self._group) if self._group else records

    def _read_tables(self, folder: Path, schema: Schema | None) -> Iterable[Record] | None:
        nodes = find_named(folder, ["nodes"], TABLE_SUFFIXES)
        edges = find_named(folder, ["edges"], TABLE_SUFFIXES)
        pairs = find_named(folder, ["pairs"], TABLE_SUFFIXES)
        if not (nodes and edges):
            return None
        paths = first_of(nodes), first_of(edges), first_of(pairs) if pairs else None
        if self._group is None:
            return Tables(*paths, schema)
        records = Tables(*paths, schema, not_features=[self._group])
        for sheet in (Sheet(paths[0], ["id"]), Sheet(paths[1], ["source", "target"])):
            records = with_group_from_table(records, sheet, self._group)
        return records


def has_graph_files(root: Path) -> bool:
    """Return whether `root` is a graph file, or holds one that is named after a split."""
    if root.is_file():
        return root.name.lower().endswith(GRAPH_SUFFIXES)
    return any(find_named(root, names, GRAPH_SUFFIXES) for names in SPLIT_NAMES.values())


def first_of(candidates: Sequence[Path]) -> Path:
    """Return the first of several paths that could each be the data, and warn of the others."""
    for other in candidates[1:]:
        log.warning("warning: %s is not read, as there is also %s", other, candidates[0].name)
    return candidates[0]


def find_named(folder: Path, stems: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
    """Return the folder's entries that have one of these stems and suffixes, in any letter case."""
    names = {stem + suffix for stem in stems for suffix in suffixes}
    return sorted(path for path in folder.iterdir() if path.name.lower() in names)
