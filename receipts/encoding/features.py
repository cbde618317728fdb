"""Turns a layout into the model's inputs. Training and serving both use this one copy.

Stored models depend on every number that this package computes, and on the order of the features.
So any change needs a new `FEATURE_VERSION`, with the older ones kept beside it. Version 2 joins
words into segments, reads every currency sign as `$` and `1 234,56` as one amount, and adds the
features of `evidence.py`. Version 3 reads `25.000` as an amount, tells the letters of other scripts
apart, and adds the features of `table_evidence.py`. New features and codes always come last, so a
model can be fine-tuned from the weights of an earlier version.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..document import Document
from . import edges, evidence, nodes, table_evidence
from .characters import character_codes
from .layout import Layout, lay_out
from .nodes import Features

FEATURE_VERSION = 3

# By feature version.
_NODE_FEATURES = {1: 20, 2: 38, 3: 60}
_EDGE_FEATURES = {1: 12, 2: 12, 3: 17}

Inputs = dict[str, NDArray]


def layout_for(document: Document, version: int) -> Layout | None:
    """Return the layout that models of this feature version were trained on."""
    return lay_out(document, join=version > 1)


def node_features(version: int) -> int:
    """Return how many features a node has in this feature version."""
    return _NODE_FEATURES[version]


def edge_features(version: int) -> int:
    """Return how many features an edge has in this feature version."""
    return _EDGE_FEATURES[version]


def encode(layout: Layout, version: int = 1) -> Inputs:
    """Return the model's inputs for one document, by name."""
    edge_index = edges.nearest_neighbours(layout)
    of_nodes, of_edges = named_features(layout, edge_index, version)
    return {
        "x": _as_matrix(of_nodes),
        "edge_index": edge_index,
        "edge_attr": _as_matrix(of_edges),
        "batch": np.zeros(len(layout.boxes), dtype=np.int64),
        "characters": character_codes(layout, version),
        "character_box": layout.character_box,
    }


def named_features(
    layout: Layout, edge_index: NDArray[np.int64], version: int
) -> tuple[Features, Features]:
    """Return the columns of `x` and of `edge_attr`, in order and by name."""
    cents = nodes.amounts_in_cents(layout, allow_spaces=version > 1)
    if version > 2:
        cents = table_evidence.with_large_amounts(layout, cents)
    if version > 1:
        cents = evidence.with_round_amounts(layout, cents)
    of_nodes = nodes.geometry_features(layout) | nodes.amount_features(cents)
    of_edges = edges.edge_features(layout, cents, edge_index)
    if version > 1:
        of_nodes |= evidence.evidence_features(layout, cents)
    if version > 2:
        of_nodes |= table_evidence.table_features(layout, cents)
        of_edges |= edges.row_features(layout, edge_index)
    return of_nodes, of_edges


def concatenate(documents: Sequence[Inputs]) -> Inputs:
    """Merge the inputs of several documents into those of one batch."""
    parts = []
    boxes_before = 0
    for index, inputs in enumerate(documents):
        offsets = {"edge_index": boxes_before, "character_box": boxes_before, "batch": index}
        parts.append(inputs | {name: inputs[name] + offset for name, offset in offsets.items()})
        boxes_before += len(inputs["x"])
    return {
        name: np.concatenate([part[name] for part in parts], axis=1 if name == "edge_index" else 0)
        for name in parts[0]
    }


def _as_matrix(features: Features) -> NDArray[np.float32]:
    return np.array(list(features.values()), np.float32).T.copy()
