"""Other OCR engines' output, and words where there were lines."""

import cmath
import json
import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import paper
from gnnserve.graphs import InputError
from gnnserve.receipts.drawing import draw
from paper import ANSWER, BOXES, SIZE, TOTAL_BOX, values


def without_header(tsv):
    return tsv.partition("\n")[2]


def textract_page(boxes, number=1, **reply):
    blocks = [block | {"Page": number} for block in paper.textract(boxes=boxes)["Blocks"]]
    return {"Blocks": blocks} | reply


def vision_page(boxes, number=1):
    return paper.vision(boxes=boxes)["responses"][0] | {"context": {"pageNumber": number}}


def full_text(*pages):
    def word(box):
        vertices = [{"x": x, "y": y} for x, y in paper.corners(box)[0]]
        symbol = {"text": box["text"], "property": {"detectedBreak": {"type": "SPACE"}}}
        return {"boundingBox": {"vertices": vertices}, "symbols": [symbol]}

    paragraphs = [{"words": [*map(word, paper.in_words(boxes))]} for boxes in pages]
    return {"pages": [{"blocks": [{"paragraphs": [one]}]} for one in paragraphs]}


HEAD, FOOT = BOXES[:23], BOXES[23:]


@pytest.mark.slow
@given(st.integers(0, 999))
def test_lines_words_and_shuffled_words_give_the_same_fields(extractor, seed):
    words, choose = list(paper.in_words()), random.Random(seed)
    words = [w | {"text": choose.choice([str.lower, str.title, str])(w["text"])} for w in words]
    choose.shuffle(words)
    lines, apart = (extractor.extract({"boxes": boxes}).fields for boxes in (BOXES, words))
    for name, field in lines.items():
        found = apart[name] and (apart[name].text.upper(), apart[name].confidence)
        assert found == (field and (field.text, field.confidence))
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
        without_header(paper.tesseract()),
        without_header(paper.tesseract(";")),
        "Receipt 17\r\n" + without_header(paper.tesseract(",")),
        paper.tesseract().split("\n", 2)[2],
        re.sub(r"(\d)\t", r"\1.0\t", without_header(paper.tesseract())),
    ],
    ids=range(11),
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
        (without_header(paper.tesseract()).replace("\t390\t", "\t39O\t"), "left is '39O'"),
        (textract_page(BOXES, NextToken="abc"), "only a part .* NextToken"),
        (textract_page(BOXES, JobStatus="PARTIAL_SUCCESS"), "PARTIAL_SUCCESS"),
        ({"JobStatus": "FAILED", "StatusMessage": "INVALID_IMAGE"}, "FAILED.*INVALID_IMAGE"),
        ({"JobStatus": "IN_PROGRESS"}, "IN_PROGRESS"),
        ([textract_page(HEAD), {"JobStatus": "FAILED", "Blocks": []}], "FAILED"),
        (textract_page(FOOT, 3, DocumentMetadata={"Pages": 3}), "1 of the 3 pages"),
        ({"Error": {"Code": "Throttling", "Message": "Slow down"}}, "Throttling Slow down"),
        ({"__type": "BadDocumentException"}, "Textract reported an error: 'BadDocument"),
        ({"responses": [{"error": {"message": "No file"}, "responses": []}]}, "'No file'"),
        ({"responses": [{"responses": [{}, {"error": {"code": 13}}]}]}, "an error: code 13"),
        ({"error": {"code": 403}}, "Google Vision reported an error: code 403"),
        ({"responses": [{"responses": [{}] * 5, "totalPages": 7}]}, r"5 of .* 7 .*\[6, 7\]"),
        ({"responses": [vision_page(FOOT, 2)], "total_pages": 2}, r"lacks \[1\]"),
        ({"fullTextAnnotation": {"text": "TOTAL 9.00"}}, "no word boxes"),
    ],
    ids=range(23),
)
def test_bad_output_is_named(extractor, content, cause):
    name, text = ("r.tsv", content) if isinstance(content, str) else ("r.json", json.dumps(content))
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        extractor.read(text.encode(), name)


@pytest.mark.parametrize(
    ("name", "date", "total", "currency"),
    [
        ("textract/analyze_document.json", "2019-12-07", "1810.46", "USD"),
        ("google_vision/receipt_2.json", "2016-11-09", "1.62", "GBP"),
        ("tesseract/X00016469670.tsv", "2019-01-15", "193.00", "MYR"),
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
    assert extractor.extract(page).fields == dict.fromkeys(extractor.fields)


@pytest.mark.parametrize(
    "output",
    [
        [textract_page(HEAD), textract_page(FOOT)],
        [{"Blocks": textract_page(boxes)["Blocks"][1:]} for boxes in (HEAD, FOOT)],
        [paper.textract(boxes=HEAD), paper.textract(boxes=FOOT)],
        textract_page(HEAD)["Blocks"] + textract_page(FOOT)["Blocks"],
        [
            textract_page(HEAD[:9], NextToken="abc", JobStatus="SUCCEEDED"),
            {"Blocks": textract_page(HEAD[9:])["Blocks"][1:] + textract_page(FOOT, 2)["Blocks"]},
        ],
        [vision_page(HEAD), vision_page(FOOT)],
        [{"responses": [vision_page(boxes)], "totalPages": 1} for boxes in (HEAD, FOOT)],
        [
            {"responses": [vision_page(FOOT, 2)], "totalPages": 2},
            {"responses": [vision_page(HEAD, 1)], "totalPages": 2, "error": {"code": 0}},
        ],
        {"fullTextAnnotation": full_text(HEAD, FOOT)},
        [full_text(HEAD), full_text(FOOT)],
        paper.tesseract(boxes=HEAD) + paper.tesseract(boxes=FOOT),
        "".join(without_header(paper.tesseract(boxes=boxes)) for boxes in (HEAD, FOOT)),
    ],
    ids=range(12),
)
def test_two_pages_stay_two_however_they_are_numbered(extractor, output):
    document = extractor.read(output.encode() if isinstance(output, str) else output)
    pages = [sum(box.page == page for box in document.boxes) for page in (1, 2)]
    assert pages == [len(list(paper.in_words(boxes))) for boxes in (HEAD, FOOT)]
    assert values(extractor.extract(document)) == ANSWER


@pytest.mark.parametrize(
    "output",
    [paper.textract()["Blocks"], full_text(BOXES), vision_page(BOXES)["textAnnotations"]],
    ids=["Blocks", "fullTextAnnotation", "textAnnotations"],
)
def test_the_inner_part_of_a_reply_is_enough(extractor, output):
    assert values(extractor.extract(json.dumps(output).encode())) == ANSWER
