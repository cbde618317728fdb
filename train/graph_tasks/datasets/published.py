"""The published data sets, through PyG's and OGB's own loaders.

Those loaders download what they miss, print as they go, and write beside the raw files. So we
check the files first, send the printing to stderr, and give them a temporary folder of links.
"""

import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch

from ....base.errors import InputError
from ....graphs import Graph
from ....graphs.records import Record
from .own_graphs import first_share


class _PygDataset(NamedTuple):
    class_name: str
    name: str  # What the class calls this data set, if it has several.
    marker: str  # A raw file by which its folder is recognised.


_PYG = {
    "cora": _PygDataset("Planetoid", "Cora", "ind.cora.x"),
    "citeseer": _PygDataset("Planetoid", "CiteSeer", "ind.citeseer.x"),
    "pubmed": _PygDataset("Planetoid", "PubMed", "ind.pubmed.x"),
    "cluster": _PygDataset("GNNBenchmarkDataset", "CLUSTER", "CLUSTER_v2.pt"),
    "pattern": _PygDataset("GNNBenchmarkDataset", "PATTERN", "PATTERN_v2.pt"),
    "tsp": _PygDataset("GNNBenchmarkDataset", "TSP", "TSP_v2.pt"),
    "mnist": _PygDataset("GNNBenchmarkDataset", "MNIST", "MNIST_v2.pt"),
    "cifar10": _PygDataset("GNNBenchmarkDataset", "CIFAR10", "CIFAR10_v2.pt"),
    "zinc": _PygDataset("ZINC", "", "train.pickle"),
    "ppi": _PygDataset("PPI", "", "train_graph.json"),
}
_COLLAB_MARKER = "RELEASE_v1.txt"
_COLLAB_TABLES = ("edge", "num-node-list", "num-edge-list", "node-feat", "edge_weight", "edge_year")
_COLLAB_FILES = (
    *(f"raw/{name}.csv.gz" for name in _COLLAB_TABLES),
    *(f"split/time/{name}.pt" for name in ("train", "valid", "test")),
)
_MAX_SEARCH_DEPTH = 3


def expected(source: str) -> str:
    """Describe the files of a source, for an error message."""
    dataset = _PYG[source]
    return f"the raw files of PyG's {dataset.class_name} data set, such as {dataset.marker}"


def find(source: str, root: Path, share: float) -> Callable[[str], Sequence[Record]] | None:
    """Return a loader, if the source's raw files are in `root` or up to three folders below it."""
    if source == "collab" and (collab := _folder_with(_COLLAB_MARKER, root)):
        return lambda split: [Record(f"{collab} ({split})", _load_collab(collab, split))]
    if source in _PYG and (raw := _folder_with(_PYG[source].marker, root)):
        return lambda split: _load_from_pyg(source, raw, split, share)
    return None


def _folder_with(marker: str, root: Path) -> Path | None:
    for depth in range(_MAX_SEARCH_DEPTH + 1):
        found = sorted(root.glob("*/" * depth + marker))
        if found:
            return found[0].parent
    return None


def _require_files(folder: Path, names: Iterable[str]) -> None:
    missing = [name for name in names if not (folder / name).exists()]
    if missing:
        raise InputError(f"{folder}: {', '.join(missing)} must be there too")


def _link_tree(source: Path, destination: Path, *skipped: str) -> None:
    """Make a writable folder with a symbolic link to each file of `source`."""

    def link(file: str, link_path: str) -> None:
        Path(link_path).symlink_to(file)

    ignore = shutil.ignore_patterns(*skipped)
    shutil.copytree(source.resolve(), destination, copy_function=link, ignore=ignore)
    destination.chmod(0o700)


def _load_from_pyg(source: str, raw: Path, split: str, share: float) -> Sequence[Record]:
    class_name, name, _ = _PYG[source]
    options: dict[str, Any] = {"name": name} if name else {}
    if class_name != "Planetoid":  # That is one graph, with masks.
        options["split"] = split
    if class_name == "ZINC":
        options["subset"] = True

    class Offline(getattr(import_module("torch_geometric.datasets"), class_name)):
        def download(self) -> None:
            _require_files(raw, self.raw_file_names)

    with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        _link_tree(raw, Path(folder, name, "raw"))
        dataset = Offline(folder, **options)
    return [
        Record(f"{raw} ({split} graph {index})", _as_graph(source, dataset[index]))
        for index in first_share(range(len(dataset)), share)
    ]


def _as_graph(source: str, data: Any) -> Graph:
    """Convert a PyG `Data` to the layout of our generators: positions in `x`, and no one-hot."""
    record = {key: value.numpy() for key, value in data.items() if isinstance(value, torch.Tensor)}
    if "pos" in record:
        record["x"] = np.hstack([record[key] for key in ("x", "pos") if key in record])
    if source in ("cluster", "pattern"):
        record["x"] = record["x"].argmax(axis=1)
    if source in ("mnist", "cifar10", "zinc"):
        record["y"] = record["y"].item()
    return Graph.from_record(record)


def _load_collab(folder: Path, split: str) -> Graph:
    """Return the graph of training edges, with the pairs of one split."""
    _require_files(folder, _COLLAB_FILES)
    # With `outdated` blocked, importing ogb does not ask PyPI for its newest version.
    sys.modules.setdefault("outdated", None)  # pyright: ignore[reportArgumentType]
    try:
        dataset_class = import_module("ogb.linkproppred").LinkPropPredDataset
    except ImportError:
        raise InputError("ogbl-collab needs OGB's loader: pip install ogb") from None
    with (
        TemporaryDirectory() as root,
        torch.serialization.safe_globals(_numpy_globals()),
        redirect_stdout(sys.stderr),
    ):
        _link_tree(folder, Path(root, "ogbl_collab"), "processed")
        Path(root, "ogbl_collab", "processed").mkdir()
        dataset = dataset_class("ogbl-collab", root)
        pairs = dataset.get_edge_split()["valid" if split == "val" else split]
    graph = dataset[0]
    links = pairs["edge"]
    negatives = pairs.get("edge_neg", np.empty((0, 2), dtype=np.int64))
    return Graph(
        graph["node_feat"],
        graph["edge_index"],
        pairs=np.vstack([links, negatives]).T,
        y=np.repeat([1, 0], [len(links), len(negatives)]),
    )


def _numpy_globals() -> list[Any]:
    """Return what `torch.load` must be allowed to call for OGB's splits, which hold arrays."""
    reconstruct = np.empty(0).__reduce__()[0]
    types = [np.ndarray, np.dtype, np.dtypes.Int64DType, np.dtypes.Float64DType]
    return [*types, reconstruct, (reconstruct, "numpy.core.multiarray._reconstruct")]
