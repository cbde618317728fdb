"""Where a recipe's graphs come from. Nothing here downloads, or writes to `--data`."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Literal

from ....base.errors import InputError
from ....graphs import Schema
from ....graphs.records import Record
from . import files

Source = Literal[
    "files",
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


def open_data(
    source: Source, root: Path | None, share: float = 1.0, schema: Schema | None = None
) -> Loader:
    """Return a function that takes a split's name, and gives the first `share` of its graphs.

    They come from graph files in `root`, or else from the source's published files there, or
    else they are generated. A trained model's `schema` picks the columns of a table.
    """
    if root is not None and not root.exists():
        raise InputError(f"{root}: no such file or folder")
    if source == "files" or (root and files.has_graph_files(root)):
        if root is None:
            raise InputError("pass --data, with a folder of train, val and test graph files")
        return lambda split: files.load(root, split, share, schema)
    published = import_module(".published", __package__)
    if root and (loader := published.find(source, root, share)):
        return loader
    if source not in _OFFLINE:
        raise InputError(f"pass --data, with a folder that holds {published.expected(source)}")
    module, function = _OFFLINE[source].split(".")
    return getattr(import_module(f".{module}", __package__), function)(source, root, share)
