"""The data of the `field_extraction` task: a user's own folder, or else SROIE."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ....base.errors import InputError
from ....receipts.decoding.values import Kind
from ....receipts.encoding.features import FEATURE_VERSION, layout_for
from ..span_labels import as_printed
from . import answered, sroie
from .examples import Example


def field_kinds(root: Path | None, chosen: Mapping[str, Kind]) -> dict[str, Kind]:
    return answered.field_kinds(root, chosen) if root and _is_own(root) else sroie.FIELDS


def load_examples(root: Path | None, split: str, kinds: Mapping[str, Kind]) -> list[Example]:
    if not (root and _is_own(root)):
        return sroie.load_split(root, split)
    return [_with_printed_values(example, kinds) for example in answered.load_split(root, split)]


def _is_own(root: Path) -> bool:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    own = answered.holds_answers(root)
    if not own and not any((root / split / "box").is_dir() for split in ("train", "test")):
        raise InputError(f"{root}: found neither answers.csv nor SROIE's train/box")
    return own


def _with_printed_values(example: Example, kinds: Mapping[str, Kind]) -> Example:
    """A spreadsheet respells dates and drops zeros, and people add commas to an address. The
    answer is the same for all that, but not if its letters differ: OCR may have misread them."""
    layout = layout_for(example.document, FEATURE_VERSION)
    answers = {name: text for name, text in example.answers.items() if name in kinds}
    for name, answer in answers.items():
        printed = layout and as_printed(layout.text, answer, kinds[name])
        if printed and (kinds[name] != "text" or _letters(printed) == _letters(answer)):
            answers[name] = printed
    return replace(example, answers=answers)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
