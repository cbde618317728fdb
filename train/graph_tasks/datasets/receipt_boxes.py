"""SROIE as the AGN paper poses it: one label for each box.

The paper's own box labels are not public, so these are derived from the gold strings. Text enters
as hashed character trigrams, which makes it an ordinary node classification problem.
Training receipts come with varied copies.
"""

import re
import zlib
from collections import defaultdict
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
from .files import first_share

_BUCKETS = 1024
_VARIED_COPIES = 9
_FIGURE = re.compile(r"\d+([-/.])\w+\1\d+|\d+\.\d\d")
_NOT_THE_TOTAL = re.compile(r"SUB|EXCL|QTY|ITEM|SAVING")


def from_receipts(source: str, root: Path | None, share: float) -> Loader:
    def load(split: str) -> Iterator[Record]:
        examples = [e for e in first_share(load_split(root, split), share) if lay_out(e.document)]
        if split == "train":
            augment, random = Augmenter(printed := [respell(e)[0] for e in examples]), Random(0)
            examples += [augment(example, random) for example in printed * _VARIED_COPIES]
        for example in examples:
            if layout := lay_out(example.document):
                inputs, texts = encode(layout), [box.text for box in layout.boxes]
                x = np.hstack([inputs["x"], _repeats(texts), [*map(_trigrams, texts)]], dtype="f4")
                y = _labels(example, layout)
                yield Record(example.name, Graph(x, inputs["edge_index"], inputs["edge_attr"], y=y))

    return load


def _repeats(texts: list[str]) -> list[list[bool]]:
    """Whether a box's text, or a date or amount in it, came before, and whether it comes again."""
    keys = [found[0] if (found := _FIGURE.search(text)) else text for text in texts]
    places = defaultdict(list)
    for at, key in enumerate(keys):
        places[key].append(at)
    return [
        [at > places[key][0], at in places[key][1:2], at < places[key][-1]]
        for at, key in enumerate(keys)
    ]


def _trigrams(text: str) -> np.ndarray:
    """Of the text with its digits alike, and of its shape, where letters are alike too."""
    digits = re.sub(r"\d", "0", f"^{text.upper()}$")
    shape = re.sub(r"[A-Z]+", "a", digits)
    grams = [form[at : at + 3] for form in (digits, shape) for at in range(len(form) - 2)]
    present = np.zeros(_BUCKETS)
    present[[zlib.crc32(gram.encode()) % _BUCKETS for gram in grams]] = 1
    return present * 2 / np.sqrt(present.sum())


def _labels(example: Example, layout: Layout) -> list[str]:
    """A field is labelled where it is first printed; a total, on a TOTAL line if there is one."""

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
