"""Where a recipe's graphs come from. Nothing here downloads, or writes to `--data`."""

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from ....base.errors import InputError
from ....graphs import Schema
from ....graphs.records import Record
from .files import GraphsOnDisk, has_graph_files
from .in_memory import GraphsInMemory
from .molecules import Molecules
from .own_graphs import OwnGraphs

Source = Literal[
    "files",
    "molecules",
    "cluster",
    "pattern",
    "communities",
    "tsp",
    "mnist",
    "cifar10",
    "collab",
    "zinc",
    "cora",
    "citeseer",
    "pubmed",
    "ppi",
    "sroie-boxes",
]
SPLITS = ("train", "val", "test")
Loader = Callable[[str], Iterable[Record]]

# The sources that can be made without their published files, each by the function
# `module.function(source, root, share) -> Loader`. They are imported on use, as some are heavy.
_OFFLINE = {
    "cluster": "blocks.generated",
    "pattern": "blocks.generated",
    "communities": "blocks.generated",
    "tsp": "tours.generated",
    "mnist": "superpixels.from_images",
    "cifar10": "superpixels.from_images",
    "collab": "links.from_edge_list",
    "sroie-boxes": "receipt_boxes.from_receipts",
}


def own_graphs(
    source: Source, data: Any, group: str | None = None, targets: Sequence[str] = ()
) -> OwnGraphs | None:
    """Return the user's own graphs, or `None` if the graphs are to come from `source`.

    `data` is a path, graphs in memory, or `None`. `group` and `targets` are the recipe's.
    """
    if data is None:
        if source == "files":
            raise InputError("pass --data, with a graph file or a folder of them")
        if source == "molecules":
            raise InputError("pass --data, with a table that has a SMILES column")
        return None
    if isinstance(data, OwnGraphs):
        return data
    if isinstance(data, Path) and not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if source == "molecules":
        return Molecules(data, targets, group)
    if not isinstance(data, Path):
        return GraphsInMemory(data)
    return GraphsOnDisk(data, group) if source == "files" or has_graph_files(data) else None


def open_data(
    source: Source, root: Path | OwnGraphs | None, share: float = 1.0, schema: Schema | None = None
) -> Loader:
    """Return a function that takes a split's name, and gives the first `share` of its graphs.

    They come from graph files in `root`, or else from the source's published files there, or
    else they are generated. A trained model's `schema` picks the columns of a table.
    """
    own = own_graphs(source, root)
    if own:
        return lambda split: own.load(split, share, schema)
    assert not isinstance(root, OwnGraphs)
    published = import_module(".published", __package__)
    if root and (loader := published.find(source, root, share)):
        return loader
    if source not in _OFFLINE:
        raise InputError(f"pass --data, with a folder that holds {published.expected(source)}")
    module, function = _OFFLINE[source].split(".")
    return getattr(import_module(f".{module}", __package__), function)(source, root, share)
