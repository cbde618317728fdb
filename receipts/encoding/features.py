"""Turns a layout into the model's inputs. Training and serving both use this one copy.

Stored models depend on every number here, so any change needs a new `FEATURE_VERSION`, with the
older ones kept beside it. Version 2 joins words into segments, reads every currency sign as one
and `1 234,56` as one amount, and adds the columns of `evidence.py`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..decoding.amounts import SPACED_AMOUNT
from ..document import Document
from . import evidence
from .layout import Layout, lay_out

FEATURE_VERSION = 2
NODE_FEATURES = 20  # In version 1.
EDGE_FEATURES = 12
NEIGHBOURS = 8

UNKNOWN, END_OF_BOX, END_OF_LINE = 0, 1, 2
_SYMBOLS = [chr(point) for point in range(32, 127) if not chr(point).islower()]
_CODES = {symbol: code for code, symbol in enumerate(_SYMBOLS, 3)}
ALPHABET = len(_CODES) + 3

_ONE_SIGN = str.maketrans("€£¥₹\N{RIGHT SINGLE QUOTATION MARK}", "$$$$'")
_WINDOW = 24
_STEPS = np.array([sign * step for step in range(1, _WINDOW + 1) for sign in (-1, 1)])
_PAIRS = np.array(np.triu_indices(4, 1))
_AMOUNT = re.compile(r"(?<![\d.,])(\d{1,3}(?:[.,]\d{3}){1,2}|\d{1,7})[.,](\d\d)(?![.,]?\d)")

Inputs = dict[str, NDArray]
Floats = NDArray[np.float64]


def layout_for(document: Document, version: int) -> Layout | None:
    """The layout that models of this feature version were trained on."""
    return lay_out(document, join=version > 1)


def node_features(version: int) -> int:
    return NODE_FEATURES + (evidence.COLUMNS if version > 1 else 0)


def encode(layout: Layout, version: int = 1) -> Inputs:
    """The model's inputs for one document, by name."""
    texts = (box.text if version == 1 else _closed_up(box.text) for box in layout.boxes)
    cents, text, more = np.array([*map(_cents, texts)]), layout.text, []
    if version > 1:
        cents, text = evidence.with_round_amounts(layout, cents), text.translate(_ONE_SIGN)
        more = evidence.columns(layout, cents)
    edge_index = _edges(layout)
    return {
        "x": _table([*_geometry(layout), *_amounts(cents), *more]),
        "edge_index": edge_index,
        "edge_attr": _table(_relations(layout, cents, edge_index)),
        "batch": np.zeros(len(layout.boxes), dtype=np.int64),
        "characters": _characters(layout, text),
        "character_box": layout.character_box,
    }


def concatenate(documents: Sequence[Inputs]) -> Inputs:
    """The inputs of several documents as those of one batch."""
    parts, boxes = [], 0
    for number, inputs in enumerate(documents):
        offsets = {"edge_index": boxes, "character_box": boxes, "batch": number}
        parts.append(inputs | {name: inputs[name] + by for name, by in offsets.items()})
        boxes += len(inputs["x"])
    return {
        name: np.concatenate([part[name] for part in parts], axis=int(name == "edge_index"))
        for name in parts[0]
    }


@lru_cache(maxsize=4096)
def character_code(character: str) -> int:
    """Letter case and accents are dropped."""
    return _CODES.get(unicodedata.normalize("NFKD", character)[0].upper()[0], UNKNOWN)


def _table(columns: list[NDArray]) -> NDArray[np.float32]:
    return np.array(columns, np.float32).T.copy()


def _characters(layout: Layout, text: str) -> NDArray[np.int64]:
    codes = np.fromiter(map(character_code, text), dtype=np.int64, count=len(text))
    ends = np.cumsum(np.bincount(layout.character_box)) - 1
    codes[ends] = np.where(layout.line_breaks[1:], END_OF_LINE, END_OF_BOX)
    return codes


def _squash(distance: Floats) -> Floats:
    """Linear for a few text heights, and logarithmic beyond."""
    return np.arcsinh(distance / 2)


def _geometry(layout: Layout) -> list[NDArray]:
    left, top, right, bottom = layout.corners.T
    width, height = max(right.max(), 1.0), max(bottom.max(), 1.0)
    lengths, breaks = np.bincount(layout.character_box), layout.line_breaks
    drops = _squash(np.concatenate([[0], top[1:] - top[:-1], [0]]))
    return [
        2 * left / width - 1,
        2 * right / width - 1,
        4 * np.abs((left + right) / width - 1) - 1,
        4 * top / height - 2,
        _squash(top) - 2,
        _squash(height - bottom) - 2,
        np.exp(-layout.line / 3),
        2 * np.log(np.clip(bottom - top, 0.25, 4)),
        np.log(np.clip(2 * (right - left) / lengths, 0.1, 10)),
        np.log(lengths) - 2,
        breaks[:-1],
        breaks[1:],
        drops[:-1],
        drops[1:],
    ]


def _closed_up(text: str) -> str:
    return SPACED_AMOUNT.sub(lambda found: found[0].replace(" ", ""), text) if "," in text else text


def _cents(text: str) -> int:
    """The last amount in a text, or -1."""
    amounts = ("." in text or "," in text) and _AMOUNT.findall(text)
    return int("".join(amounts[-1]).replace(".", "").replace(",", "")) if amounts else -1


def _amounts(cents: NDArray[np.int64]) -> list[NDArray]:
    """A total tends to be large and repeated, and to fit the sums around it."""
    repeats = Counter(cents.tolist())
    paid = cents > 0
    amounts = cents[cents >= 0]
    # Row i holds the four amounts before amount i, itself, and the four after.
    near = np.concatenate([[0] * 4, amounts, [0] * 4])[
        np.arange(len(amounts))[:, None] + np.arange(9)
    ]
    is_sum, is_difference = np.zeros((2, len(cents)), dtype=bool)
    a, b, cash, change = near.T[np.concatenate([_PAIRS, _PAIRS + 5])]
    is_sum[cents >= 0] = ((a > 0) & (b > 0) & (a + b == amounts)).any(0)
    is_difference[cents >= 0] = ((cash > 0) & (cash - change == amounts)).any(0)
    return [
        paid,
        cents == 0,
        paid * cents / max(cents.max(), 1),
        paid * np.log([repeats[amount] for amount in cents.tolist()]),
        paid & is_sum,
        paid & is_difference,
    ]


def _edges(layout: Layout) -> NDArray[np.int64]:
    """Each box hears from its nearest boxes, where across the page is much nearer than down it.

    Only boxes close in reading order are candidates, which keeps the cost linear.
    """
    count = len(layout.boxes)
    left, top, right, bottom = layout.corners.T
    middle = (top + bottom) / 2
    target = np.arange(count)[:, None]
    source = (target + _STEPS) % count
    exists = source == target + _STEPS
    across = np.maximum(left[source] - right[target], left[target] - right[source]).clip(min=0)
    distance = np.abs(middle[source] - middle[target]) + across / 16
    distance[:, :2] = -1  # The previous and the next box always count.
    nearest = np.argsort(np.where(exists, distance, np.inf), axis=1, kind="stable")[:, :NEIGHBOURS]
    keep = exists[target, nearest]
    return np.stack([source[target, nearest][keep], np.nonzero(keep)[0]]).astype(np.int64)


def _relations(
    layout: Layout, cents: NDArray[np.int64], edge_index: NDArray[np.int64]
) -> list[NDArray]:
    source, target = edge_index
    left, top, right, bottom = (layout.corners[source] - layout.corners[target]).T
    priced = (cents[source] > 0) & (cents[target] > 0)
    return [
        _squash(left),
        _squash(right),
        _squash((left + right) / 2),
        _squash(top + bottom),
        _squash(np.abs(top + bottom)),
        _squash(4 * (bottom - top)),
        layout.line[source] == layout.line[target],
        source == target - 1,
        source == target + 1,
        priced & (cents[source] == cents[target]),
        priced * np.sign(cents[source] - cents[target]),
        priced & (np.abs(cents[source] - cents[target]) < 5),
    ]
