"""The receipt model's accuracy, confidence and time: the figures of its model card.

    python benchmarks/receipt_model.py --sroie SROIE [--wildreceipt FILE] [--model M.onnx]

SROIE is laid out as for training, with scans in `img`. WildReceipt is gzipped JSON Lines in our
document format, with a `label` on each box.
"""

import argparse
import gzip
import json
import re
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from gnnserve.receipts import Box, Document, Extractor
from gnnserve.receipts.decoding.fields import decode
from gnnserve.receipts.decoding.values import normalised
from gnnserve.receipts.encoding import features
from gnnserve.train.fields.datasets import sroie
from gnnserve.train.fields.datasets.examples import Example
from gnnserve.train.fields.metrics import Answers, field_metrics
from timing import header, row

_THRESHOLDS = (0.5, 0.8, 0.9, 0.95)
_COMPARED = {"company": r"[^\W_]", "date": r"\d", "total": r"\d"}


def in_words(example: Example, random: Random) -> Example:
    """Return the example with each word in a box of its own, in any letter case, shuffled."""
    boxes = []
    for box in example.document.boxes:
        left, top, right, bottom = box.corners
        step = (right - left) / max(len(box.text), 1)
        for word in re.finditer(r"\S+", box.text):
            text = random.choice([str.upper, str.lower, str.title])(word[0])
            boxes.append(
                Box(text, (left + step * word.start(), top, left + step * word.end(), bottom))
            )
    random.shuffle(boxes)
    return replace(example, document=Document(tuple(boxes)))


def confident(examples: Sequence[Example], found: Sequence[Answers], threshold: float) -> str:
    """Return the share of all fields that reach `threshold`, and the share of those right."""
    right = [
        normalised(kind, field.text) == normalised(kind, example.answers.get(name, ""))
        for example, answers in zip(examples, found, strict=True)
        for name, kind in sroie.FIELDS.items()
        if (field := answers[name]) and field.confidence >= threshold
    ]
    share = len(right) / (len(examples) * len(sroie.FIELDS))
    return f"{share:.1%}, of which {statistics.mean(right or [0]):.1%} right"


def on_sroie(extractor: Extractor, root: Path) -> None:
    """Print the tables of accuracy and of confidence, on SROIE's test receipts."""
    given, random = sroie.load_split(root, "test"), Random(0)
    shops = {example.shop for example in sroie.read_folder(root / "train")}
    inputs = {
        "Given text": given,
        "Words, mixed case, shuffled": [in_words(example, random) for example in given],
        "Scans, through our OCR": sroie.as_scanned(root, "test", given),
    }
    found = {
        name: [extractor.extract(e.document).fields for e in own]
        for name, own in inputs.items()
        if own
    }
    header("Input", "All", "All, exact", *map(str.title, sroie.FIELDS), "Unseen shops")
    keys = [
        "normalised",
        "exact",
        *(f"{name}_normalised" for name in (*sroie.FIELDS, "unseen_shops")),
    ]
    for name, answers in found.items():
        metrics = field_metrics(inputs[name], answers, shops)
        row(name, *(f"{metrics[f'{key}_f1']:.1f}" for key in keys))
    del found["Words, mixed case, shuffled"]
    header("Confidence of at least", *found)
    for threshold in _THRESHOLDS:
        row(
            threshold,
            *(confident(inputs[name], answers, threshold) for name, answers in found.items()),
        )


def on_wildreceipt(extractor: Extractor, path: Path) -> None:
    """Print the accuracy. A field is right if it equals one box of its label, or all joined."""
    right = {name: [] for name in _COMPARED}
    for line in gzip.decompress(path.read_bytes()).splitlines():
        record = json.loads(line)
        fields = extractor.extract(record).fields
        for name, pattern in _COMPARED.items():
            if texts := [box["text"] for box in record["boxes"] if box["label"] == name]:
                ours, *theirs = (
                    re.findall(pattern, text.casefold())
                    for text in (getattr(fields[name], "text", ""), *texts, "".join(texts))
                )
                right[name].append(fields[name] is not None and ours in theirs)
    header("WildReceipt", *map(str.title, right))
    row("Right", *(f"{statistics.mean(own):.1%} of {len(own)}" for own in right.values()))


def where_time_goes(extractor: Extractor, root: Path) -> None:
    """Print each stage's median time over the first 20 test scans."""
    stages: dict[str, list[float]] = {
        "OCR": [],
        "Layout and features": [],
        "Model": [],
        "Decoding": [],
    }

    def timed(stage: str, work: Callable[..., Any], *arguments: Any) -> Any:
        began = time.perf_counter()
        result = work(*arguments)
        stages[stage].append(1000 * (time.perf_counter() - began))
        return result

    def encoded(document: Document) -> Any:
        layout = features.layout_for(document, features.FEATURE_VERSION)
        return layout, features.encode(layout, features.FEATURE_VERSION)

    for path in sorted((root / "test" / "img").glob("*"))[:20]:
        layout, inputs = timed("Layout and features", encoded, timed("OCR", extractor.read, path))
        (scores,) = timed("Model", extractor.model.run, inputs).values()
        timed("Decoding", decode, layout, scores, extractor.fields)
    if stages["OCR"]:
        ms = [*map(statistics.median, stages.values())]
        header(*(f"{stage}, ms" for stage in stages), "After OCR")
        row(*ms, f"{sum(ms[1:]) / sum(ms):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sroie", type=Path, required=True)
    parser.add_argument("--wildreceipt", type=Path)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    extractor = Extractor(options.model, "cpu", 1)
    on_sroie(extractor, options.sroie)
    if options.wildreceipt:
        on_wildreceipt(extractor, options.wildreceipt)
    where_time_goes(extractor, options.sroie)


if __name__ == "__main__":
    main()
