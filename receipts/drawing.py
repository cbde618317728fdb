"""A picture of a receipt with its fields outlined."""

import base64
import io
import math
from itertools import cycle
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .document import Box, Corners, Document
from .extractor import Receipt
from .readers.scans import pages_of
from .readers.signatures import scan_kind

_COLOURS = ("#d1495b", "#e08e0b", "#1d7fc4", "#2a9d5c", "#8a5cc2")  # As on the web page.
_PIXELS = 2_000_000  # Of each page.
_LEAST_PIXELS = 250_000
_MOST_PAGES = 50

# A picture, and the part of the document's plane that it shows.
Sheet = tuple[Image.Image, Corners]


def draw(data: bytes, document: Document, receipt: Receipt) -> Image.Image:
    """The first page and those that hold a field, one under another.

    `data` is the file that `document` was read from. One that is only text is typeset upright.
    """
    fields = {name: field for name, field in receipt.fields.items() if field}
    first = 1 if scan_kind(data) else min((box.page for box in document.boxes), default=1)
    numbers = sorted({first, *(page for field in fields.values() for page in field.pages)})
    typeset = () if scan_kind(data) else document.boxes
    pictures, upright = [], {(box.corners, box.page): box.upright for box in typeset}
    for number in numbers[:_MOST_PAGES]:
        picture, view = _sheet(data, document, number)
        for colour, (name, field) in zip(cycle(_COLOURS), receipt.fields.items(), strict=False):
            places = zip(field.boxes, field.pages, strict=True) if field else ()
            if boxes := [
                _placed(upright.get((box, page)) or box, picture.size, view)
                for box, page in places
                if page == number
            ]:
                _outline(picture, boxes, name, colour)
        pictures.append(picture)
    size = max(picture.width for picture in pictures), sum(picture.height for picture in pictures)
    whole, top = Image.new("RGB", size, "grey"), 0
    for picture in pictures:
        whole.paste(picture, (0, top))
        top += picture.height
    return whole


def previews(data: bytes) -> list[dict[str, Any]]:
    """Each page of a picture or a PDF as a JPEG, since a browser shows no TIFF, HEIC or PDF."""
    pages, found = pages_of(data) if scan_kind(data) else [], []
    for number, page in enumerate(pages, 1):
        page.render(max(_PIXELS // len(pages), _LEAST_PIXELS)).save(jpeg := io.BytesIO(), "JPEG")
        url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        found.append({"page": number, "size": page.size, "url": url})
    return found


def _sheet(data: bytes, document: Document, number: int) -> Sheet:
    if not scan_kind(data):
        return _typeset([box for box in document.boxes if box.page == number])
    page = pages_of(data)[number - 1]
    return page.render(_PIXELS), (0, 0, *page.size)


def _typeset(boxes: list[Box]) -> Sheet:
    corners = np.array([box.upright or box.corners for box in boxes] or [(0, 0, 1, 1)], dtype=float)
    low, high = corners[:, :2].min(0), corners[:, 2:].max(0)
    margin = 0.08 * (high - low).min() or 1.0
    view = (*(low - margin).tolist(), *(high + margin).tolist())
    width, height = view[2] - view[0], view[3] - view[1]
    scale = min(math.sqrt(_PIXELS / 2 / width / height), 30_000 / max(width, height))
    picture = Image.new("RGB", (math.ceil(width * scale), math.ceil(height * scale)), "white")
    font = _font(32)
    for box in boxes:
        left, top, right, bottom = map(
            round, _placed(box.upright or box.corners, picture.size, view)
        )
        text = " ".join(box.text.split())[:200]
        ink = Image.new("L", (math.ceil(font.getlength(text)) + 1, 38))
        ImageDraw.Draw(ink).text((0, 0), text, 255, font)
        picture.paste(
            "black", (left, top), ink.resize((max(right - left, 1), max(bottom - top, 1)))
        )
    return picture, view


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size)
    except OSError:  # Pillow's own has no accents or currency signs.
        return ImageFont.load_default(size)


def _placed(box: Corners, size: tuple[int, int], view: Corners) -> list[float]:
    origin, extent = np.array(view[:2] * 2), np.subtract(view[2:] * 2, view[:2] * 2)
    return ((box - origin) / extent * (size * 2)).tolist()


def _outline(picture: Image.Image, boxes: list[list[float]], name: str, colour: str) -> None:
    pen, size = ImageDraw.Draw(picture, "RGBA"), max(min(picture.size) // 45, 10)
    for box in boxes:
        pen.rectangle(box, f"{colour}30", colour, max(size // 8, 1))
    font, (left, top) = _font(size), boxes[0][:2]
    # Beside the box if there is room, as above it is another line.
    beside = left > font.getlength(name) + 4
    place, anchor = ((left - 3, top), "ra") if beside else ((left, max(top, size * 1.3)), "ld")
    pen.rectangle(pen.textbbox(place, name, font, anchor, stroke_width=2), colour)
    pen.text(place, name, "white", font, anchor)
