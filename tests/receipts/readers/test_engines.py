"""Other OCR engines' output, and words where there were lines."""

import cmath
import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import paper
from gnnserve.receipts import Extractor
from gnnserve.receipts.drawing import draw
from paper import ANSWER, BOXES, SIZE, TOTAL_BOX, values


@pytest.fixture(scope="module")
def extractor():
    return Extractor(device="cpu", threads=1)


@given(st.integers(0, 999))
def test_lines_words_and_shuffled_words_give_the_same_fields(extractor, seed):
    words, choose = list(paper.in_words()), random.Random(seed)
    words = [w | {"text": choose.choice([str.lower, str.title, str])(w["text"])} for w in words]
    choose.shuffle(words)
    lines, apart = (extractor.extract({"boxes": boxes}).fields for boxes in (BOXES, words))
    for name, field in lines.items():
        assert (apart[name].text.upper(), apart[name].confidence) == (field.text, field.confidence)
    assert apart["date"].boxes == [(92, 315, 212, 335)]  # The word, where the line held a time too.


@pytest.mark.parametrize("degrees", [-6, -2, 4])
def test_upright_boxes_of_a_skewed_page(extractor, degrees):
    def around(box):
        points = [complex(*p) * cmath.exp(1j * degrees / 57.3) for p in paper.corners(box)[0]]
        xs, ys = [p.real for p in points], [p.imag for p in points]
        return box | {"box": [min(xs), min(ys), max(xs), max(ys)]}

    for boxes in (BOXES, paper.in_words()):
        assert values(extractor.extract({"boxes": [*map(around, boxes)]})) == ANSWER


@pytest.mark.parametrize("quarters", range(4))
@pytest.mark.parametrize("engine", [paper.textract, paper.vision])
def test_json_of_a_page_that_lies_any_way(extractor, engine, quarters):
    receipt = extractor.extract(json.dumps(engine(quarters)).encode())
    assert values(receipt) == ANSWER
    points, size = paper.corners({"box": TOTAL_BOX}, quarters)
    width, height = size if engine is paper.textract else (1, 1)
    xs, ys = [x / width for x, _ in points], [y / height for _, y in points]
    assert receipt.fields["total"].boxes == [(min(xs), min(ys), max(xs), max(ys))]


@pytest.mark.parametrize("quarters", range(4))
def test_a_page_is_drawn_upright_and_in_its_shape(extractor, quarters):
    def drawn(output):
        document = extractor.read(data := json.dumps(output).encode())
        picture = draw(data, document, extractor.extract(document))
        total = np.argwhere((np.asarray(picture) == (0x2A, 0x9D, 0x5C)).all(2)).mean(0)
        return picture.width / picture.height, *(total[::-1] / picture.size)

    for engine in (paper.textract, paper.vision):
        assert drawn(engine(quarters)) == pytest.approx(drawn(paper.vision()), rel=0.15)


@pytest.mark.parametrize(
    "text",
    [
        paper.tesseract(),
        "\ufeff" + paper.tesseract().replace("\n", "\r\n\r\n"),
        "Receipt 17\n" + paper.tesseract().replace("level", "LEVEL").replace("\t\n", "\n"),
        paper.tesseract(","),
        paper.tesseract(";"),
        paper.tesseract().replace("\tTAX\n", '\t"TAX\n'),
    ],
    ids=range(6),
)
def test_tesseract_as_people_save_it(extractor, text):
    assert values(extractor.extract(text.encode())) == ANSWER


def test_an_engines_doubt_lowers_confidence(extractor):
    sure, unsure = (
        paper.tesseract().replace("100\t38.70", f"{c}\t38.70").encode() for c in (99, 20)
    )
    assert (
        extractor.extract(unsure).fields["total"].confidence
        < extractor.extract(sure).fields["total"].confidence
    )


def test_responses_are_pages(extractor):
    first, second = paper.vision()["responses"][0], paper.vision()["responses"][0]
    del first["textAnnotations"][-26:], second["textAnnotations"][1:-26]
    receipt = extractor.extract({"responses": [{"responses": [first, second]}]})
    assert values(receipt) == ANSWER and receipt.fields["total"].pages == [2]
    assert SIZE[1] > receipt.fields["total"].boxes[0][3]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"analyzeResult": {}}, "JSON of no known engine"),
        ([1, 2], "JSON of no known engine"),
        ({"Blocks": [{"BlockType": "WORD", "Text": "A"}]}, "Textract output, .* no 'Geometry'"),
        ({"Blocks": 7}, "Textract output, but a value has the wrong type"),
        ({"responses": [{"error": {"message": "Bad image data."}}]}, "an error: 'Bad image data."),
        (
            {"textAnnotations": [{}, {"description": "A", "boundingPoly": {"vertices": []}}]},
            "4 corners",
        ),
        (paper.tesseract().replace("\t390\t", "\t39O\t"), r"line \d+: left is '39O'"),
        (paper.tesseract()[:-25], r"line \d+: expected 12 cells"),
    ],
    ids=range(8),
)
def test_bad_output_is_named(extractor, content, cause):
    name, text = ("r.tsv", content) if isinstance(content, str) else ("r.json", json.dumps(content))
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        extractor.read(text.encode(), name)


@pytest.mark.parametrize(
    ("name", "date", "total", "currency"),
    [
        ("textract/analyze_document.json", "2019-12-07", "1810.46", "USD"),
        ("google_vision/receipt_2.json", "2016-11-09", "1.62", "GBP"),
        ("tesseract/X00016469670.tsv", "2019-01-15", "193.00", None),
    ],
)
def test_real_output(extractor, shared, name, date, total, currency):
    fields = extractor.extract(shared("ocr") / name).fields
    assert (fields["date"].value, fields["total"].value, fields["total"].currency) == (
        date,
        total,
        currency,
    )


def test_a_page_that_is_no_receipt(extractor, shared):
    page = shared("ocr") / "textract/detect_document_text.json"
    assert extractor.extract(page).fields == dict.fromkeys(ANSWER)
