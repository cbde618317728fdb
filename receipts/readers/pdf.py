"""The pages of a PDF, and the choice between a page's text layer and OCR."""

import math
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Lock

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from numpy.typing import NDArray
from PIL import Image

from ...base.errors import InputError
from .page_limits import check_pages, fitting_scale
from .pdf_contents import picture_rectangles, text_layer
from .signatures import pdf_start
from .upright import Word

Rectangles = NDArray[np.float64]  # [count, 4]: left, top, right, bottom

_MAX_PIXELS_PER_POINT = 300 / 72
_MIN_LEGIBLE_SHARE = 0.8
# A page is taken for a scan if its pictures have this many times the area of its text, ...
_MIN_PICTURE_TO_TEXT_AREA = 4
# ... and either it has fewer characters than this, ...
_MAX_CAPTION_CHARACTERS = 200
# ... or pictures with no text on them cover this share of it.
_MIN_BARE_PICTURE_SHARE = 0.25
_MIN_HIDDEN_WORDS = 10
_VISIBILITY_PIXELS = 1_000_000
_MAX_PICTURES_COMPARED = 256

_PDFIUM_LOCK = Lock()  # PDFium cannot be used from two threads at once, even for two files.


class PdfPage:
    """A `Page` whose coordinates are points, from the top left of the page as it is shown."""

    def __init__(self, data: bytes, index: int, size: tuple[float, float]) -> None:
        self._data = data
        self._index = index
        self.size = size

    def words(self) -> list[Word] | None:
        with _opened(self._data) as pdf:
            page = _flattened_page(pdf, self._index)
            words = text_layer(page)
            return None if _needs_ocr(page, words) else words

    def render(self, max_pixels: int) -> Image.Image:
        with _opened(self._data) as pdf:
            page = _flattened_page(pdf, self._index)
            picture_rectangles(page)  # It refuses a picture that is too large to decode.
            return _render(page, max_pixels)


def pdf_pages(data: bytes) -> list[PdfPage]:
    """Return the pages, without parsing any."""
    data = data[pdf_start(data) :]
    with _opened(data) as pdf:
        check_pages(len(pdf))
        return [PdfPage(data, index, pdf.get_page_size(index)) for index in range(len(pdf))]


@contextmanager
def _opened(data: bytes) -> Iterator[pdfium.PdfDocument]:
    try:
        with _PDFIUM_LOCK, closing(pdfium.PdfDocument(data)) as pdf:
            if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:  # Its pages only say "Please wait".
                raise InputError("the PDF is a dynamic XFA form: print it to a plain PDF")
            pdf.init_forms()  # This draws the value of a field that has no stored appearance.
            yield pdf
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("the PDF is encrypted: save a copy without its password") from None
        raise InputError("the PDF is truncated or damaged") from None


def _flattened_page(pdf: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    """Return the page with its filled form fields and typed notes as part of its content."""
    page = pdf[index]
    if raw.FPDFPage_GetAnnotCount(page) == 0:
        return page
    # Flattening would replace a size that the page inherits by US Letter.
    shown_area = page.get_bbox()
    page.set_mediabox(*shown_area)
    page.set_cropbox(*shown_area)
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    page.close()
    return pdf[index]


def _render(page: pdfium.PdfPage, max_pixels: int) -> Image.Image:
    scale = min(fitting_scale(page.get_size(), max_pixels), _MAX_PIXELS_PER_POINT)
    with closing(page.render(scale)) as bitmap:  # pyright: ignore[reportArgumentType]
        return bitmap.to_pil().convert("RGB")


def _needs_ocr(page: pdfium.PdfPage, words: list[Word]) -> bool:
    """Whether the text layer is missing or unreadable, or the page is really a scan."""
    pictures = picture_rectangles(page)
    text = "".join(word.text for word in words)
    # A font with no map to Unicode yields control codes or private ones.
    legible = sum(unicodedata.category(c)[0] != "C" and c != "\ufffd" for c in text)
    if legible <= _MIN_LEGIBLE_SHARE * len(text):
        return True

    quads = np.array([word.quad for word in words])
    boxes = np.hstack([quads.min(axis=1), quads.max(axis=1)])
    largest = pictures[np.argsort(-_areas(pictures))[:_MAX_PICTURES_COMPARED]]
    lies_on = _centres_inside(boxes, largest)  # [words, pictures]
    min_scan_area = _MIN_PICTURE_TO_TEXT_AREA * _areas(boxes).sum()
    if len(text) < _MAX_CAPTION_CHARACTERS and _areas(pictures).sum() > min_scan_area:
        return True
    bare_area = _areas(largest[~lies_on.any(axis=0)]).sum()
    if bare_area > max(min_scan_area, _MIN_BARE_PICTURE_SHARE * math.prod(page.get_size())):
        return True

    # A scanner hides its own reading of the picture in the page. Ours is much better.
    on_pictures = boxes[lies_on.any(axis=1)]
    needed = max(min(_MIN_HIDDEN_WORDS, len(words) / 2), len(on_pictures) / 2)
    return len(on_pictures) >= needed and _count_hidden(page, on_pictures) >= needed


def _areas(rectangles: Rectangles) -> NDArray[np.float64]:
    return (rectangles[:, 2:] - rectangles[:, :2]).prod(axis=1)


def _centres_inside(boxes: Rectangles, pictures: Rectangles) -> NDArray:
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    return np.all((pictures[:, :2] <= centres) & (centres <= pictures[:, 2:]), axis=2)


def _count_hidden(page: pdfium.PdfPage, boxes: Rectangles) -> int:
    """Count the boxes that look the same without the page's text, which this switches off.

    Text may be drawn in the invisible mode, in a transparent colour, or under the picture.
    Comparing two renderings finds all three.
    """
    with_text = np.asarray(_render(page, _VISIBILITY_PIXELS))
    for text in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
        raw.FPDFPageObj_SetIsActive(text, False)
    changed = (with_text != np.asarray(_render(page, _VISIBILITY_PIXELS))).any(axis=2)
    pixels = (boxes * changed.shape[1] / page.get_width()).clip(0, max(changed.shape)).astype(int)
    return sum(
        not changed[top : bottom + 1, left : right + 1].any() for left, top, right, bottom in pixels
    )
