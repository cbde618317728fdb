"""What `gnnserve extract` does with a list of files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..graphs.readers import display_name, expand
from ..runtime.jobs.formats import JsonLines
from .document import DOCUMENT_SUFFIXES
from .extractor import Extractor, Receipt


@dataclass(frozen=True, slots=True)
class ReceiptAnswer:
    receipt: Receipt
    error: str | None = None

    def to_json(self) -> dict[str, Any]:
        return (
            {"id": self.receipt.id, "error": self.error} if self.error else self.receipt.to_json()
        )


class ReceiptJob:
    def __init__(self, extractor: Extractor, inputs: Sequence[str]) -> None:
        self.extractor, self.paths = extractor, expand(inputs, DOCUMENT_SUFFIXES)
        self._read = 0

    def share_read(self) -> float:
        return self._read / len(self.paths)

    def answers(self, skip: int) -> Iterator[list[ReceiptAnswer]]:
        self._read = skip
        for path in self.paths[skip:]:
            self._read += 1
            try:
                yield [ReceiptAnswer(self.extractor.extract(path))]
            except ValueError as error:
                yield [ReceiptAnswer(Receipt(display_name(path), {}), str(error))]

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
