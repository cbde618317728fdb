"""What a job needs of an output format, and the simplest one: a JSON line for each answer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from ...base.errors import InputError
from ...base.json_text import to_json

SUFFIXES = (".jsonl", ".ndjson", ".parquet", ".csv")


class Answer(Protocol):
    """The result for one input, or its error."""

    @property
    def place(self) -> str:
        """Where the input stands, such as "graphs.jsonl:7"."""
        ...

    @property
    def error(self) -> str | None: ...

    def to_json(self) -> dict[str, Any]: ...


class OutputFormat(Protocol):
    """Turns answers into bytes that can be appended to a file, and cut off again to resume."""

    def header(self) -> bytes:
        """Return what comes before the first answer."""
        ...

    def encode(self, answers: Sequence[Any]) -> bytes:
        """Return the bytes to append for `answers`."""
        ...

    def finish(self, appended: Path) -> Path:
        """Return the finished file, given the one that holds the header and all answers."""
        ...


class JsonLines:
    """An `OutputFormat` with a line of JSON for each answer."""

    def header(self) -> bytes:
        return b""

    def encode(self, answers: Sequence[Answer]) -> bytes:
        return b"".join(to_json(answer.to_json()) + b"\n" for answer in answers)

    def finish(self, appended: Path) -> Path:
        return appended


def suffix_of(out: Path | None) -> str:
    """Return the format that an output's name asks for. Standard output gets JSON Lines."""
    suffix = ".jsonl" if out is None else out.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{out}: the output's name must end in .jsonl, .parquet or .csv")
    return ".jsonl" if suffix == ".ndjson" else suffix
