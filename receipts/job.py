"""What `gnnserve extract` does with a list of files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..base.errors import InputError
from ..graphs.readers import STDIN, display_name, expand
from ..runtime.jobs.formats import JsonLines
from .extractor import Extractor, Receipt
from .readers.files import ANSWER_TABLES, DOCUMENT_SUFFIXES, read_bytes

_DRAWN = ".fields.png"


@dataclass(frozen=True, slots=True)
class ReceiptAnswer:
    receipt: Receipt
    error: str | None = None

    def to_json(self) -> dict[str, Any]:
        return (
            {"id": self.receipt.id, "error": self.error} if self.error else self.receipt.to_json()
        )


class ReceiptJob:
    """With `drawings`, each receipt is also saved in that folder with its fields outlined."""

    def __init__(
        self, extractor: Extractor, inputs: Sequence[str], drawings: Path | None = None
    ) -> None:
        self.extractor, self._drawings, self._read = extractor, drawings, 0
        self.paths = [
            path
            for path in expand(inputs, DOCUMENT_SUFFIXES)
            # A folder may also hold an earlier run's drawings, or the answers for training.
            if not (path.name.endswith(_DRAWN) or path.name.lower() in ANSWER_TABLES)
            or str(path) in inputs
        ]
        if not self.paths:
            raise InputError(f"found nothing to read but answers, or drawings (NAME{_DRAWN})")
        if drawings is not None:
            drawings.mkdir(parents=True, exist_ok=True)
            self._root = os.path.commonpath([path.parent.resolve() for path in self.paths])

    def share_read(self) -> float:
        return self._read / len(self.paths)

    def answers(self, skip: int) -> Iterator[list[ReceiptAnswer]]:
        self._read = skip
        for path in self.paths[skip:]:
            self._read += 1
            try:
                yield [ReceiptAnswer(self._extract(path))]
            except ValueError as error:
                yield [ReceiptAnswer(Receipt(display_name(path), {}), str(error))]

    def _extract(self, path: Path) -> Receipt:
        document = self.extractor.read(data := read_bytes(path), display_name(path))
        receipt = self.extractor.extract(document)
        if self._drawings is not None:
            from .drawing import draw

            # The inputs' own folders and suffixes keep any two drawings apart.
            folder = self._drawings / path.parent.resolve().relative_to(self._root)
            folder.mkdir(parents=True, exist_ok=True)
            name = "stdin" if path == STDIN else path.name
            draw(data, document, receipt).save(folder / f"{name}{_DRAWN}", compress_level=3)
        return receipt

    def output(self, suffix: str) -> JsonLines:
        if suffix == ".jsonl":
            return JsonLines()
        from ..runtime.jobs.table_formats import table_format

        return table_format(suffix, self._to_table)

    def _to_table(self, answers: Sequence[ReceiptAnswer]) -> Any:
        """A row for each receipt: every field's value, its printed text and its confidence."""
        import pyarrow as pa

        types = {"value": pa.string(), "text": pa.string(), "confidence": pa.float64()}
        extras = {"date": {"ambiguous": pa.bool_()}, "amount": {"currency": pa.string()}}
        table = {"id": pa.array([str(answer.receipt.id) for answer in answers], pa.string())}
        for name, kind in self.extractor.fields.items():
            fields = [answer.receipt.fields.get(name) for answer in answers]
            for part, dtype in (types | extras.get(kind, {})).items():
                column = name if part == "value" else f"{name}_{part}"
                table[column] = pa.array([getattr(field, part, None) for field in fields], dtype)
        return pa.table(table | {"error": pa.array([a.error for a in answers], pa.string())})
