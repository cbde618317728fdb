"""Link prediction on a plain list of undirected edges, such as one of SNAP's co-author graphs."""

from pathlib import Path

import numpy as np

from ....base.errors import InputError
from ....graphs import Graph
from ....graphs.records import Record
from . import SPLITS, Loader

_HELD_OUT_SHARE = 0.05  # Of the links, for each of validation and test.
_NEGATIVES = 100_000  # As many as ogbl-collab ranks against.


def from_edge_list(source: str, root: Path | None, share: float) -> Loader:
    """Return a loader of one graph. It has no features, so `x` holds each node's own number."""
    path = _find_edge_list(root)
    num_nodes, links = _read_links(path)
    links = np.random.default_rng(0).permutation(links)
    held_out = max(int(_HELD_OUT_SHARE * len(links)), 1)
    links_of = {
        "val": links[:held_out],
        "test": links[held_out : 2 * held_out],
        "train": links[2 * held_out :],
    }
    edge_index = np.vstack([links_of["train"], links_of["train"][:, ::-1]]).T
    x = np.arange(num_nodes)[:, None]

    def load(split: str) -> list[Record]:
        count = 0 if split == "train" else _NEGATIVES  # Training draws its own at each step.
        negatives = _draw_negatives(links, num_nodes, count, seed=SPLITS.index(split))
        pairs = np.vstack([links_of[split], negatives])
        # Each pair gets a random direction, so that its direction says nothing of its label.
        pairs = np.random.default_rng(1).permuted(pairs, axis=1).T
        y = np.repeat([1, 0], [len(links_of[split]), len(negatives)])
        return [Record(f"{path} ({split})", Graph(x, edge_index, pairs=pairs, y=y))]

    return load


def _find_edge_list(root: Path | None) -> Path:
    if root is not None and root.is_file():
        return root
    paths = sorted(root.glob("*.txt*")) if root else []
    if len(paths) != 1:
        raise InputError("pass --data, with ogbl_collab's folder or one edge list (.txt, .txt.gz)")
    return paths[0]


def _read_links(path: Path) -> tuple[int, np.ndarray]:
    """Return the number of nodes, and each link once as `[smaller node, larger node]`."""
    try:
        listed = np.loadtxt(path, np.int64, usecols=(0, 1), ndmin=2, encoding="utf-8-sig")
    except ValueError as error:  # This is how NumPy reports a line that it cannot parse.
        raise InputError(f"{path}: expected two node numbers a line: {error}") from None
    node_ids, renumbered = np.unique(listed, return_inverse=True)
    links = np.unique(np.sort(renumbered.reshape(-1, 2), axis=1), axis=0)
    return len(node_ids), links[links[:, 0] != links[:, 1]]


def _draw_negatives(links: np.ndarray, num_nodes: int, count: int, seed: int) -> np.ndarray:
    """Draw `count` pairs, and return those that are neither links nor self-loops."""
    pairs = np.sort(np.random.default_rng(seed).integers(num_nodes, size=(count, 2)), axis=1)
    as_one_number = [num_nodes, 1]
    is_link = np.isin(pairs @ as_one_number, links @ as_one_number)
    return pairs[~is_link & (pairs[:, 0] != pairs[:, 1])]
