"""Link prediction on a plain list of undirected edges, such as one of SNAP's co-author graphs."""

from pathlib import Path

import numpy as np

from ....base.errors import InputError
from ....graphs import Graph
from ....graphs.records import Record
from . import SPLITS, Loader

_HELD_OUT = 0.05  # Of the links, for each of validation and test.
_NEGATIVES = 100_000  # As many as ogbl-collab ranks against.


def from_edge_list(source: str, root: Path | None, share: float) -> Loader:
    """There are no features, so `x` holds each node's own number, to be embedded."""
    paths = [] if root is None else [root] if root.is_file() else sorted(root.glob("*.txt*"))
    if len(paths) != 1:
        raise InputError("pass --data, with ogbl_collab's folder or one edge list (.txt, .txt.gz)")
    try:
        listed = np.loadtxt(paths[0], np.int64, usecols=(0, 1), ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise InputError(f"{paths[0]}: expected two node numbers a line: {error}") from None
    names, ends = np.unique(listed, return_inverse=True)
    links = np.unique(np.sort(ends.reshape(-1, 2), axis=1), axis=0)
    links = np.random.default_rng(0).permutation(links[links[:, 0] != links[:, 1]])
    cut = max(int(_HELD_OUT * len(links)), 1)
    parts = {"val": links[:cut], "test": links[cut : 2 * cut], "train": links[2 * cut :]}
    edge_index = np.vstack([parts["train"], parts["train"][:, ::-1]]).T
    x = np.arange(len(names))[:, None]

    def load(split: str) -> list[Record]:
        count = 0 if split == "train" else _NEGATIVES
        apart = np.random.default_rng(SPLITS.index(split)).integers(len(names), size=(count, 2))
        known = np.isin(np.sort(apart, axis=1) @ [len(names), 1], links @ [len(names), 1])
        apart = np.sort(apart[~known & (apart[:, 0] != apart[:, 1])], axis=1)
        pairs = np.vstack([parts[split], apart])
        # Either order, by chance, so that the order says nothing of the label.
        pairs = np.random.default_rng(1).permuted(pairs, axis=1).T
        y = np.repeat([1, 0], [len(parts[split]), len(apart)])
        return [Record(f"{paths[0]} ({split})", Graph(x, edge_index, pairs=pairs, y=y))]

    return load
