"""The pages of a PDF, with their text layer where they have one."""

import math
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Lock

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from ...base.errors import InputError
from ..document import MAX_CHARACTERS, check_limit
from .pictures import check_pages, check_pixels
from .upright import Word

_MOST_PIXELS_PER_POINT = 300 / 72
_CAPTION = 200  # With fewer characters than this beside a large picture, the picture is the page.
_LARGE_PICTURE = 4  # Times the area of the text.
_PDFIUM = Lock()  # It cannot be used from two threads at once, even for two files.


class PdfPage:
    """Its coordinates are points, from the top left of the page as it is shown."""

    def __init__(self, data: bytes, number: int, size: tuple[float, float]) -> None:
        self._data, self._number, self.size = data, number, size

    def words(self) -> list[Word] | None:
        """The text layer, or `None` if the page has to be read by OCR."""
        with _opened(self._data) as pdf:
            page = pdf[self._number]
            words, pictures = list(_words(page)), _picture_area(page)
        text = "".join(word.text for word in words)
        # A font with no map to Unicode yields control codes or private ones.
        legible = sum(unicodedata.category(c)[0] != "C" and c != "\ufffd" for c in text)
        written = sum(np.ptp(word.quad, axis=0).prod() for word in words)
        scanned = len(text) < _CAPTION and pictures > _LARGE_PICTURE * written
        return words if legible > 0.8 * len(text) and not scanned else None

    def render(self, most_pixels: int) -> Image.Image:
        scale = min(math.sqrt(most_pixels / math.prod(self.size)), _MOST_PIXELS_PER_POINT)
        scale = min(scale, most_pixels / max(self.size))
        with _opened(self._data) as pdf:
            page = pdf[self._number]
            _picture_area(page)
            with closing(page.render(scale)) as bitmap:  # pyright: ignore[reportArgumentType]
                return bitmap.to_pil().convert("RGB")


def pdf_pages(data: bytes) -> list[PdfPage]:
    with _opened(data) as pdf:
        check_pages(len(pdf))
        return [PdfPage(data, number, pdf.get_page_size(number)) for number in range(len(pdf))]


@contextmanager
def _opened(data: bytes) -> Iterator[pdfium.PdfDocument]:
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as pdf:
            yield pdf
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("the PDF is encrypted: save a copy without its password") from None
        raise InputError("the PDF is truncated or damaged") from None


def _picture_area(page: pdfium.PdfPage) -> float:
    """In square points. A picture past the limit on pixels is refused here, undecoded."""
    area = 0.0
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        assert isinstance(picture, pdfium.PdfImage)
        check_pixels(*picture.get_px_size())
        left, bottom, right, top = picture.get_bounds()
        area += (right - left) * (top - bottom)
    return area


def _words(page: pdfium.PdfPage) -> Iterator[Word]:
    text, quad = "", []
    for character, corners in _characters(page):
        # Columns of a table are often drawn one after another, with no space between them.
        apart = bool(text) and abs(corners[0] - quad[1]) > 0.5 * abs(quad[3] - quad[0])
        if text and (apart or character.isspace()):
            yield Word(text, [(round(point.real, 2), round(point.imag, 2)) for point in quad])
            text = ""
        if not character.isspace():
            quad = [quad[0], *corners[1:3], quad[3]] if text else corners
            text += character


def _characters(page: pdfium.PdfPage) -> Iterator[tuple[str, list[complex]]]:
    """Each with its corners, clockwise from its top left as it is read. A space comes last."""
    layer, quarters = page.get_textpage(), page.get_rotation() // 90
    check_limit(layer.count_chars(), MAX_CHARACTERS, "characters on a page")
    left, bottom, right, top = page.get_bbox()
    origin = [(left, top), (left, bottom), (right, bottom), (right, top)][quarters]

    def shown(x: float, y: float) -> complex:
        return complex(x - origin[0], origin[1] - y) * 1j**quarters

    for at in range(layer.count_chars()):
        code = raw.FPDFText_GetUnicode(layer, at)
        # PDFium marks a hyphen at the end of a line as 2.
        character = (
            "-" if code == 2 else chr(code) if code < 0xD800 or 0xE000 <= code <= 0xFFFF else "?"
        )
        x0, y0, x1, y1 = layer.get_charbox(at, loose=True)
        corners = [shown(x0, y1), shown(x1, y1), shown(x1, y0), shown(x0, y0)]
        turn = round(raw.FPDFText_GetCharAngle(layer, at) / (math.pi / 2)) % 4
        yield character, corners[turn:] + corners[:turn]
    yield " ", [0j] * 4
