"""The user's own graphs: a folder with `train`, `val` and `test` files, or one graph with masks."""

import logging
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from ....base.errors import InputError
from ....base.sheets import TABLE_SUFFIXES
from ....graphs import Schema
from ....graphs.readers import GRAPH_SUFFIXES, GraphFiles, expand
from ....graphs.readers.tables import Tables
from ....graphs.records import Record

log = logging.getLogger(__name__)

T = TypeVar("T")

_SPLIT_NAMES = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}


class NoSuchSplitError(InputError, FileNotFoundError):
    """The data has neither a file nor a mask for a split."""


def has_graph_files(root: Path) -> bool:
    """Return whether `root` is a graph file, or holds one that is named after a split."""
    if root.is_file():
        return root.name.lower().endswith(GRAPH_SUFFIXES)
    return any(_find(root, names, GRAPH_SUFFIXES) for names in _SPLIT_NAMES.values())


def load(root: Path, split: str, share: float, schema: Schema | None) -> Sequence[Record]:
    """Return a split's graphs. With no file of its own, it is the training graphs with its mask."""
    own = _open(root, split, schema)
    if own is not None:
        return first_share(list(own), share)
    training = _open(root, "train", schema)
    if training is None:
        raise InputError(f"{root}: found no {split} file, such as {split}.jsonl")
    records = list(training)
    # A record that could not be read is kept, so that its error is reported.
    masked = [r for r in records if not r.graph or getattr(r.graph, f"{split}_mask") is not None]
    if masked:
        return first_share(masked, share)
    has_masks = any(record.graph and record.graph.train_mask is not None for record in records)
    if split == "test" and root.is_file() and not has_masks:
        return first_share(records, share)
    raise NoSuchSplitError(f"{root}: found no {split} file, and no graph with a {split}_mask")


def first_share(items: Sequence[T], share: float) -> Sequence[T]:
    """Return the first `share` of the items, rounded up."""
    return items[: math.ceil(share * len(items))]


def _open(root: Path, split: str, schema: Schema | None) -> Iterable[Record] | None:
    """Open `train.jsonl`, or a folder `train` of such files or of tables, or tables in `root`."""
    if root.is_file():
        return GraphFiles([root], schema) if split == "train" else None
    files = _find(root, _SPLIT_NAMES[split], GRAPH_SUFFIXES)
    folders = [path for path in _find(root, _SPLIT_NAMES[split], ("",)) if path.is_dir()]
    if files:
        _first_of([files[0], *folders])
        return GraphFiles(files, schema)
    if folders:
        folder = _first_of(folders)
        return _open_tables(folder, schema) or GraphFiles(expand([folder], GRAPH_SUFFIXES), schema)
    return _open_tables(root, schema) if split == "train" else None


def _open_tables(folder: Path, schema: Schema | None) -> Tables | None:
    nodes = _find(folder, ["nodes"], TABLE_SUFFIXES)
    edges = _find(folder, ["edges"], TABLE_SUFFIXES)
    pairs = _find(folder, ["pairs"], TABLE_SUFFIXES)
    if not (nodes and edges):
        return None
    return Tables(_first_of(nodes), _first_of(edges), _first_of(pairs) if pairs else None, schema)


def _first_of(candidates: Sequence[Path]) -> Path:
    """Return the first of several paths that could each be the data, and warn of the others."""
    for other in candidates[1:]:
        log.warning("warning: %s is not read, as there is also %s", other, candidates[0].name)
    return candidates[0]


def _find(folder: Path, stems: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
    """Return the folder's entries that have one of these stems and suffixes, in any letter case."""
    names = {stem + suffix for stem in stems for suffix in suffixes}
    return sorted(path for path in folder.iterdir() if path.name.lower() in names)
