"""Chooses where labelled documents come from: a user's own folder, or else SROIE."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ....base.errors import InputError
from ....receipts.decoding.values import Kind
from ....receipts.encoding.features import FEATURE_VERSION, layout_for
from ..span_labels import as_printed
from . import answered, sroie
from .examples import Example

log = logging.getLogger(__name__)


def field_kinds(root: Path | None, chosen: Mapping[str, Kind]) -> dict[str, Kind]:
    """Return the data's fields with their kinds, of which the recipe has `chosen` some."""
    if root and _is_own_folder(root):
        return answered.field_kinds(root, chosen)
    if chosen:
        log.warning("warning: data.kinds is ignored, as the fields of SROIE are fixed")
    return sroie.FIELDS


def load_examples(root: Path | None, split: str, kinds: Mapping[str, Kind]) -> list[Example]:
    """Return the documents of one split, with their answers."""
    if not (root and _is_own_folder(root)):
        return sroie.load_split(root, split)
    examples = answered.load_split(root, split, kinds)
    return [_with_printed_answers(example, kinds) for example in examples]


def _is_own_folder(root: Path) -> bool:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    if answered.holds_answers(root):
        return True
    if not any((root / split / "box").is_dir() for split in ("train", "test")):
        raise InputError(f"{root}: found neither answers.csv nor SROIE's train/box")
    return False


def _with_printed_answers(example: Example, kinds: Mapping[str, Kind]) -> Example:
    """Return the example with each answer spelt as its document prints it.

    A spreadsheet respells dates and drops zeros, and people add commas to an address. But a text
    whose letters differ stays as it was given, since OCR may have misread the document.
    """
    layout = layout_for(example.document, FEATURE_VERSION)
    answers = {name: text for name, text in example.answers.items() if name in kinds}
    for name, answer in answers.items():
        printed = layout and as_printed(layout.text, answer, kinds[name])
        if printed and (kinds[name] != "text" or _letters(printed) == _letters(answer)):
            answers[name] = printed
    return replace(example, answers=answers)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
