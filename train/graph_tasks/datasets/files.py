"""The user's own graphs: a folder with `train`, `val` and `test` files, or one graph with masks."""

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

T = TypeVar("T")

_NAMES = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}


def has_graph_files(root: Path) -> bool:
    if root.is_file():
        return root.name.lower().endswith(GRAPH_SUFFIXES)
    return any(_find(root, names, GRAPH_SUFFIXES) for names in _NAMES.values())


def load(root: Path, split: str, share: float, schema: Schema | None) -> Sequence[Record]:
    """A split with no file of its own is read from the masks of the training graphs."""
    own = _open(root, split, schema)
    source = own or _open(root, "train", schema)
    if source is None:
        raise InputError(f"{root}: found no {split} file, such as {split}.jsonl")
    records = list(source)
    has_masks = any(r.graph and r.graph.train_mask is not None for r in records)
    scored_whole = split == "test" and root.is_file() and not has_masks
    if own is None:
        masked = [
            r for r in records if not r.graph or getattr(r.graph, f"{split}_mask") is not None
        ]
        records = masked or (records if scored_whole else [])
        if not records:
            raise FileNotFoundError(
                f"{root}: found no {split} file, and no graph with a {split}_mask"
            )
    return first_share(records, share)


def first_share(items: Sequence[T], share: float) -> Sequence[T]:
    return items[: math.ceil(share * len(items))]


def _open(root: Path, split: str, schema: Schema | None) -> Iterable[Record] | None:
    """`train.jsonl`, a folder `train` of such files or of tables, or tables in `root` itself."""
    if root.is_file():
        return GraphFiles([root], schema) if split == "train" else None
    if paths := _find(root, _NAMES[split], GRAPH_SUFFIXES):
        return GraphFiles(paths, schema)
    folders = [path for path in _find(root, _NAMES[split], ("",)) if path.is_dir()]
    for folder in folders or ([root] if split == "train" else []):
        nodes, edges, pairs = (
            _find(folder, [n], TABLE_SUFFIXES) for n in ("nodes", "edges", "pairs")
        )
        if nodes and edges:
            return Tables(nodes[0], edges[0], next(iter(pairs), None), schema)
        if folder != root:
            return GraphFiles(expand([folder], GRAPH_SUFFIXES), schema)
    return None


def _find(folder: Path, stems: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
    names = {stem + suffix for stem in stems for suffix in suffixes}
    return sorted(path for path in folder.iterdir() if path.name.lower() in names)
