"""The service's receipt model. Scans wait in a line of their own, so nothing waits behind OCR."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from ..receipts import Document, Extractor
from ..receipts.decoding.dates import DateOrder
from ..receipts.readers.files import scan_kind
from .admission import Admission
from .batching import Batcher
from .settings import Limits


@dataclass(frozen=True, slots=True)
class Question:
    source: Document | bytes
    name: str
    date_order: DateOrder | None
    boxes: bool
    pictures: bool


class ReceiptReader:
    def __init__(
        self, name: str, extractor: Extractor, admission: Admission, limits: Limits
    ) -> None:
        self._extractor, self._admission = extractor, admission
        self._texts, self._scans = (
            Batcher(name, lambda batch: [*map(self._answer, batch)], 0) for _ in range(2)
        )
        # A share of what admission allows, so that a backlog of scans leaves room for the rest.
        self._most_scans, self._most_bytes = max(limits.queue // 4, 1), 2 * limits.body_mb * 2**20
        self._waiting = self._bytes = 0

    async def answer(self, question: Question) -> dict[str, Any]:
        if not (isinstance(question.source, bytes) and scan_kind(question.source)):
            return (await self._texts.submit([question], 1))[0]
        async with self._place_in_line(len(question.source)):
            return (await self._scans.submit([question], 1))[0]

    @asynccontextmanager
    async def _place_in_line(self, size: int) -> AsyncIterator[None]:
        if self._waiting >= self._most_scans or self._bytes + size > self._most_bytes:
            raise await self._admission.busy(f"{self._waiting} scans are waiting already")
        self._waiting, self._bytes = self._waiting + 1, self._bytes + size
        try:
            yield
        finally:
            self._waiting, self._bytes = self._waiting - 1, self._bytes - size

    def _answer(self, question: Question) -> dict[str, Any]:
        document = self._extractor.read(question.source, question.name)
        answer = self._extractor.extract(document, date_order=question.date_order).to_json()
        if question.boxes:
            answer["boxes"] = [
                {"text": b.text, "box": b.corners, "page": b.page} for b in document.boxes
            ]
        if question.pictures:
            from ..receipts.drawing import previews

            answer["pictures"] = (
                previews(question.source) if isinstance(question.source, bytes) else []
            )
        return answer
