"""The example receipt as a picture, a PDF, and other engines' output."""

import io
import json
import re

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from reportlab.pdfgen.canvas import Canvas

import toys

BOXES = json.loads(toys.EXAMPLE.read_text())["boxes"]
SIZE = (480, 724)
TOTAL_BOX = (390, 575, 462, 599)
ANSWER = {
    "company": "SERI EMBUN FOODS SDN BHD",
    "date": "2026-09-23",
    "address": "LOT 27, JALAN CEMPAKA BIRU 3, TAMAN SERI EMBUN, 43000 KAJANG, SELANGOR",
    "total": "38.70",
}
_FONT = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSansMono.ttf"


def values(receipt):
    """The values of the four fields that every receipt model reads."""
    return {name: receipt.fields[name] and receipt.fields[name].value for name in ANSWER}


def rows_as_document(rows):
    """A document with a line for each row, whose label is at the left and amount at the right."""
    boxes = [
        {"text": text, "box": [left, 30 * at, left + 12 * len(text), 30 * at + 22]}
        for at, (label, amount) in enumerate(rows)
        for text, left in ((label, 0), (amount, 400 - 12 * len(amount)))
    ]
    return {"boxes": boxes}


def in_words(boxes=BOXES):
    for box in boxes:
        left, top, right, bottom = box["box"]
        step = (right - left) / len(box["text"])
        for word in re.finditer(r"\S+", box["text"]):
            corners = [left + step * word.start(), top, left + step * word.end(), bottom]
            yield box | {"text": word[0], "box": corners}


def picture(boxes=BOXES, scale=1):
    image, font = (
        Image.new("L", [scale * side for side in SIZE], 255),
        ImageFont.truetype(_FONT, 80),
    )
    for box in boxes:
        left, top, right, bottom = (scale * side for side in box["box"])
        ink = Image.new("L", (int(font.getlength(box["text"])), 90))
        ImageDraw.Draw(ink).text((0, 0), box["text"], 255, font)
        image.paste(20, (left, top), ink.resize((right - left, bottom - top), Image.LANCZOS))
    return image.convert("RGB")


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def write(canvas, boxes, render_mode=0):
    """Draw each box's text so that it fills the box."""
    for box in boxes:
        left, top, right, bottom = box["box"]
        text = canvas.beginText(left, SIZE[1] - bottom + 0.2 * (bottom - top))
        text.setFont("Courier", bottom - top)
        text.setHorizScale(100 * (right - left) / (0.6 * (bottom - top) * len(box["text"])))
        text.setTextRenderMode(render_mode)
        text.textOut(box["text"])
        canvas.drawText(text)


def pdf(*pages, turn=0, shown=0, **options):
    """A page is boxes or a picture. Its text is drawn `turn`ed, and the page is `shown` turned."""
    from reportlab.lib.utils import ImageReader

    canvas = Canvas(file := io.BytesIO(), **options)
    for page in pages:
        size = SIZE[::-1] if turn % 180 else SIZE
        canvas.setPageSize(size[::-1] if shown % 180 else size)  # ReportLab swaps them back.
        canvas.setPageRotation(shown)
        canvas.translate(size[0] / 2, size[1] / 2)
        canvas.rotate(turn)
        canvas.translate(-SIZE[0] / 2, -SIZE[1] / 2)
        if isinstance(page, Image.Image):
            canvas.drawImage(ImageReader(page), 0, 0, *SIZE)
        else:
            write(canvas, page)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def corners(box, quarters=0):
    """Clockwise from the text's top left, on a page that lies turned by some quarters."""
    left, top, right, bottom = box["box"]
    points, (width, height) = [(left, top), (right, top), (right, bottom), (left, bottom)], SIZE
    for _ in range(quarters):
        points, width, height = [(height - y, x) for x, y in points], height, width
    return points, (width, height)


def tesseract(separator="\t", boxes=BOXES):
    rows = [
        [
            "level",
            "page_num",
            "block_num",
            "par_num",
            "line_num",
            "word_num",
            "left",
            "top",
            "width",
            "height",
            "conf",
            "text",
        ]
    ]
    rows.append([1, 1, 0, 0, 0, 0, 0, 0, *SIZE, -1, ""])
    for word in in_words(boxes):
        left, top, right, bottom = map(round, word["box"])
        text = word["text"] if separator not in word["text"] else f'"{word["text"]}"'
        rows.append([5, 1, 1, 1, 1, 1, left, top, right - left, bottom - top, 100, text])
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def textract(quarters=0, boxes=BOXES):
    def block(word):
        points, (width, height) = corners(word, quarters)
        polygon = [{"X": x / width, "Y": y / height} for x, y in points]
        return {"BlockType": "WORD", "Text": word["text"], "Geometry": {"Polygon": polygon}}

    return {"Blocks": [{"BlockType": "PAGE"}, *map(block, in_words(boxes))]}


def vision(quarters=0, boxes=BOXES):
    def entry(word):
        vertices = [{"x": x, "y": y} for x, y in corners(word, quarters)[0]]
        return {"description": word["text"], "boundingPoly": {"vertices": vertices}}

    return {
        "responses": [{"textAnnotations": [{"description": "all"}, *map(entry, in_words(boxes))]}]
    }
