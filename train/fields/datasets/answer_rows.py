"""The answers for one document, as a line of `answers.jsonl` gives them."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from reprlib import repr as show
from typing import Any

from ....base.errors import InputError
from ....receipts.decoding.tables import TABLES
from ....receipts.decoding.values import is_readable
from .examples import Row

_UNLABELLED = "unlabelled"
_MAX_ROWS = 2000


@dataclass(frozen=True, slots=True)
class Answers:
    """One document's answers.

    Attributes:
        fields: Each field's answer, which is "" where the document has none.
        tables: The rows of each table that was labelled.
        unlabelled: The fields that are not known.
    """

    fields: dict[str, str]
    tables: dict[str, list[Row]] = field(default_factory=dict)
    unlabelled: frozenset[str] = frozenset()


def read_answers(record: Any) -> Answers:
    """Return the checked answers of a parsed line."""
    if not isinstance(record, dict):
        raise InputError("expected an object of strings, with a file")
    fields, tables, unlabelled = {}, {}, frozenset()
    for name, value in _with_plain_keys(record).items():
        if not isinstance(value, list | dict):
            fields[name] = _as_text(value)
        elif name in TABLES and isinstance(value, list):
            tables[name] = _read_rows(name, value)
        elif name == _UNLABELLED and isinstance(value, list):
            unlabelled = frozenset(_as_text(entry).casefold() for entry in value)
        else:
            lists = ", ".join([*TABLES, _UNLABELLED])
            raise InputError(f"{name:.40} must be a string; only {lists} are lists")
    return Answers(fields, tables, unlabelled)


def _read_rows(table: str, records: list[Any]) -> list[Row]:
    if len(records) > _MAX_ROWS:
        raise InputError(f"{table} has {len(records):,} rows, past the limit of {_MAX_ROWS:,}")
    columns = TABLES[table]
    rows = []
    for number, record in enumerate(records):
        place = f"{table}[{number}]"
        if not isinstance(record, dict) or any(isinstance(v, list | dict) for v in record.values()):
            raise InputError(f"{place} must be an object of strings: {', '.join(columns)}")
        row = {column: _as_text(cell) for column, cell in _with_plain_keys(record).items()}
        for column, text in row.items():
            if column not in columns:
                raise InputError(f"{place} has {show(column)}, but takes only {', '.join(columns)}")
            if text and not is_readable(columns[column], text):
                raise InputError(f"{place}.{column} is {show(text)}, which is not a number")
        if any(row.values()):
            if not row.get("amount"):
                raise InputError(f"{place} has no amount, by which a row is found")
            rows.append({column: text for column, text in row.items() if text})
    return rows


def _with_plain_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().casefold(): value for key, value in record.items()}


def _as_text(value: Any) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())
