"""Turns a layout into the model's inputs. Training and serving both use this one copy.

Stored models depend on every number that this package computes, and on the order of the features.
So any change needs a new `FEATURE_VERSION`, with the older ones kept beside it. Version 2 joins
words into segments, reads every currency sign as `$` and `1 234,56` as one amount, and adds the
features of `evidence.py`.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..document import Document
from . import edges, evidence, nodes
from .layout import Layout, lay_out
from .nodes import Features

FEATURE_VERSION = 2
EDGE_FEATURES = 12

# The codes of characters. Printable ASCII follows these three, without its lower-case letters.
UNKNOWN, END_OF_BOX, END_OF_LINE = 0, 1, 2
_SYMBOLS = [chr(point) for point in range(32, 127) if not chr(point).islower()]
_CODES = {symbol: code for code, symbol in enumerate(_SYMBOLS, 3)}
ALPHABET = len(_CODES) + 3

_NODE_FEATURES = {1: 20, 2: 38}  # By feature version.
_TO_ASCII_SIGNS = str.maketrans("€£¥₹\N{RIGHT SINGLE QUOTATION MARK}", "$$$$'")

Inputs = dict[str, NDArray]


def layout_for(document: Document, version: int) -> Layout | None:
    """Return the layout that models of this feature version were trained on."""
    return lay_out(document, join=version > 1)


def node_features(version: int) -> int:
    """Return how many features a node has in this feature version."""
    return _NODE_FEATURES[version]


def encode(layout: Layout, version: int = 1) -> Inputs:
    """Return the model's inputs for one document, by name."""
    edge_index = edges.nearest_neighbours(layout)
    of_nodes, of_edges = named_features(layout, edge_index, version)
    text = layout.text if version == 1 else layout.text.translate(_TO_ASCII_SIGNS)
    return {
        "x": _as_matrix(of_nodes),
        "edge_index": edge_index,
        "edge_attr": _as_matrix(of_edges),
        "batch": np.zeros(len(layout.boxes), dtype=np.int64),
        "characters": _character_codes(layout, text),
        "character_box": layout.character_box,
    }


def named_features(
    layout: Layout, edge_index: NDArray[np.int64], version: int
) -> tuple[Features, Features]:
    """Return the columns of `x` and of `edge_attr`, in order and by name."""
    cents = nodes.amounts_in_cents(layout, allow_spaces=version > 1)
    if version > 1:
        cents = evidence.with_round_amounts(layout, cents)
    of_nodes = nodes.geometry_features(layout) | nodes.amount_features(cents)
    if version > 1:
        of_nodes |= evidence.evidence_features(layout, cents)
    return of_nodes, edges.edge_features(layout, cents, edge_index)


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


@lru_cache(maxsize=4096)
def character_code(character: str) -> int:
    """Return a character's code in the model's alphabet, which has no letter case or accents."""
    return _CODES.get(unicodedata.normalize("NFKD", character)[0].upper()[0], UNKNOWN)


def _as_matrix(features: Features) -> NDArray[np.float32]:
    return np.array(list(features.values()), np.float32).T.copy()


def _character_codes(layout: Layout, text: str) -> NDArray[np.int64]:
    """Return the text's codes. The space after each box says whether its line ends there."""
    codes = np.fromiter(map(character_code, text), dtype=np.int64, count=len(text))
    box_ends = np.cumsum(np.bincount(layout.character_box)) - 1
    codes[box_ends] = np.where(layout.line_breaks[1:], END_OF_LINE, END_OF_BOX)
    return codes
