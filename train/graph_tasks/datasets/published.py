"""The published data sets, through PyG's and OGB's own loaders.

Those write beside the raw files, so they are given a temporary folder of links to them.
"""

import shutil
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from ....base.errors import InputError
from ....graphs import Graph
from ....graphs.records import Record
from .files import first_share

# Each source's PyG class, its name there, and a raw file that marks its folder.
_PYG = {
    "cora": ("Planetoid", "Cora", "ind.cora.x"),
    "citeseer": ("Planetoid", "CiteSeer", "ind.citeseer.x"),
    "pubmed": ("Planetoid", "PubMed", "ind.pubmed.x"),
    "cluster": ("GNNBenchmarkDataset", "CLUSTER", "CLUSTER_v2.pt"),
    "pattern": ("GNNBenchmarkDataset", "PATTERN", "PATTERN_v2.pt"),
    "tsp": ("GNNBenchmarkDataset", "TSP", "TSP_v2.pt"),
    "mnist": ("GNNBenchmarkDataset", "MNIST", "MNIST_v2.pt"),
    "cifar10": ("GNNBenchmarkDataset", "CIFAR10", "CIFAR10_v2.pt"),
    "zinc": ("ZINC", "", "train.pickle"),
    "ppi": ("PPI", "", "train_graph.json"),
}
_OGB_MARK = "RELEASE_v1.txt"


def expected(source: str) -> str:
    kind, _, mark = _PYG[source]
    return f"the raw files of PyG's {kind} data set, such as {mark}"


def find(source: str, root: Path, share: float) -> Callable[[str], Sequence[Record]] | None:
    """A loader, if the source's raw files are in `root` or up to three folders below it."""
    mark = _OGB_MARK if source == "collab" else _PYG[source][2] if source in _PYG else None
    places = (path for depth in range(4) for path in root.glob("*/" * depth + mark)) if mark else ()
    found = next(iter(places), None)
    if found is None:
        return None
    if source == "collab":
        return lambda split: [Record(f"{found.parent} ({split})", _collab(found.parent, split))]
    return lambda split: _from_pyg(source, found.parent, split, share)


def _from_pyg(source: str, raw: Path, split: str, share: float) -> Sequence[Record]:
    kind, name, _ = _PYG[source]
    options = {"Planetoid": {}, "ZINC": {"split": split, "subset": True}}.get(
        kind, {"split": split}
    )

    class Offline(getattr(import_module("torch_geometric.datasets"), kind)):
        def download(self) -> None:
            missing = [path for path in self.raw_file_names if not (raw / path).exists()]
            raise InputError(f"{raw}: {', '.join(missing)} must be there too")

    with TemporaryDirectory() as folder:
        shutil.copytree(raw.resolve(), Path(folder, name, "raw"), copy_function=_link)
        Path(folder, name, "raw").chmod(0o700)
        dataset = Offline(folder, *filter(None, [name]), **options)
    return [
        Record(f"{raw} ({split} graph {at})", _from_data(source, dataset[at]))
        for at in first_share(range(len(dataset)), share)
    ]


def _link(source: str, destination: str) -> None:
    Path(destination).symlink_to(source)


def _from_data(source: str, data: Any) -> Graph:
    """Features as our generators lay them out: positions in `x`, and a category as its number."""
    record = {key: value.numpy() for key, value in data.items() if isinstance(value, torch.Tensor)}
    if "pos" in record:
        record["x"] = np.hstack([record[key] for key in ("x", "pos") if key in record])
    if source in ("cluster", "pattern"):
        record["x"] = record["x"].argmax(axis=1)
    if source in ("mnist", "cifar10", "zinc"):
        record["y"] = record["y"].item()
    return Graph.from_record(record)


def _collab(folder: Path, split: str) -> Graph:
    """Messages pass along the training edges alone, whichever split is scored."""
    sys.modules.setdefault("outdated", None)  # pyright: ignore[reportArgumentType]
    try:  # With `outdated` blocked, importing ogb does not call PyPI to check its own version.
        loader = import_module("ogb.linkproppred").LinkPropPredDataset
    except ImportError:
        raise InputError("ogbl-collab needs OGB's loader: pip install ogb") from None
    arrays = [np.ndarray, np.dtype, np.dtypes.Int64DType, np.dtypes.Float64DType]
    rebuild = np.empty(0).__reduce__()[0]
    allowed = [*arrays, rebuild, (rebuild, "numpy.core.multiarray._reconstruct")]
    with TemporaryDirectory() as root, torch.serialization.safe_globals(allowed):
        copy = Path(root, "ogbl_collab")
        skip = shutil.ignore_patterns("processed")
        shutil.copytree(folder.resolve(), copy, copy_function=_link, ignore=skip)
        copy.chmod(0o700)
        (copy / "processed").mkdir()
        dataset = loader("ogbl-collab", root)
        edges = dataset.get_edge_split()["valid" if split == "val" else split]
    graph = dataset[0]
    linked, apart = edges["edge"], edges.get("edge_neg", np.empty((0, 2), dtype=np.int64))
    y = np.repeat([1, 0], [len(linked), len(apart)])
    return Graph(graph["node_feat"], graph["edge_index"], pairs=np.vstack([linked, apart]).T, y=y)
