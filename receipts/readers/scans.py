"""Reads pictures and PDFs page by page, from a page's own text or else by OCR."""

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

_MAX_OCR_PIXELS = 12_500_000


class Page(Protocol):
    """One page of a picture or a PDF."""

    @property
    def size(self) -> tuple[float, float]:
        """Width and height, in the coordinates that boxes on this page have."""
        ...

    def words(self) -> list[Word] | None:
        """Return the page's own text, or `None` if it has to be read by OCR."""
        ...

    def render(self, max_pixels: int) -> Image.Image:
        """Return the page as an RGB picture of at most about `max_pixels`."""
        ...


def pages_of(data: bytes) -> Sequence[Page]:
    """Return the pages of a picture or a PDF, without decoding any."""
    return pdf_pages(data) if scan_kind(data) == "pdf" else picture_pages(data)


def read_scan(data: bytes, ocr: Callable[[], "Ocr"]) -> Document:
    """Return the text boxes of all pages of a picture or a PDF."""
    document = Document(())
    for number, page in enumerate(pages_of(data), 1):
        # A new document for each page, so that one past the limits is refused early.
        document = Document((*document.boxes, *_read_page(page, number, ocr)))
    return document


def _read_page(page: Page, number: int, ocr: Callable[[], "Ocr"]) -> list[Box]:
    words = page.words()
    if words is None:
        picture = page.render(_MAX_OCR_PIXELS)
        scale = np.divide(page.size, picture.size)
        words = [
            replace(word, quad=np.clip(word.quad * scale, 0, page.size).round(1))
            for word in ocr().read(picture)
        ]
    return page_boxes(words, number)
