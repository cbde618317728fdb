"""A user's own documents: a folder of them, with a table that gives each one's answers."""

import logging
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ....base.errors import InputError
from ....receipts.decoding.tables import COLUMNS
from ....receipts.decoding.values import Kind, is_readable
from . import sroie
from .answer_rows import Answers
from .answer_table import read_table, table_in, warn_of_unused_files
from .examples import RECEIPT_FIELDS, Example
from .scan_cache import read_cached

log = logging.getLogger(__name__)

VALIDATION_SHARE = 0.15

_MAX_FIELDS = 64
_MIN_SHARE_OF_KIND = 0.8  # A field is a date or an amount if this share of its answers are.
_MONEY = re.compile(r"\D{0,5}\d[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*\D{0,4}")
_CENTS_OR_CURRENCY = re.compile(r"[.,]\d\d?(?!\d)|[$€£]")


def holds_answers(root: Path) -> bool:
    """Return whether `root` is a user's own folder."""
    return any(table_in(root / folder) for folder in (".", "train", "test"))


def load_split(root: Path, split: str, fields: Collection[str] = ()) -> list[Example]:
    """Return the documents of one split, and warn of any of `fields` that its table lacks.

    A split comes from the folder of its name, and otherwise from `root` itself. If there is no
    folder `val`, a share of the training documents is held out for it.
    """
    holds_out = split != "test" and not table_in(root / "val")
    folder = root / ("train" if holds_out else split)
    if not table_in(folder):
        folder = root
    rows = read_table(folder)
    if split == "test" and folder == root:
        log.info("%s has no folder test, so all of its documents are scored", root)
    if not (holds_out and split == "val"):  # Reading the training split gives these warnings.
        warn_of_unused_files(folder, rows)
        columns = {name for row in rows.values() for name in row.fields}
        _warn_of_absent_columns(folder, fields, columns)
        _warn_of_misspelt_names(folder, list(rows.values()))

    paths = sorted(rows, key=lambda path: zlib.crc32(path.name.encode()))
    if holds_out:
        if len(paths) < 2:
            raise InputError(f"{folder}: training needs at least two documents, one to validate on")
        held_out = max(round(VALIDATION_SHARE * len(paths)), 1)
        paths = paths[:held_out] if split == "val" else paths[held_out:]
    unused_columns = _unused_columns(rows.values())
    examples = []
    for path in sorted(paths):
        row = rows[path]
        answers = {
            name: answer
            for name, answer in row.fields.items()
            if answer and (name in fields or not fields)
        }
        unlabelled = (row.unlabelled | unused_columns).difference(answers)
        examples.append(Example(str(path), read_cached(path), answers, row.tables, unlabelled))
    return examples


def field_kinds(root: Path, chosen: Mapping[str, Kind]) -> dict[str, Kind]:
    """Return the kind of each field that has an answer.

    It is the `chosen` kind, or else the usual one for the name, or else what the answers look like.
    """
    answers: dict[str, list[str]] = {}
    for row in read_table(root / "train" if table_in(root / "train") else root).values():
        for name, answer in row.fields.items():
            texts = answers.setdefault(name, [])
            if answer:
                texts.append(answer)
    answers = {name: texts for name, texts in answers.items() if texts}
    if not 1 <= len(answers) <= _MAX_FIELDS:
        raise InputError(
            f"{root}: expected answers for 1 to {_MAX_FIELDS} fields, not {len(answers)}"
        )
    if taken := sorted(answers.keys() & {"id", "error"}):
        raise InputError(f"{root}: a field cannot be named {taken[0]}, as a result's own column is")
    if unknown := sorted(chosen.keys() - answers.keys()):
        raise InputError(f"data.kinds names {unknown[0]}, but the fields are {', '.join(answers)}")
    return {name: chosen.get(name) or _guess_kind(name, texts) for name, texts in answers.items()}


def _unused_columns(rows: Collection[Answers]) -> set[str]:
    """Return the columns of tables that no row fills in, such as `items.quantity`."""
    tables = [(table, cells) for row in rows for table, cells in row.tables.items()]
    used = {(table, column) for table, own in tables for cells in own for column in cells}
    filled = {table for table, _ in used}
    return {f"{table}.{column}" for table, column in set(COLUMNS) - used if table in filled}


def _warn_of_absent_columns(folder: Path, fields: Collection[str], columns: set[str]) -> None:
    absent = [name for name in fields if name not in columns]
    if absent:
        message = "warning: %s has no column %s, so any answer for that is scored as wrong"
        log.warning(message, table_in(folder), ", ".join(absent))


def _warn_of_misspelt_names(folder: Path, rows: list[Answers]) -> None:
    """Warn of a key that few rows have and is like a common one, and of unknown `unlabelled`."""
    counts = Counter(name for row in rows for name in row.fields)
    common = [name for name, count in counts.items() if 2 * count > len(rows)]
    for name in sorted(counts.keys() - {*common, *RECEIPT_FIELDS}):
        for meant in get_close_matches(name, common, n=1, cutoff=0.8):
            message = "warning: %s: %s is a field of its own; did you mean %s?"
            log.warning(message, table_in(folder), name, meant)
    known = {*counts, *RECEIPT_FIELDS, *(f"{table}.{column}" for table, column in COLUMNS)}
    for name in sorted({name for row in rows for name in row.unlabelled} - known):
        log.warning("warning: %s: unlabelled names %s, which is no field", table_in(folder), name)


def _guess_kind(name: str, answers: list[str]) -> Kind:
    usual = RECEIPT_FIELDS.get(name)
    # A user's own `tip` or `discount` may be a word, and is then no amount.
    if usual and (name in sroie.FIELDS or all(is_readable(usual, text) for text in answers)):
        return usual

    def most_are(test: Callable[[str], Any]) -> bool:
        return sum(bool(test(text)) for text in answers) >= _MIN_SHARE_OF_KIND * len(answers)

    if most_are(lambda text: not text.isdigit() and is_readable("date", text)):
        return "date"
    are_numbers = most_are(lambda text: _MONEY.fullmatch(text) and is_readable("amount", text))
    return "amount" if are_numbers and any(map(_CENTS_OR_CURRENCY.search, answers)) else "text"
