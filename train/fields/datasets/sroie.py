"""The SROIE receipts: `SPLIT/box/NAME.txt` beside `SPLIT/entities/NAME.json` (or `.txt`)."""

import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from rapidfuzz import fuzz

from ....base.errors import InputError
from ....base.json_text import parse_json
from ....receipts.decoding.values import Kind
from ....receipts.readers.files import read_document
from .examples import RECEIPT_FIELDS, Example
from .scan_cache import read_cached

FIELDS: dict[str, Kind] = {"company": "text", "date": "date", "address": "text", "total": "amount"}
VALIDATION_SHARE = 0.1

# Two names this similar, in percent, are one shop. The published answers have typing slips.
_MIN_SIMILARITY = 88


def load_split(root: Path | None, split: str) -> list[Example]:
    """Return `test` as published, or `train` or `val`, which divide the published training set."""
    if root is None:
        raise InputError("pass --data, with the SROIE folder that holds train and test")
    if split == "test":
        return read_folder(root / "test")
    repeats = _repeats_of_test_scans(root)
    examples = [example for example in read_folder(root / "train") if example.name not in repeats]
    held_out = _validation_names(examples)
    if not held_out:
        raise InputError(f"{root / 'train'}: validation needs receipts from at least two shops")
    return [example for example in examples if (example.name in held_out) == (split == "val")]


def as_scanned(root: Path, split: str, examples: list[Example]) -> list[Example]:
    """Return the receipts that have a scan in the split's `img` folder, as our OCR reads them."""
    folder = root / ("test" if split == "test" else "train") / "img"
    scans = {path.stem: path for path in folder.glob("*")}
    return [replace(e, document=read_cached(scans[e.name])) for e in examples if e.name in scans]


def read_folder(folder: Path) -> list[Example]:
    """Return every receipt of one published split."""
    paths = sorted((folder / "box").glob("*.txt"))
    if not paths:
        raise InputError(f"{folder / 'box'}: found no box files (NAME.txt)")
    return [
        Example(
            name=path.stem,
            document=read_document(path),
            answers=_read_answers(folder / "entities", path.stem),
            unlabelled=frozenset(RECEIPT_FIELDS.keys() - FIELDS),
        )
        for path in paths
    ]


def _read_answers(folder: Path, name: str) -> dict[str, str]:
    path = folder / f"{name}.txt"
    if not path.exists():
        path = folder / f"{name}.json"
    try:
        record = parse_json(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(record, dict):
        raise InputError(f"{path}: expected an object with the keys {', '.join(FIELDS)}")
    answers = {key.strip().lower(): value for key, value in record.items() if value is not None}
    for field in FIELDS:
        if not isinstance(answers.get(field, ""), str):
            raise InputError(f"{path}: {field} must be a string, as it is printed on the receipt")
    return {field: answers[field].strip() for field in FIELDS if answers.get(field, "").strip()}


def _repeats_of_test_scans(root: Path) -> set[str]:
    """Return the training scans that `duplicate_images.txt` lists beside a test scan."""
    listing = root / "duplicate_images.txt"
    lines = listing.read_text("utf-8-sig").splitlines() if listing.exists() else []
    return {
        name.removeprefix("train/")
        for line in lines
        if "test/" in line
        for name in line.split()
        if name.startswith("train/")
    }


def _validation_names(examples: list[Example]) -> set[str]:
    """Choose a tenth of the receipts, in whole shops, so that validation measures unseen shops.

    Small shops go first: they give the most variety for the receipts that training gives up.
    """
    shops: dict[str, list[str]] = defaultdict(list)
    for example in examples:
        similar = (shop for shop in shops if fuzz.ratio(shop, example.shop) >= _MIN_SIMILARITY)
        shops[next(similar, example.shop)].append(example.name)
    order = sorted(shops, key=lambda shop: (max(len(shops[shop]), 2), zlib.crc32(shop.encode())))
    names: set[str] = set()
    for shop in order[:-1]:  # At least one shop stays for training.
        if len(names) < VALIDATION_SHARE * len(examples):
            names.update(shops[shop])
    return names
