"""Reads `answers.csv`, or its like: a row for each document, and a column for each field."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from ....base.errors import InputError
from ....base.json_text import parse_json
from ....base.sheets import Sheet
from ....receipts.readers.files import ANSWER_TABLES, DOCUMENT_SUFFIXES
from .answer_rows import Answers, read_answers

log = logging.getLogger(__name__)

_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|##+)")


def table_in(folder: Path) -> Path | None:
    """Return the folder's table of answers, if it has one."""
    files = {path.name.lower(): path for path in folder.iterdir()} if folder.is_dir() else {}
    return next((files[name] for name in ANSWER_TABLES if name in files), None)


def read_table(folder: Path) -> dict[Path, Answers]:
    """Return the answers of each document that the folder's table lists."""
    table = table_in(folder)
    if table is None:
        raise InputError(f"{folder}: found no {' or '.join(ANSWER_TABLES)}")
    numbered_rows = _json_rows(table) if table.suffix.lower() == ".jsonl" else _csv_rows(table)
    rows: dict[Path, Answers] = {}
    for line, row in numbered_rows:
        path = _find_document(folder, row.fields.pop("file", ""), f"{table}:{line}")
        if path in rows:
            raise InputError(f"{table}:{line}: {path.name} has an earlier row too")
        for name, answer in row.fields.items():
            if _SPREADSHEET_ERROR.fullmatch(answer):
                raise InputError(f"{table}:{line}: {name} is {answer:.20}, a spreadsheet's error")
        rows[path] = row
    if not rows:
        raise InputError(f"{table}: it has no rows")
    return rows


def warn_of_unused_files(folder: Path, rows: dict[Path, Answers]) -> None:
    """Warn of the folder's documents that have no row, and of any second table."""
    table = table_in(folder)
    unused = [
        path.name
        for path in sorted(folder.iterdir())
        if path.name.lower().endswith((*DOCUMENT_SUFFIXES, *ANSWER_TABLES))
        and not path.name.startswith(".")
        and path != table
        and path not in rows
    ]
    if unused:
        message = "warning: files that %s does not list are not used: %d, such as %s"
        log.warning(message, table, len(unused), unused[0])


def _find_document(folder: Path, name: str, place: str) -> Path:
    """Return the file that a row names, with or without its suffix."""
    if not name:
        raise InputError(f"{place}: the row names no file")
    candidates = (folder / f"{name}{suffix}" for suffix in ("", *DOCUMENT_SUFFIXES))
    found = [path for path in candidates if path.is_file()]
    if len(found) != 1:
        cause = "several files go by that name" if found else "no such file"
        raise InputError(f"{place}: {name}: {cause} in {folder}")
    return found[0]


def _csv_rows(table: Path) -> Iterator[tuple[int, Answers]]:
    for lines, columns, faults in Sheet(table, ["file"]).batches():
        cells = {name: column.to_pylist() for name, column in columns.items() if name}
        for index, line in enumerate(lines.tolist()):
            if index in faults:
                fault = faults[index]
                raise InputError(f"{table}:{line}: {fault}; quote an answer that has commas")
            yield line, read_answers({name: values[index] for name, values in cells.items()})


def _json_rows(table: Path) -> Iterator[tuple[int, Answers]]:
    for line, text in enumerate(table.read_bytes().splitlines(), 1):
        if not text.strip():
            continue
        try:
            answers = read_answers(parse_json(text))
        except InputError as error:
            raise InputError(f"{table}:{line}: {error}") from None
        yield line, answers
