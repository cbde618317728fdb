"""Outlines a receipt's fields and rows on a picture, with each name where it hides least."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .decoding.fields import Field
from .decoding.receipt import Receipt
from .document import Corners

# As on the web page. Neighbouring items take turns, so that a row that wraps can be followed.
_FIELD_COLOURS = (
    *("#d1495b", "#e08e0b", "#1d7fc4", "#2a9d5c", "#8a5cc2"),
    *("#b5359c", "#7a7a00", "#c2500f", "#3f51b5", "#8d5a3b"),
)
_ITEM_COLOURS = ("#00838f", "#5c6b7a")
_TAX_COLOUR = "#7b1f5e"
_MIN_FONT_PIXELS = 10
_LABEL_PADDING_PIXELS = 2
_COST_OF_HIDING_A_LABEL = 4  # Against hiding as much of the receipt's text.


@dataclass(frozen=True, slots=True)
class Outline:
    """A field or a row: its boxes, each with its page. Only a field is tinted."""

    name: str
    colour: str
    boxes: list[tuple[Corners, int]]
    is_tinted: bool


def outlines_of(receipt: Receipt) -> list[Outline]:
    """Return an outline for each item, line of tax and field, in the order of drawing."""
    outlines = []
    for number, (item, colour) in enumerate(zip(receipt.items, cycle(_ITEM_COLOURS)), 1):
        boxes = _boxes_of(item.description, item.quantity, item.unit_price, item.amount)
        outlines.append(Outline(f"item {number}", colour, boxes, is_tinted=False))
    for number, tax in enumerate(receipt.taxes, 1):
        boxes = _boxes_of(tax.rate, tax.amount)
        outlines.append(Outline(f"tax line {number}", _TAX_COLOUR, boxes, is_tinted=False))
    for (name, field), colour in zip(receipt.fields.items(), cycle(_FIELD_COLOURS)):
        outlines.append(Outline(name, colour, _boxes_of(field), is_tinted=True))
    return outlines


def load_font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size)
    except OSError:  # Pillow's own has no accents or currency signs.
        return ImageFont.load_default(size)


def draw_outlines(
    picture: Image.Image,
    outlines: Sequence[tuple[Outline, Sequence[Sequence[float]]]],
    text_boxes: Sequence[Sequence[float]],
) -> None:
    """Draw each outline, given with its boxes. Those and `text_boxes` are in pixels."""
    if not outlines:
        return
    texts = np.reshape(text_boxes, (-1, 4))
    outlined = np.concatenate([boxes for _, boxes in outlines])
    line_height = np.median((outlined[:, 2:] - outlined[:, :2]).min(axis=1))
    font_size = int(max(min(0.7 * line_height, min(picture.size) / 35), _MIN_FONT_PIXELS))
    font = load_font(font_size)

    pen = ImageDraw.Draw(picture, "RGBA")
    for outline, boxes in outlines:
        tint = f"{outline.colour}30" if outline.is_tinted else None
        for box in boxes:
            pen.rectangle(list(box), tint, outline.colour, max(font_size // 8, 1))

    labels = np.empty((0, 4))
    for outline, boxes in reversed(outlines):  # The fields choose first.
        width = font.getlength(outline.name) + 2 * _LABEL_PADDING_PIXELS
        height = font_size + 2 * _LABEL_PADDING_PIXELS
        label = min(
            _label_rectangles(boxes, width, height, picture.size),
            key=lambda own: _overlap(own, texts) + _COST_OF_HIDING_A_LABEL * _overlap(own, labels),
        )
        labels = np.vstack([labels, label])
        pen.rectangle(label, outline.colour)
        pen.text((label[0] + width / 2, label[1] + height / 2), outline.name, "white", font, "mm")


def _boxes_of(*fields: Field | None) -> list[tuple[Corners, int]]:
    """Return the fields' boxes with their pages. One that two cells share is given once."""
    boxes = [box for own in fields if own for box in zip(own.boxes, own.pages, strict=True)]
    return list(dict.fromkeys(boxes))


def _label_rectangles(
    boxes: Sequence[Sequence[float]], width: float, height: float, size: tuple[int, int]
) -> Iterator[Corners]:
    """Yield the rectangles in a picture of this `size` that touch the first box or the last."""
    ends = (boxes[0], boxes[-1])
    beside = [(x, top) for left, top, right, _ in ends for x in (left - width - 1, right + 1)]
    over = [(left, y) for left, top, _, bottom in ends for y in (top - height, bottom)]
    for x, y in beside + over:
        left, top = max(min(x, size[0] - width), 0), max(min(y, size[1] - height), 0)
        yield left, top, left + width, top + height


def _overlap(rectangle: Corners, boxes: np.ndarray) -> float:
    """Return the area that `rectangle` shares with `boxes`, which has the shape [n, 4]."""
    sides = np.minimum(boxes[:, 2:], rectangle[2:]) - np.maximum(boxes[:, :2], rectangle[:2])
    return float(sides.clip(min=0).prod(axis=1).sum())
