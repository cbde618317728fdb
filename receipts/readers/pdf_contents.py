"""Where the words and pictures of a PDF page are, in points from its top left as it is shown.

Points are complex numbers here, x + iy, so that a quarter turn is a multiplication by i.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from numpy.typing import NDArray

from ..document import MAX_CHARACTERS, check_limit
from .page_limits import check_pixels
from .upright import Word

_HYPHEN_AT_LINE_END = 2  # PDFium's code for it.
_MAX_GAP_IN_WORD = 0.5  # In text heights.


def text_layer(page: pdfium.PdfPage) -> list[Word]:
    """Return the words of the page's own text, whether they are visible or not."""
    words = []
    text, quad = "", []
    for character, corners in _characters(page):
        if text and (character.isspace() or _is_apart(quad, corners)):
            words.append(Word(text, [(round(p.real, 2), round(p.imag, 2)) for p in quad]))
            text = ""
        if not character.isspace():
            # The left corners stay those of the first character.
            quad = [quad[0], corners[1], corners[2], quad[3]] if text else corners
            text += character
    return words


def picture_rectangles(page: pdfium.PdfPage) -> NDArray[np.float64]:
    """Return left, top, right and bottom of each picture, as `[pictures, 4]`.

    A picture past the limit on pixels is refused here, before it is decoded.
    """
    shown = _to_shown(page)
    rectangles = []
    for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        assert isinstance(picture, pdfium.PdfImage)
        check_pixels(*picture.get_px_size())
        bounds = picture.get_bounds()
        form = picture.container
        while form is not None:  # Bounds are in the space of the form XObject that holds them.
            bounds = form.get_matrix().on_rect(*bounds)
            form = form.container
        first, second = shown(*bounds[:2]), shown(*bounds[2:])
        left, right = sorted((first.real, second.real))
        top, bottom = sorted((first.imag, second.imag))
        rectangles.append((left, top, right, bottom))
    return np.array(rectangles, dtype=np.float64).reshape(-1, 4)


def _is_apart(word: list[complex], character: list[complex]) -> bool:
    """Whether a character is too far from the word before it to belong to that word.

    The columns of a table are often drawn one after another, with no space between them.
    """
    top_left, top_right, _, bottom_left = word
    return abs(character[0] - top_right) > _MAX_GAP_IN_WORD * abs(bottom_left - top_left)


def _to_shown(page: pdfium.PdfPage) -> Callable[[float, float], complex]:
    """Return the map from the PDF's coordinates, where y grows upwards, to the page as shown."""
    quarter_turns = page.get_rotation() // 90
    left, bottom, right, top = page.get_bbox()
    origin_x, origin_y = [(left, top), (left, bottom), (right, bottom), (right, top)][quarter_turns]
    return lambda x, y: complex(x - origin_x, origin_y - y) * 1j**quarter_turns


def _characters(page: pdfium.PdfPage) -> Iterator[tuple[str, list[complex]]]:
    """Yield each character with its corners, clockwise from its top left, and then a space."""
    layer = page.get_textpage()
    check_limit(layer.count_chars(), MAX_CHARACTERS, "characters on a page")
    shown = _to_shown(page)
    for index in range(layer.count_chars()):
        left, bottom, right, top = layer.get_charbox(index, loose=True)
        corners = [shown(left, top), shown(right, top), shown(right, bottom), shown(left, bottom)]
        turns = round(raw.FPDFText_GetCharAngle(layer, index) / (math.pi / 2)) % 4
        yield _character(raw.FPDFText_GetUnicode(layer, index)), corners[turns:] + corners[:turns]
    yield " ", [0j] * 4


def _character(code: int) -> str:
    if code == _HYPHEN_AT_LINE_END:
        return "-"
    is_surrogate = 0xD800 <= code < 0xE000
    return "?" if is_surrogate or code > 0xFFFF else chr(code)
