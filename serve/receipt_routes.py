"""The route that reads receipts. Scans have a queue of their own, so nothing waits behind OCR."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from ..base.errors import InputError
from ..receipts import Document, Extractor
from ..receipts.decoding.dates import DateOrder, checked_order
from ..receipts.readers.json_documents import parse_document
from ..receipts.readers.signatures import scan_kind
from .admission import busy_refusal
from .batching import Batcher
from .handlers import query_flag, run_by_size, unless_disconnected
from .json_bodies import PIECE_BYTES, fully_parsed, parse_body
from .refusals import Refusal
from .responses import Response, encode_json
from .settings import Limits

_OPENS_AS_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[\[{]")
_MULTIPART_BYTES_AT_ONCE = 2**16


@dataclass(frozen=True, slots=True)
class ReceiptRequest:
    """A document, or a file's bytes and name, and what the caller wants to know of it."""

    source: Document | bytes
    name: str
    date_order: DateOrder | None
    with_boxes: bool
    with_pictures: bool


class ReceiptRoutes:
    """Answers `POST /v1/receipts`, one receipt at a time for text and one for scans."""

    def __init__(self, name: str, extractor: Extractor, limits: Limits) -> None:
        self._extractor = extractor
        self._max_depth = limits.depth
        self._texts = Batcher(name, self._extract_each, budget=0)
        self._scans = Batcher(name, self._extract_each, budget=0)
        # Scans get only a share of the worker, so that a backlog of them leaves room for the rest.
        self._max_scans = max(limits.queue // 4, 1)
        self._max_scan_bytes = 2 * limits.body_mb * 2**20
        self._waiting_scans = 0
        self._waiting_scan_bytes = 0

    async def read_receipt(self, request: Request, body: bytes) -> Response:
        date_order = checked_order(request.query_params.get("date_order"))
        with_boxes = query_flag(request, "boxes")
        with_pictures = query_flag(request, "pictures")
        source, name = await self._source(request, body)
        wanted = ReceiptRequest(source, name, date_order, with_boxes, with_pictures)
        answer = await unless_disconnected(request, self._submit(wanted))
        return Response(await encode_json(answer))

    async def _source(self, request: Request, body: bytes) -> tuple[Document | bytes, str]:
        """Return the document or the file that the body holds, and a name for it."""
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            data, name = await _uploaded_file(request, body)
            if len(data) > PIECE_BYTES and _OPENS_AS_JSON.match(data) and not scan_kind(data):
                return await asyncio.to_thread(self._parse_large_file, data, name), name
            return data, name
        if scan_kind(body):
            return body, "file"
        return await run_by_size(len(body), self._parse, body), "file"

    def _parse(self, text: bytes) -> Document:
        return parse_document(fully_parsed(parse_body(text, self._max_depth)))

    def _parse_large_file(self, data: bytes, name: str) -> Document:
        """Read a JSON file as `Extractor.read` would, but without holding the GIL throughout."""
        try:
            document = self._parse(data)
        except InputError as error:
            raise type(error)(f"{name}: {error}") from None
        except Refusal as refusal:  # The body is sound, and it is the file in it that is bad.
            message = f"{name}: {str(refusal).removeprefix('the body: ')}"
            raise Refusal(422 if refusal.status == 400 else refusal.status, message) from None
        return replace(document, id=name) if document.id is None else document

    async def _submit(self, wanted: ReceiptRequest) -> dict[str, Any]:
        if isinstance(wanted.source, bytes) and scan_kind(wanted.source):
            async with self._room_for_scan(len(wanted.source)):
                (answer,) = await self._scans.submit([wanted], 1)
        else:
            (answer,) = await self._texts.submit([wanted], 1)
        return answer

    @asynccontextmanager
    async def _room_for_scan(self, size: int) -> AsyncIterator[None]:
        if (
            self._waiting_scans >= self._max_scans
            or self._waiting_scan_bytes + size > self._max_scan_bytes
        ):
            raise await busy_refusal(f"{self._waiting_scans} scans are waiting already")
        self._waiting_scans += 1
        self._waiting_scan_bytes += size
        try:
            yield
        finally:
            self._waiting_scans -= 1
            self._waiting_scan_bytes -= size

    def _extract_each(self, batch: list[ReceiptRequest]) -> list[dict[str, Any]]:
        return [self._extract(wanted) for wanted in batch]

    def _extract(self, wanted: ReceiptRequest) -> dict[str, Any]:
        document = self._extractor.read(wanted.source, wanted.name)
        answer = self._extractor.extract(document, date_order=wanted.date_order).to_json()
        if wanted.with_boxes:
            answer["boxes"] = [
                {"text": box.text, "box": box.corners, "page": box.page} for box in document.boxes
            ]
        if wanted.with_pictures:
            from ..receipts.drawing import previews  # Its libraries are slow to import.

            answer["pictures"] = previews(wanted.source) if isinstance(wanted.source, bytes) else []
        return answer


async def _uploaded_file(request: Request, body: bytes) -> tuple[bytes, str]:
    """Return the bytes and the name of the multipart body's file."""

    async def chunks() -> AsyncGenerator[bytes, None]:
        for start in range(0, len(body), _MULTIPART_BYTES_AT_ONCE):
            yield body[start : start + _MULTIPART_BYTES_AT_ONCE]
            await asyncio.sleep(0)  # The parser runs on the event loop.

    try:
        form = await MultiPartParser(request.headers, chunks(), max_files=1, max_fields=8).parse()
    except (MultiPartException, FormParserError, UnicodeError) as error:
        raise Refusal(400, f"the body is not multipart with one file: {error}") from None
    try:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise InputError("the upload has no file named file; with curl, use -F file=@PATH")
        name = (file.filename or "file").encode(errors="replace").decode()  # JSON needs UTF-8.
        return await file.read(), name
    finally:
        await form.close()
