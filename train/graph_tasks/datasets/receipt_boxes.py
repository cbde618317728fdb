"""SROIE as the AGN paper poses it: one label for each box.

The paper's own box labels are not public, so these are derived from the answers. Text enters
as hashed character trigrams, which makes it an ordinary node classification problem.
Each training receipt comes with augmented copies.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np

from ....graphs import Graph
from ....graphs.records import Record
from ....receipts.encoding.features import encode
from ....receipts.encoding.layout import Layout, lay_out
from ...fields.augmentation import Augmenter
from ...fields.datasets.sroie import FIELDS, Example, load_split
from ...fields.span_labels import as_printed, find_spans, respell
from . import Loader
from .own_graphs import first_share

_BUCKETS = 1024
_AUGMENTED_COPIES = 9
_FIGURE = re.compile(r"\d+([-/.])\w+\1\d+|\d+\.\d\d")
_NOT_THE_TOTAL = re.compile(r"SUB|EXCL|QTY|ITEM|SAVING")


def from_receipts(source: str, root: Path | None, share: float) -> Loader:
    """Return a loader of the receipts in the SROIE folder `root`, each as a graph of its boxes."""

    def load(split: str) -> Iterator[Record]:
        examples = [e for e in first_share(load_split(root, split), share) if lay_out(e.document)]
        if split == "train":
            printed = [respell(example)[0] for example in examples]
            augment, random = Augmenter(printed), Random(0)
            examples += [augment(example, random) for example in printed * _AUGMENTED_COPIES]
        for example in examples:
            if layout := lay_out(example.document):
                yield Record(example.name, _as_graph(example, layout))

    return load


def _as_graph(example: Example, layout: Layout) -> Graph:
    inputs = encode(layout)
    texts = [box.text for box in layout.boxes]
    trigrams = [_trigram_features(text) for text in texts]
    x = np.hstack([inputs["x"], _repetition_features(texts), trigrams], dtype=np.float32)
    return Graph(x, inputs["edge_index"], inputs["edge_attr"], y=_labels(example, layout))


def _repetition_features(texts: list[str]) -> list[list[bool]]:
    """Return for each box whether its text came before, came once before, and comes again.

    A box with a date or an amount in it is compared by that alone.
    """
    keys = [match[0] if (match := _FIGURE.search(text)) else text for text in texts]
    totals = Counter(keys)
    seen: Counter[str] = Counter()
    features = []
    for key in keys:
        features.append([seen[key] > 0, seen[key] == 1, seen[key] + 1 < totals[key]])
        seen[key] += 1
    return features


def _trigram_features(text: str) -> np.ndarray:
    """Hash the text's trigrams with each digit as 0, and again with each word as one letter."""
    digits = re.sub(r"\d", "0", f"^{text.upper()}$")
    shape = re.sub(r"[A-Z]+", "a", digits)
    grams = [form[i : i + 3] for form in (digits, shape) for i in range(len(form) - 2)]
    present = np.zeros(_BUCKETS)
    present[[zlib.crc32(gram.encode()) % _BUCKETS for gram in grams]] = 1
    return present * 2 / np.sqrt(present.sum())


def _labels(example: Example, layout: Layout) -> list[str]:
    """Label each field where it is first printed, and a total on a TOTAL line if there is one."""

    def on_total_line(span: tuple[int, int]) -> bool:
        line = np.flatnonzero(layout.line == layout.line[layout.character_box[span[0]]])
        words = " ".join(layout.boxes[index].text for index in line).upper()
        return "TOTAL" in words and not _NOT_THE_TOTAL.search(words)

    labels = np.full(len(layout.boxes), "other", dtype=object)
    for name, answer in example.answers.items():
        if printed := as_printed(layout.text, answer, FIELDS[name]):
            spans = find_spans(layout.text, printed, FIELDS[name])
            preferred = [span for span in spans if name == "total" and on_total_line(span)]
            for start, stop in (preferred or spans)[:1]:
                labels[layout.character_box[start:stop]] = name
    return labels.tolist()
