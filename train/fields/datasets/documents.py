"""Chooses where labelled documents come from: a user's folder, SROIE, or all the public sets."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ....base.errors import InputError
from ....receipts.decoding.values import Kind
from ....receipts.encoding.features import FEATURE_VERSION, layout_for
from ..span_labels import as_printed
from . import answered, cord, express, my_receipts, sroie
from .examples import RECEIPT_FIELDS, Example

log = logging.getLogger(__name__)

_PUBLIC_SETS = ("my_receipts", "sroie", "cord_r", "express_srd")  # The names of their folders.


@dataclass(frozen=True, slots=True)
class DocumentSet:
    """One set of labelled documents.

    Attributes:
        prefix: What the names of its metrics start with. The main set has none.
        share: How much of training it gets, beside the other sets.
    """

    prefix: str
    examples: list[Example]
    share: float = 1.0


def field_kinds(root: Path | None, chosen: Mapping[str, Kind]) -> dict[str, Kind]:
    """Return the data's fields with their kinds, of which the recipe has `chosen` some."""
    if root and _is_own_folder(root):
        return answered.field_kinds(root, chosen)
    if chosen:
        log.warning("warning: data.kinds is ignored, as the fields of the public sets are fixed")
    return RECEIPT_FIELDS if root and _holds_public_sets(root) else sroie.FIELDS


def load_sets(root: Path | None, split: str, kinds: Mapping[str, Kind]) -> list[DocumentSet]:
    """Return the sets that have documents in one split, with the main one first."""
    if root and _is_own_folder(root):
        examples = answered.load_split(root, split, kinds)
        return [DocumentSet("", [_with_printed_answers(example, kinds) for example in examples])]
    if root and _holds_public_sets(root):
        sets = _public_sets(root, split)
    else:
        given = sroie.load_split(root, split)
        assert root is not None
        scans = sroie.as_scanned(root, split, given)
        sets = [DocumentSet("", given, len(given)), DocumentSet("scans_", scans, len(scans))]
    return [own for own in sets if own.examples]


def _public_sets(root: Path, split: str) -> list[DocumentSet]:
    texts: dict[str, Kind] = {name: kind for name, kind in RECEIPT_FIELDS.items() if kind == "text"}
    abroad = my_receipts.load_split(root / "my_receipts", split)
    malaysian = sroie.load_split(root / "sroie", split)
    # OCR is slow, and half of the scans show its faults well enough.
    scanned = malaysian[::2] if split == "train" else malaysian
    bills = express.load_examples(root / "express_srd") if split == "train" else []
    return [
        DocumentSet("", [_with_printed_answers(example, texts) for example in abroad], 0.44),
        DocumentSet("sroie_", malaysian, 0.22),
        DocumentSet("sroie_scans_", sroie.as_scanned(root / "sroie", split, scanned), 0.15),
        DocumentSet("cord_", cord.load_split(root / "cord_r", split), 0.11),
        DocumentSet("express_", bills, 0.08),
    ]


def _holds_public_sets(root: Path) -> bool:
    missing = [name for name in _PUBLIC_SETS if not (root / name).is_dir()]
    if missing and len(missing) < len(_PUBLIC_SETS) and not _is_sroie(root):
        raise InputError(f"{root}: of the public sets of receipts, {missing[0]} is missing")
    return not missing


def _is_sroie(root: Path) -> bool:
    return any((root / split / "box").is_dir() for split in ("train", "test"))


def _is_own_folder(root: Path) -> bool:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    if answered.holds_answers(root):
        return True
    if not (_is_sroie(root) or _holds_public_sets(root)):
        raise InputError(f"{root}: found neither answers.csv nor SROIE's train/box")
    return False


def _with_printed_answers(example: Example, kinds: Mapping[str, Kind]) -> Example:
    """Return the example with the answers of `kinds` spelt as its document prints them.

    A spreadsheet respells dates and drops zeros, and people add commas to an address. But a text
    whose letters differ stays as it was given, since OCR may have misread the document.
    """
    layout = layout_for(example.document, FEATURE_VERSION)
    answers = dict(example.answers)
    for name, answer in answers.items():
        printed = layout and name in kinds and as_printed(layout.text, answer, kinds[name])
        if printed and (kinds[name] != "text" or _letters(printed) == _letters(answer)):
            answers[name] = printed
    return replace(example, answers=answers)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
