"""Output formats. Each turns answers into bytes that can be appended, and cut off again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from ...base.errors import InputError
from ...base.json_text import to_json

SUFFIXES = (".jsonl", ".ndjson", ".parquet", ".csv")


class Answer(Protocol):
    @property
    def error(self) -> str | None: ...

    def to_json(self) -> dict[str, Any]: ...


class JsonLines:
    """A line for each answer."""

    def header(self) -> bytes:
        return b""

    def encode(self, answers: Sequence[Any]) -> bytes:
        return b"".join(to_json(answer.to_json()) + b"\n" for answer in answers)

    def finish(self, appended: Path) -> Path:
        """The finished file, given everything that was appended."""
        return appended


def suffix_of(out: Path | None) -> str:
    """Which format a name asks for. Standard output gets JSON Lines."""
    suffix = ".jsonl" if out is None else out.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{out}: the output's name must end in .jsonl, .parquet or .csv")
    return ".jsonl" if suffix == ".ndjson" else suffix
