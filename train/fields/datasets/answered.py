"""A user's own documents: a folder of them, with a table that gives each one's answers."""

import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ....base.errors import InputError
from ....base.json_text import parse_json
from ....base.sheets import Sheet
from ....receipts.decoding.values import Kind, is_readable
from ....receipts.readers.files import ANSWER_TABLES, DOCUMENT_SUFFIXES
from .examples import Example
from .scan_cache import read_cached
from .sroie import FIELDS

VALIDATION_SHARE = 0.15

_MOST_FIELDS = 64
_MONEY = re.compile(r"\D{0,5}\d[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*\D{0,4}")
_CENTS = re.compile(r"[.,]\d\d?(?!\d)|[$€£]")
_SHEET_ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|##+)")

Rows = dict[Path, dict[str, str]]


def table_in(folder: Path) -> Path | None:
    files = {path.name.lower(): path for path in folder.iterdir()} if folder.is_dir() else {}
    return next((files[name] for name in ANSWER_TABLES if name in files), None)


def holds_answers(root: Path) -> bool:
    return any(table_in(root / folder) for folder in (".", "train", "test"))


def load_split(root: Path, split: str) -> list[Example]:
    """From the folder of that name. Without one, `val` is a share of the training documents.

    A folder with no `train` in it is all training documents, or as `test`, all test documents.
    """
    home = root / split
    divided = split != "test" and not table_in(root / "val")
    if divided or not table_in(home):
        home = root / "train" if divided and table_in(root / "train") else root
    rows = _read_table(home)
    paths = sorted(rows, key=lambda path: zlib.crc32(path.name.encode()))
    if divided:
        if len(paths) < 2:
            raise InputError(f"{home}: training needs at least two documents, one to validate on")
        cut = max(round(VALIDATION_SHARE * len(paths)), 1)
        paths = paths[:cut] if split == "val" else paths[cut:]
    return [
        Example(str(path), read_cached(path), {k: v for k, v in rows[path].items() if v})
        for path in sorted(paths)
    ]


def field_kinds(root: Path, chosen: Mapping[str, Kind]) -> dict[str, Kind]:
    """Each field that has an answer, with its kind: `chosen`, usual for its name, or apparent."""
    answers: dict[str, list[str]] = {}
    for row in _read_table(root / "train" if table_in(root / "train") else root).values():
        for name, answer in row.items():
            answers.setdefault(name, []).extend(filter(None, [answer]))
    answers = {name: texts for name, texts in answers.items() if texts}
    if not 1 <= len(answers) <= _MOST_FIELDS:
        raise InputError(
            f"{root}: expected answers for 1 to {_MOST_FIELDS} fields, not {len(answers)}"
        )
    if taken := sorted(answers.keys() & {"id", "error"}):
        raise InputError(f"{root}: a field cannot be named {taken[0]}, as a result's own column is")
    if unknown := sorted(chosen.keys() - answers.keys()):
        raise InputError(f"data.kinds names {unknown[0]}, but the fields are {', '.join(answers)}")
    known: dict[str, Kind] = {**FIELDS, **chosen}
    return {name: known.get(name) or _kind_of(texts) for name, texts in answers.items()}


def _kind_of(answers: list[str]) -> Kind:
    def mostly(holds: Iterator[Any]) -> bool:
        return sum(map(bool, holds)) >= 0.8 * len(answers)

    if mostly(not text.isdigit() and is_readable("date", text) for text in answers):
        return "date"
    money = mostly(_MONEY.fullmatch(text) and is_readable("amount", text) for text in answers)
    return "amount" if money and any(map(_CENTS.search, answers)) else "text"


def _read_table(folder: Path) -> Rows:
    table = table_in(folder)
    if table is None:
        raise InputError(f"{folder}: found no {' or '.join(ANSWER_TABLES)}")
    rows: Rows = {}
    for line, row in _json_rows(table) if table.suffix.lower() == ".jsonl" else _csv_rows(table):
        path = _document(folder, row.pop("file", ""), f"{table}:{line}")
        if path in rows:
            raise InputError(f"{table}:{line}: {path.name} has an earlier row too")
        for name, answer in row.items():
            if _SHEET_ERROR.fullmatch(answer):
                raise InputError(f"{table}:{line}: {name} is {answer:.20}, a spreadsheet's error")
        rows[path] = row
    if not rows:
        raise InputError(f"{table}: it has no rows")
    return rows


def _document(folder: Path, name: str, place: str) -> Path:
    """The suffix may be left off."""
    if not name:
        raise InputError(f"{place}: the row names no file")
    paths = (folder / f"{name}{suffix}" for suffix in ("", *DOCUMENT_SUFFIXES))
    found = [path for path in paths if path.is_file()]
    if len(found) != 1:
        cause = "several files go by that name" if found else "no such file"
        raise InputError(f"{place}: {name}: {cause} in {folder}")
    return found[0]


def _csv_rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    for lines, columns, faults in Sheet(table, ["file"]).batches():
        cells = {name: column.to_pylist() for name, column in columns.items() if name}
        for at, line in enumerate(lines.tolist()):
            if at in faults:
                raise InputError(f"{table}:{line}: {faults[at]}; quote an answer that has commas")
            yield line, {name: values[at] for name, values in cells.items()}


def _json_rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    for line, text in enumerate(table.read_bytes().splitlines(), 1):
        if not text.strip():
            continue
        try:
            record = parse_json(text)
        except ValueError as error:
            raise InputError(f"{table}:{line}: {error}") from None
        if not isinstance(record, dict) or any(isinstance(v, list | dict) for v in record.values()):
            raise InputError(f"{table}:{line}: expected an object of strings, with a file")
        yield (
            line,
            {
                key.strip().casefold(): "" if value is None else str(value).strip()
                for key, value in record.items()
            },
        )
