"""Pictures and PDFs: files with pages to look at."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np
from PIL import Image

from ..document import Box, Document
from .pdf import pdf_pages
from .pictures import picture_pages
from .signatures import scan_kind
from .upright import Word, page_boxes

if TYPE_CHECKING:
    from .ocr import Ocr

OpenOcr = Callable[[], "Ocr"]

_OCR_PIXELS = 12_500_000


class Page(Protocol):
    @property
    def size(self) -> tuple[float, float]:
        """Width and height, in the coordinates that boxes on this page have."""
        ...

    def words(self) -> list[Word] | None: ...

    def render(self, most_pixels: int) -> Image.Image: ...


def pages_of(data: bytes) -> Sequence[Page]:
    return pdf_pages(data) if scan_kind(data) == "pdf" else picture_pages(data)


def read_scan(data: bytes, ocr: OpenOcr) -> Document:
    document = Document(())
    for number, page in enumerate(pages_of(data), 1):
        document = Document((*document.boxes, *_read_page(page, number, ocr)))  # Checks limits.
    return document


def _read_page(page: Page, number: int, ocr: OpenOcr) -> list[Box]:
    words = page.words()
    if words is None:
        picture = page.render(_OCR_PIXELS)
        scale = np.divide(page.size, picture.size)
        words = [
            replace(word, quad=np.clip(word.quad * scale, 0, page.size).round(1))
            for word in ocr().read(picture)
        ]
    return page_boxes(words, number)
