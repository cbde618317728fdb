"""The receipt model's accuracy, confidence and time: the figures of its model card.

    python benchmarks/receipt_model.py --data DATA [--wildreceipt FILE] [--model M.onnx]

DATA is laid out as for the `receipts` recipe. WildReceipt is gzipped JSON Lines in our document
format, with a `label` on each box. While you choose between models, pass `--split val`.
"""

import argparse
import gzip
import json
import re
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median

from gnnserve.receipts import Box, Document, Extractor
from gnnserve.train.fields.datasets import sroie
from gnnserve.train.fields.datasets.documents import load_sets
from gnnserve.train.fields.datasets.examples import RECEIPT_FIELDS, Example
from gnnserve.train.fields.metrics import field_metrics, item_metrics, matching_rows
from receipt_scoring import (
    Pairs,
    accuracy,
    confident,
    false_finds,
    percent,
    wildreceipt_verdicts,
)
from timing import header, row

_THRESHOLDS = (0.5, 0.8, 0.9, 0.95)
_TITLES = {
    "": "my-receipts",
    "sroie_": "SROIE, given text",
    "sroie_scans_": "SROIE, scans",
    "cord_": "CORD-r",
}
_BY_COUNTRY = ("company", "date", "total", "currency", "tax")
_TIMED_SCANS = 20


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


def items_f1(pairs: Pairs) -> str:
    metrics = item_metrics(*zip(*pairs, strict=True))
    return f"{metrics['items_f1']:.1f}" if metrics else ""


def by_field(pairs: Pairs) -> None:
    """Print how often each field is right, and how often it is given where there is none."""
    header("Field", "Right", "Given where there is none")
    for name in RECEIPT_FIELDS:
        row(f"`{name}`", percent(accuracy(name, pairs)), percent(false_finds(name, pairs)))
    row("Currency", percent(accuracy("currency", pairs)), "")


def by_country(pairs: Pairs) -> None:
    """Print the main fields for each country, which is the second folder of a receipt's path."""
    countries = defaultdict(list)
    for example, receipt in pairs:
        countries[Path(example.name).parts[1]].append((example, receipt))
    header("Country", "Receipts", *map(str.title, _BY_COUNTRY), "Items, F1")
    for country, own in sorted(countries.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        verdicts = [accuracy(name, own) for name in _BY_COUNTRY]
        row(country, len(own), *(f"{sum(v)}/{len(v)}" for v in verdicts), items_f1(own))


def on_items(sets: dict[str, Pairs]) -> None:
    """Print the F1 of items, and how far `balanced` vouches for them."""
    header("Items", "F1", "Balanced", "Items right where balanced", "Items right elsewhere")
    for title, pairs in sets.items():
        pairs = [(example, receipt) for example, receipt in pairs if example.tables.get("items")]
        right = {True: [], False: []}
        for example, receipt in pairs:
            matches = matching_rows(receipt.items, example.tables["items"])
            right[bool(receipt.balanced)] += [match is not None for match in matches]
        if pairs:
            balanced = [bool(receipt.balanced) for _, receipt in pairs]
            f1 = items_f1(sets[title])
            row(title, f1, percent(balanced), percent(right[True]), percent(right[False]))


def on_sroie(sets: dict[str, Pairs], known_shops: set[str]) -> None:
    """Print micro F1 on SROIE's four fields."""
    header("Input", "All", "All, exact", *map(str.title, sroie.FIELDS), "Unseen shops")
    parts = (f"{name}_normalised" for name in (*sroie.FIELDS, "unseen_shops"))
    keys = ["normalised", "exact", *parts]
    for title, pairs in sets.items():
        metrics = field_metrics(*zip(*pairs, strict=True), known_shops)
        row(title, *(f"{metrics[f'{key}_f1']:.1f}" for key in keys))


def on_wildreceipt(extractor: Extractor, path: Path) -> None:
    """Print the accuracy, and that of the answers with a confidence of 0.9 or more."""
    right, right_if_confident = defaultdict(list), []
    for line in gzip.decompress(path.read_bytes()).splitlines():
        record = json.loads(line)
        receipt = extractor.extract(record)
        for name, is_right in wildreceipt_verdicts(record, receipt):
            right[name].append(is_right)
            if getattr(receipt.fields[name], "confidence", 0) >= 0.9:
                right_if_confident.append(is_right)
    names = sorted(right)
    header("WildReceipt", *map(str.title, names), "At 0.9 or more")
    row("Right", *(percent(right[name]) for name in names), percent(right_if_confident))


def where_time_goes(extractor: Extractor, scans: list[Path]) -> None:
    """Print the median times of OCR and of all that follows it."""
    ocr_ms, after_ms = [], []
    for path in scans:
        began = time.perf_counter()
        document = extractor.read(path)
        was_read = time.perf_counter()
        extractor.extract(document)
        ocr_ms.append(1000 * (was_read - began))
        after_ms.append(1000 * (time.perf_counter() - was_read))
    header("OCR, ms", "After OCR, ms", "Share")
    ocr, after = median(ocr_ms), median(after_ms)
    row(ocr, after, f"{after / (ocr + after):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--wildreceipt", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--time", action="store_true", help="only time OCR and the rest")
    options = parser.parse_args()
    extractor = Extractor(options.model, "cpu", 1)

    def read(examples: list[Example]) -> Pairs:
        return [(example, extractor.extract(example.document)) for example in examples]

    loaded = load_sets(options.data, options.split, RECEIPT_FIELDS)
    if options.time:
        scans = [options.data / "my_receipts" / example.name for example in loaded[0].examples]
        where_time_goes(extractor, Random(0).sample(scans, _TIMED_SCANS))
        return
    sets = {_TITLES[own.prefix]: read(own.examples) for own in loaded}
    by_field(sets["my-receipts"])
    by_country(sets["my-receipts"])
    on_items(sets)

    random = Random(0)
    words = read([in_words(example, random) for example, _ in sets["SROIE, given text"]])
    of_sroie = {title: pairs for title, pairs in sets.items() if title.startswith("SROIE")}
    known_shops = {example.shop for example in sroie.load_split(options.data / "sroie", "train")}
    on_sroie(of_sroie | {"SROIE, shuffled words": words}, known_shops)

    header("Confidence of at least", *sets)
    for threshold in _THRESHOLDS:
        row(threshold, *(confident(pairs, threshold, extractor.fields) for pairs in sets.values()))
    if options.wildreceipt:
        on_wildreceipt(extractor, options.wildreceipt)


if __name__ == "__main__":
    main()
