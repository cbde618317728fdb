"""A picture of a receipt with its fields and items outlined."""

import base64
import io
import math
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from .document import Corners, Document
from .extractor import Receipt
from .outlines import draw_outlines, load_font, outlines_of
from .readers.page_limits import MAX_PAGES, fitting_scale
from .readers.scans import pages_of
from .readers.signatures import scan_kind

_PAGE_PIXELS = 2_000_000
_MIN_PREVIEW_PIXELS = 250_000
_MAX_DRAWING_PIXELS = 100_000_000
_MAX_TYPESET_CHARACTERS = 200  # Of one box.

# A page's picture, and the rectangle that it shows, in the coordinates of the page's boxes.
Sheet = tuple[Image.Image, Corners]


def draw(data: bytes, document: Document, receipt: Receipt) -> Image.Image:
    """Return the first page and those that hold a field or a row, one under another.

    `data` is the file that `document` was read from. One that is only text is typeset upright.
    """
    is_scan = scan_kind(data) is not None
    first_page = 1 if is_scan else min((box.page for box in document.boxes), default=1)
    outlines = outlines_of(receipt)
    outlined_pages = {page for outline in outlines for _, page in outline.boxes}
    upright = {} if is_scan else {(box.corners, box.page): box.upright for box in document.boxes}

    def on_sheet(boxes: list[tuple[Corners, int]], number: int, sheet: Sheet) -> list[list[float]]:
        """Return the pixels of those `boxes` that are on the page `number`."""
        picture, view = sheet
        return [
            _in_pixels(upright.get((corners, page)) or corners, picture.size, view)
            for corners, page in boxes
            if page == number
        ]

    text_boxes = [(box.corners, box.page) for box in document.boxes]
    pictures = []
    for number in sorted({first_page, *outlined_pages})[:MAX_PAGES]:
        sheet = _scanned(data, number) if is_scan else _typeset(document, number)
        picture, _ = sheet
        in_pixels = [(outline, on_sheet(outline.boxes, number, sheet)) for outline in outlines]
        shown = [(outline, boxes) for outline, boxes in in_pixels if boxes]
        draw_outlines(picture, shown, on_sheet(text_boxes, number, sheet))
        pictures.append(picture)
    return _stacked(pictures)


def previews(data: bytes) -> list[dict[str, Any]]:
    """Return each page of a picture or a PDF as a JPEG, which any browser can show."""
    pages = pages_of(data) if scan_kind(data) else []
    entries = []
    for number, page in enumerate(pages, 1):
        jpeg = io.BytesIO()
        page.render(max(_PAGE_PIXELS // len(pages), _MIN_PREVIEW_PIXELS)).save(jpeg, "JPEG")
        url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        entries.append({"page": number, "size": page.size, "url": url})
    return entries


def _stacked(pictures: list[Image.Image]) -> Image.Image:
    """Put the pictures one under another. A very wide one is shrunk, as it widens them all."""
    max_width = max(_MAX_DRAWING_PIXELS // sum(picture.height for picture in pictures), 1)
    for picture in pictures:
        picture.thumbnail((max_width, picture.height))
    width = max(picture.width for picture in pictures)
    stack = Image.new("RGB", (width, sum(picture.height for picture in pictures)), "grey")
    top = 0
    for picture in pictures:
        stack.paste(picture, (0, top))
        top += picture.height
    return stack


def _scanned(data: bytes, number: int) -> Sheet:
    page = pages_of(data)[number - 1]
    return page.render(_PAGE_PIXELS), (0, 0, *page.size)


def _typeset(document: Document, number: int) -> Sheet:
    """Draw one page of a document that has no picture, with each text stretched to its box."""
    boxes = [box for box in document.boxes if box.page == number]
    corners = np.array([box.upright or box.corners for box in boxes] or [(0, 0, 1, 1)], dtype=float)
    low, high = corners[:, :2].min(0), corners[:, 2:].max(0)
    margin = 0.08 * (high - low).min() or 1.0
    view = (*(low - margin).tolist(), *(high + margin).tolist())
    width, height = view[2] - view[0], view[3] - view[1]
    scale = fitting_scale((width, height), _PAGE_PIXELS // 2)
    picture = Image.new("RGB", (math.ceil(width * scale), math.ceil(height * scale)), "white")
    font = load_font(32)
    for box in boxes:
        pixels = _in_pixels(box.upright or box.corners, picture.size, view)
        left, top, right, bottom = map(round, pixels)
        text = " ".join(box.text.split())[:_MAX_TYPESET_CHARACTERS]
        ink = Image.new("L", (math.ceil(font.getlength(text)) + 1, 38))
        ImageDraw.Draw(ink).text((0, 0), text, 255, font)
        stretched = ink.resize((max(right - left, 1), max(bottom - top, 1)))
        picture.paste("black", (left, top), stretched)
    return picture, view


def _in_pixels(corners: Corners, size: tuple[int, int], view: Corners) -> list[float]:
    """Return where a box lies in a picture of this `size` that shows the rectangle `view`."""
    view_start, view_end = np.reshape(view, (2, 2))
    shares = (np.reshape(corners, (2, 2)) - view_start) / (view_end - view_start)
    return (shares * size).ravel().tolist()
