"""Which text a PDF page has, and when it goes to OCR instead."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

import paper
from gnnserve.receipts.readers.scans import pages_of
from paper import ANSWER, BOXES, SIZE, TOTAL_BOX, values

PICTURE = paper.picture()
MISREAD = [box | {"text": box["text"].replace("38.70", "88.10")} for box in BOXES]
INVISIBLE = 3


def page(*steps):
    canvas = Canvas(file := io.BytesIO(), SIZE)
    for step in steps:
        step(canvas)
    canvas.save()
    return file.getvalue()


def image(picture=PICTURE, place=(0, 0, *SIZE)):
    return lambda canvas: canvas.drawImage(ImageReader(picture), *place, mask="auto")


def text(boxes=BOXES, render_mode=0):
    return lambda canvas: paper.write(canvas, boxes, render_mode)


def footer(lines):
    def draw(canvas):
        canvas.setFont("Courier", 6)
        for line in range(lines):
            canvas.drawString(
                10, 5 + 7 * line, "This copy was made by the accounts department. " * 2
            )

    return draw


def in_form(name, scale, *steps):
    def draw(canvas):
        canvas.beginForm(name)
        for step in steps:
            step(canvas)
        canvas.endForm()
        canvas.saveState()
        canvas.scale(scale, scale)
        canvas.doForm(name)
        canvas.restoreState()

    return draw


SCANS = {
    "invisible text": [image(), text(MISREAD, INVISIBLE)],
    "text under the picture": [text(MISREAD), image()],
    "transparent text": [image(), lambda canvas: canvas.setFillAlpha(0), text(MISREAD)],
    "invisible text and a visible footer": [image(), footer(2), text(MISREAD, INVISIBLE)],
    "invisible text in a form": [in_form("a", 0.5, image(), text(MISREAD, INVISIBLE))],
    "a scaled form": [in_form("a", 100, image(place=(0, 0.5, 4, 6))), footer(1)],
    "nested forms": [in_form("a", 10, in_form("b", 10, image(place=(0, 0.5, 4, 6)))), footer(1)],
    "a long footer": [image(place=(0, 60, 440, 660)), footer(5)],
}
TEXTS = {
    "stationery": [image(Image.new("RGB", (48, 72), "ivory")), text()],
    "a watermark on top": [text(), image(Image.new("RGBA", (48, 72), (255, 0, 0, 40)))],
    "a logo": [image(place=(0, 660, 40, 60)), text()],
    "a logo in a form": [in_form("a", 0.05, image()), text(BOXES[:6])],
    "invisible text and no picture": [text(render_mode=INVISIBLE)],
}


@pytest.mark.parametrize("name", SCANS | TEXTS)
def test_a_scan_goes_to_ocr_and_real_text_does_not(name):
    (only,) = pages_of(page(*(SCANS | TEXTS)[name]))
    assert (only.words() is None) == (name in SCANS)


@pytest.mark.slow
def test_a_scanners_misreading_is_not_believed(extractor):
    assert extractor.extract(page(*SCANS["invisible text"])).fields["total"].value == "38.70"


def filled_form():
    """The example with its date and its total in form fields."""
    filled = [box for box in BOXES if box["text"] == "38.70" or "23/09" in box["text"]]

    def fill(canvas):
        for index, box in enumerate(filled):
            left, top, right, bottom = box["box"]
            canvas.acroForm.textfield(
                box["text"],
                name=f"field{index}",
                x=left,
                y=SIZE[1] - bottom,
                width=right - left + 20,
                height=bottom - top,
                fontName="Courier",
                fontSize=18,
                borderWidth=0,
            )

    return page(text([box for box in BOXES if box not in filled]), fill)


def with_inherited_size(data):
    """Move the MediaBox from the page to its parent. PDFium mends the offsets that this shifts."""
    (size,) = re.findall(rb"/MediaBox \[.*?\]", data)
    return data.replace(size, b"").replace(b"/Type /Pages", b"/Type /Pages " + size)


@pytest.mark.parametrize(
    "change",
    [bytes, with_inherited_size, lambda data: data.replace(b"/AP <<", b"/XX <<")],
    ids=["as written", "inherited size", "no stored appearance"],
)
def test_filled_form_fields_are_read(extractor, change):
    receipt = extractor.extract(change(filled_form()))
    assert values(receipt) == ANSWER
    np.testing.assert_allclose(receipt.fields["total"].boxes, [TOTAL_BOX], atol=20)


@pytest.mark.parametrize(
    "header",
    [b"Content-Type: application/pdf\r\n\r\n", b"Received: by a relay\n" * 200, b"\0\0junk"],
    ids=["short", "long", "binary"],
)
def test_a_header_in_front_of_a_pdf_is_skipped(extractor, header):
    assert values(extractor.extract(header + paper.pdf(BOXES))) == ANSWER
