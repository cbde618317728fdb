import json
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dense
import toys
from gnnserve.receipts import Extractor
from gnnserve.receipts.decoding.spans import likely_spans
from gnnserve.receipts.encoding import features
from gnnserve.receipts.encoding.layout import lay_out
from gnnserve.receipts.extractor import SHIPPED_MODEL
from gnnserve.receipts.readers.files import parse_document
from paper import ANSWER, BOXES, values


@pytest.fixture(scope="module")
def extractor():
    return Extractor(device="cpu", threads=1)


def box_file(separator=",", quote=""):
    lines = []
    for box in BOXES:
        x0, y0, x1, y1 = box["box"]
        lines.append(
            separator.join(
                [*map(str, (x0, y0, x1, y0, x1, y1, x0, y1)), quote + box["text"] + quote]
            )
        )
    return "\n".join(lines) + "\n"


def test_the_example(extractor):
    receipt = extractor.extract(toys.EXAMPLE)
    assert values(receipt) == ANSWER and SHIPPED_MODEL.stat().st_size < 5e6
    total = receipt.to_json()["fields"]["total"]
    assert (total["boxes"], total["pages"], total["currency"]) == (
        [[390, 575, 462, 599]],
        [1],
        "MYR",
    )
    assert len(receipt.fields["address"].boxes) == 3


@given(st.integers(0, 99), st.floats(1e-3, 1e3), st.integers(-5000, 5000))
def test_order_scale_origin_and_corners_change_nothing(extractor, seed, scale, shift):
    moved = [
        {"text": b["text"], "box": [scale * (b["box"][at] + shift) for at in (2, 3, 0, 1)]}
        for b in BOXES
    ]
    random.Random(seed).shuffle(moved)
    before, after = (extractor.extract({"boxes": boxes}).fields for boxes in (BOXES, moved))
    assert [(f.text, f.confidence) for f in after.values()] == [
        (f.text, f.confidence) for f in before.values()
    ]


@pytest.mark.parametrize(
    "text",
    [
        box_file(),
        "\ufeff" + box_file().replace("\n", "\r\n"),
        box_file().replace("\n", "\r"),
        box_file().replace("\n", "\n\n,,,,,,,,\n"),
        "Receipt 17\nx1,y1,x2,y2,x3,y3,x4,y4,text\n" + box_file(),
        "2026, week 39\n" + box_file(),
        box_file().replace("\n", ",\n"),
        re.sub(r"(\d);", r"\1,0;", box_file(";")),
        box_file(";"),
        box_file("\t"),
        box_file(", "),
        box_file(quote='"'),
    ],
    ids=range(12),
)
def test_box_files_as_people_save_them(extractor, text, tmp_path):
    (tmp_path / "r.txt").write_bytes(text.encode())
    assert values(extractor.extract(tmp_path / "r.txt")) == ANSWER


def test_letter_case_and_pages(extractor):
    boxes = [b | {"text": b["text"].title(), "page": 1 + (b["box"][1] > 480)} for b in BOXES]
    fields = extractor.extract({"boxes": boxes}).fields
    assert (fields["company"].text, fields["total"].pages) == ("Seri Embun Foods Sdn Bhd", [2])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.txt", "", "it is empty"),
        ("r.json", "\ufeff \n", "it is empty"),
        ("r.txt", "1,1,2,1,2,2,1,2,A\n1,2,3\n", "line 2: expected 8 coordinates and a text"),
        ("r.txt", "1,1,2,1,2,2,1,2,A\n\n1,1,2,O,2,2,1,2,A", "line 3: coordinate 4 is 'O'"),
        ("r.txt", "l,1,2,1,2,2,1,2,A\n1,1,2,1,2,2,1,2,A", "line 1: coordinate 1 is 'l'"),
        ("r.txt", "1,1,2,1,2,nan,1,2,A", "line 1: coordinate 6 is 'nan'"),
        ("r.doc", "Dear diary", "no line has the form .* Expected a picture"),
        ("r.csv", ",x1,y1,x2,y2,x3,y3,x4,y4,text\n0,1,1,2,1,2,2,1,2,A", "line 1: the columns are"),
        ("r.csv", "x1,y1,x2,y2,x3,y3,x4,y4,text,conf\n1,1,2,1,2,2,1,2,A,1", "the columns are"),
        ("r.csv", "x1,x2,x3,x4,y1,y2,y3,y4,text\n1,2,2,1,1,1,2,2,A", "the columns are"),
        ("r.json", '{\n"boxes": [,]}', "line 2, column 11"),
        ("r.json", "[]", '"boxes" list'),
        ("r.json", '{"boxes": [{"text": "A"}]}', r'boxes\[0\] has no "box"'),
        ("r.json", '{"boxes": [{"text": 1, "box": [0, 0, 1, 1]}]}', r"boxes\[0\].text"),
        ("r.json", '{"boxes": [{"text": "", "box": [0, 0, 1e99, 1]}]}', r"box\[2\] .* limit"),
        ("r.json", '{"boxes": [{"text": "", "box": [0, 0, 1, 1], "page": 0}]}', "page"),
        pytest.param("r.txt", "1,1,2,1,2,2,1,2,A\n" * 20_001, "limit of 20,000 boxes", id="boxes"),
    ],
)
def test_bad_input_is_named(extractor, name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        extractor.extract(tmp_path / name)


@pytest.mark.parametrize("boxes", [[], [{"text": " ", "box": [0, 0, 1, 1]}]])
def test_no_text_gives_four_nulls(extractor, boxes):
    assert extractor.extract({"boxes": boxes}).to_json()["fields"] == dict.fromkeys(ANSWER)


@given(
    st.lists(
        st.tuples(st.text(max_size=12), st.lists(st.floats(-1e9, 1e9), min_size=4, max_size=4)),
        max_size=8,
    )
)
def test_any_document_gets_an_answer_from_its_own_text(extractor, boxes):
    document = parse_document({"boxes": [{"text": text, "box": box} for text, box in boxes]})
    if layout := lay_out(document, join=True):
        assert all(np.isfinite(array).all() for array in features.encode(layout, 2).values())
    for field in filter(None, extractor.extract(document).fields.values()):
        assert field.text in layout.text and 0 < field.confidence <= 1


def test_a_1200_box_receipt_is_read_whole(extractor):
    items = [
        {"text": text, "box": [left, 470 + 29 * row, left + 12 * len(text), 490 + 29 * row]}
        for row in range(391)
        for text, left in ((f"NAPKIN TYPE {row}", 20), ("1", 290), ("0.00", 414))
    ]
    drop = [0, 29 * 392] * 2
    rest = [b | {"box": np.add(b["box"], drop).tolist()} if b["box"][1] > 470 else b for b in BOXES]
    assert len(items + rest) >= 1200
    assert values(extractor.extract({"boxes": items + rest})) == ANSWER


def test_a_receipt_does_not_depend_on_its_batch_mates(extractor):
    inputs = [
        features.encode(lay_out(parse_document({"boxes": b}), join=True), 2)
        for b in (BOXES[:9], BOXES, BOXES[3:4])
    ]
    apart = np.concatenate([extractor.model.run(one)["output"] for one in inputs])
    dense.assert_close(extractor.model.run(features.concatenate(inputs))["output"], apart, 1e-5)


@given(st.integers(0, 2**32 - 1))
def test_span_probabilities_match_enumeration(seed):
    scores, blank = np.random.default_rng(seed).normal(0, 2, (9, 3)), np.arange(9) % 4 == 2
    weights = {
        (a, b + 1): np.exp(scores[a, 0] + scores[a : b + 1, 1].sum() + scores[b, 2])
        for a in range(9)
        for b in range(a, 9)
        if not blank[a] and not blank[b]
    }
    total, (spans, absent) = 1 + sum(weights.values()), likely_spans(scores, blank)
    assert absent == pytest.approx(1 / total) and spans[0][1:] == max(weights, key=weights.get)
    assert all(chance == pytest.approx(weights[a, b] / total) for chance, a, b in spans)


def test_date_order_on_the_command_line(tmp_path):
    (tmp_path / "r.json").write_text(toys.EXAMPLE.read_text().replace("23/09", "03/09"))
    for flags, wanted in (
        ([], ("2026-09-03", True)),
        (["--date-order", "MDY"], ("2026-03-09", False)),
    ):
        date = json.loads(toys.cli("extract", tmp_path / "r.json", *flags).stdout)["fields"]["date"]
        assert (date["value"], date["ambiguous"]) == wanted
    with pytest.raises(ValueError, match="must be dmy, mdy or ymd"):
        Extractor(device="cpu", date_order="us")


@pytest.mark.parametrize("total", ["39", "38.7", "38,70"])
def test_a_total_need_not_have_two_decimals(extractor, total):
    boxes = [b | {"text": total} if b["text"] == "38.70" else b for b in BOXES]
    assert extractor.extract({"boxes": boxes}).fields["total"].text == total


@pytest.mark.parametrize(("name", "rows"), [("date", [9]), ("address", [3, 4, 5])])
def test_a_field_that_is_absent_is_null(extractor, name, rows):
    boxes = [box for at, box in enumerate(BOXES) if at not in rows]
    assert values(extractor.extract({"boxes": boxes})) == ANSWER | {name: None}


def test_text_needs_no_picture_library():
    script = f"""
import sys
from gnnserve.receipts import Extractor
Extractor(device="cpu").extract({str(toys.EXAMPLE)!r})
print(*{{"PIL", "cv2", "rapidocr", "pypdfium2", "babel", "price_parser"}} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []


@pytest.mark.gpu
def test_on_cuda():
    extractor = Extractor(device="cuda")
    assert extractor.model.device == "cuda" and values(extractor.extract(toys.EXAMPLE)) == ANSWER
