"""SROIE as the AGN paper poses it: one label for each box.

The paper's own box labels are not public, so these are derived from the gold strings. Text enters
as hashed character trigrams, which makes it an ordinary node classification problem.
"""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...graphs import Graph
from ...graphs.records import Record
from ...receipts.features import encode
from ...receipts.layout import Layout, lay_out
from ..span_labels import as_printed, find_spans
from . import Loader
from .files import first_share
from .sroie import FIELDS, Example, load_split

_BUCKETS = 1024
_NOT_THE_TOTAL = re.compile(r"SUB|EXCL|QTY|ITEM|SAVING")


def from_receipts(source: str, root: Path | None, share: float) -> Loader:
    if root is None:
        raise ValueError("pass --data, with the SROIE folder that holds train and test")

    def load(split: str) -> Iterator[Record]:
        for example in first_share(load_split(root, split), share):
            if layout := lay_out(example.document):
                inputs = encode(layout)
                x = np.hstack([inputs["x"], [_trigrams(box.text) for box in layout.boxes]])
                y = _labels(example, layout)
                yield Record(example.name, Graph(x, inputs["edge_index"], inputs["edge_attr"], y=y))

    return load


def _trigrams(text: str) -> np.ndarray:
    """Of the text with its digits alike, and of its shape, where letters are alike too."""
    digits = re.sub(r"\d", "0", f"^{text.upper()}$")
    shape = re.sub(r"[A-Z]+", "a", digits)
    grams = [form[at : at + 3] for form in (digits, shape) for at in range(len(form) - 2)]
    present = np.zeros(_BUCKETS)
    present[[zlib.crc32(gram.encode()) % _BUCKETS for gram in grams]] = 1
    return present * 2 / np.sqrt(present.sum())


def _labels(example: Example, layout: Layout) -> list[str]:
    """A field printed several times is labelled where it first is; a total, first on a TOTAL line."""

    def on_total_line(span: tuple[int, int]) -> bool:
        line = np.flatnonzero(layout.line == layout.line[layout.character_box[span[0]]])
        words = " ".join(layout.boxes[at].text for at in line).upper()
        return "TOTAL" in words and not _NOT_THE_TOTAL.search(words)

    labels = np.full(len(layout.boxes), "other", dtype=object)
    for name, answer in example.answers.items():
        if printed := as_printed(layout.text, answer, FIELDS[name]):
            spans = find_spans(layout.text, printed, FIELDS[name])
            preferred = [span for span in spans if name == "total" and on_total_line(span)]
            for start, stop in (preferred or spans)[:1]:
                labels[layout.character_box[start:stop]] = name
    return labels.tolist()
