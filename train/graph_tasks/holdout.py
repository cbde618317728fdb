"""Divides data that has no splits of its own, at random or by a group column.

Several graphs are divided whole. One graph is divided by its labelled nodes or edges.
"""

import hashlib
import json
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...graphs.records import Record
from ...graphs.values import from_tensor, is_tensor
from .examples import Example, digest_of, digest_of_graph, graph_of
from .spec import LEVELS, Holdout

log = logging.getLogger(__name__)


def hold_out(
    records: Sequence[Record], examples: Sequence[Example], task: str, holdout: Holdout
) -> tuple[dict[str, list[Example]], Holdout]:
    """Return the examples of each split, and `holdout` with the digest of this data.

    `examples` are the checked `records`, in the same order.
    """
    labelled = [index for index, example in enumerate(examples) if len(example.y)]
    if not labelled:
        raise InputError("the data has nothing labelled: labels go in y")
    is_one_graph = len(labelled) == 1 and LEVELS[task] != "graphs"
    if is_one_graph and task == "link_prediction":
        raise InputError(
            "link prediction on one graph needs splits of your own, as the links that are held "
            "out must also be taken out of edge_index; PyG's RandomLinkSplit makes them"
        )

    if holdout.group is None:
        groups = np.arange(len(examples[labelled[0]].y) if is_one_graph else len(labelled))
    elif is_one_graph:
        groups = _groups_of_rows(records[labelled[0]], examples[labelled[0]], holdout.group)
    else:
        groups = np.array([_group_of_graph(records[index], holdout.group) for index in labelled])
    unit = "groups" if holdout.group else f"labelled {LEVELS[task] if is_one_graph else 'graphs'}"
    members = _assign(groups, holdout, unit)

    if is_one_graph:
        whole = examples[labelled[0]]
        splits = {split: [_only_rows(whole, rows)] for split, rows in members.items()}
    else:
        splits = {
            split: [examples[labelled[index]] for index in np.flatnonzero(is_member)]
            for split, is_member in members.items()
        }
        # These are not trained on, but they are reported.
        splits["train"] += [example for example in examples if not len(example.y)]
    digest = hashlib.sha256(digest_of(members.values()))
    for index in labelled:
        digest.update(digest_of_graph(examples[index]) + digest_of([examples[index].mask]))
    return splits, replace(holdout, digest=digest.hexdigest())


def describe_holdout(splits: dict[str, list[Example]], task: str, holdout: Holdout) -> None:
    """Log how the data was divided."""
    how = f"by {holdout.group}" if holdout.group else "at random"
    sizes = (f"{split} {sum(len(e.y) for e in examples):,}" for split, examples in splits.items())
    message = "the data has no val split, so it is divided %s; labelled %s: %s"
    log.info(message, how, LEVELS[task], ", ".join(sizes))


def _assign(groups: NDArray, holdout: Holdout, unit: str) -> dict[str, NDArray[np.bool_]]:
    """Return, for each split, which items are in it. Items of one group stay together."""
    _, group_of_item, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shares = {"test": holdout.test_share, "val": holdout.val_share}
    shares = {split: share for split, share in shares.items() if share}
    if len(sizes) <= len(shares):
        raise InputError(
            f"the data has no val split, and too few {unit} to be divided: "
            f"it has {len(sizes)}, and needs {len(shares) + 1}"
        )
    # A hash gives the same order under every version of NumPy and Python.
    unassigned = sorted(range(len(sizes)), key=lambda group: _hash(holdout.seed, group))
    members = {}
    for later_splits, (split, share) in zip(range(len(shares), 0, -1), shares.items(), strict=True):
        wanted = max(math.floor(share * len(groups) + 0.5), 1)
        chosen = _fill(unassigned, sizes, wanted)[: len(unassigned) - later_splits]
        members[split] = np.isin(group_of_item, chosen)
        taken = set(chosen)
        unassigned = [group for group in unassigned if group not in taken]
    members["train"] = np.isin(group_of_item, unassigned)
    return dict(reversed(members.items()))


def _fill(groups: Sequence[int], sizes: NDArray, wanted: int) -> list[int]:
    """Take each group that still fits into `wanted` items, or the smallest if none does."""
    chosen = []
    for group in groups:
        if sizes[group] <= wanted:
            chosen.append(group)
            wanted -= sizes[group]
    return chosen or [min(groups, key=lambda group: sizes[group])]


def _hash(seed: int, group: int) -> bytes:
    return hashlib.sha256(json.dumps([seed, group]).encode()).digest()


def _only_rows(example: Example, is_kept: NDArray[np.bool_]) -> Example:
    """Return the same graph with only some of its labelled rows in the mask."""
    mask = example.mask.copy()
    mask[example.mask] = is_kept
    return replace(example, mask=mask, y=example.y[is_kept], unlabelled=0)


def _group_of_graph(record: Record, column: str) -> str:
    names = set(_group_values(record, column))
    if len(names) != 1 or None in names:
        raise InputError(f"{record.place}: {column} must have one value for the whole graph")
    return str(names.pop())


def _groups_of_rows(record: Record, example: Example, column: str) -> NDArray:
    values = _group_values(record, column)
    if len(values) == len(example.mask):
        names = [values[row] for row in np.flatnonzero(example.mask)]
        if None not in names:
            return np.array(names)
    raise InputError(f"{record.place}: {column} must have a value beside each label in y")


def _group_values(record: Record, column: str) -> list[str | None]:
    """Return the graph's value or values of the group column as text, with `None` for gaps."""
    graph = graph_of(record)
    by_name = {str(key).casefold(): value for key, value in graph.to_record().items()}
    value: Any = by_name.get(column.casefold())
    if value is None:
        raise InputError(f"{record.place}: data.group is {column!r}, but the graph has no such key")
    if is_tensor(value):
        value = from_tensor(value)
    cells = np.asarray(value, dtype=object).ravel().tolist()
    # An empty name is a group like any other: a molecule with no ring has an empty scaffold.
    return [None if cell is None or cell != cell else _as_name(cell) for cell in cells]


def _as_name(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
