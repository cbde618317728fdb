"""Reads the one graph of a file, or of a folder of tables."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ...base.errors import InputError
from ...base.paths import table_files
from ...graphs.readers import GraphFiles
from ...graphs.readers.npz_graphs import read_node_ids
from ...graphs.records import Record
from .layout import Layout, is_typed

NODE_TABLE, EDGE_TABLE = "nodes", "edges"

Ids = dict[str, Sequence[object]]  # For each node type that has ids of its own.


def files_of(path: Path) -> list[Path]:
    """Return every file that the graph at `path` may be read from."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    files = []
    for entry in sorted(path.iterdir()):
        if entry.name.casefold().startswith((NODE_TABLE, EDGE_TABLE)):
            has_types = entry.is_dir() and entry.name.casefold() in (NODE_TABLE, EDGE_TABLE)
            for table in sorted(entry.iterdir()) if has_types else [entry]:
                files += table_files(table)
    return [file for file in files if file.is_file()]


def read_graph(path: Path, layout: Layout) -> tuple[dict[Any, Any], Ids]:
    """Return the graph as a mapping that is yet to be checked, and its nodes' ids."""
    if not path.is_dir():
        if path.name.casefold().removesuffix(".gz").endswith((".csv", ".tsv")):
            raise InputError(f"{path}: give the folder that holds the nodes and edges tables")
        graph, ids = _only_graph(path, GraphFiles([path], layout.schema, labels=False), layout)
        return graph, _ids_of_npz(path, layout) if path.suffix.lower() == ".npz" else ids

    from . import tables  # It imports pyarrow, which a worker does without.

    try:
        tables.check_memory(path, files_of(path))
        if is_typed(layout.schema):
            return tables.read_typed(path, layout)
        return _only_graph(path, tables.read_untyped(path, layout), layout)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from None


def _only_graph(path: Path, records: Iterable[Record], layout: Layout) -> tuple[dict, Ids]:
    found = list(islice(records, 2))
    for record in found:
        if record.error is not None:
            raise InputError(f"{record.place}: {record.error}")
    if len(found) != 1:
        count = "several graphs" if found else "no graph"
        raise InputError(f"{path}: it holds {count}, but a stored graph is exactly one")
    (record,) = found
    assert record.graph is not None
    if record.node_ids is None or len(layout.nodes) != 1:
        return record.graph.to_record(), {}
    ids = record.node_ids.to_pylist() if record.from_table else _as_text(path, record.node_ids)
    return record.graph.to_record(), dict.fromkeys(layout.nodes, ids)


def _ids_of_npz(path: Path, layout: Layout) -> Ids:
    try:
        ids = read_node_ids(path, layout.schema)
    except (InputError, OSError, zlib.error) as error:
        raise InputError(f"{path}: {error}") from None
    if list(ids) == [""] and len(layout.nodes) == 1:
        ids = dict.fromkeys(layout.nodes, ids[""])
    if ids.keys() - layout.nodes.keys():
        names = ", ".join(f"node_ids.{name}" for name in layout.nodes)
        raise InputError(f"{path}: the arrays of ids must be named for their types: {names}")
    return {name: _as_text(path, node_ids) for name, node_ids in ids.items()}


def _as_text(path: Path, ids: Iterable[object]) -> list[str]:
    texts = list(map(str, ids))
    for text, count in Counter(texts).items():
        if count > 1:
            raise InputError(f"{path}: {count} nodes have the id {text!r:.40}")
    return texts
