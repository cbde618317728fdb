import json
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dense
import toys
from gnnserve.receipts import Extractor
from gnnserve.receipts.encoding import features
from gnnserve.receipts.encoding.layout import lay_out
from gnnserve.receipts.extractor import SHIPPED_MODEL
from gnnserve.receipts.readers.json_documents import parse_document
from paper import ANSWER, BOXES, values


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


def cells(rows):
    return [[cell and cell["value"] for cell in row.to_json().values()] for row in rows]


def test_the_examples_items_and_sums(extractor):
    receipt = extractor.extract(toys.EXAMPLE)
    later = {name: field and field.value for name, field in list(receipt.fields.items())[4:]}
    assert list(later) == ["subtotal", "tax", "tip", "discount", "number", "due_date"]
    assert list(later.values()) == ["36.50", "2.19", None, None, "004217", None]
    assert cells(receipt.items) == [
        ["NASI LEMAK AYAM", "2", None, "23.80"],
        ["TEH TARIK", "2", None, "7.00"],
        ["KUIH LAPIS", "3", None, "5.70"],
    ]
    assert (cells(receipt.taxes), receipt.balanced) == ([["6", "2.19"]], True)


def test_a_misread_item_unbalances_the_receipt_and_lowers_confidence(extractor):
    boxes = [box | {"text": "7.80"} if box["text"] == "7.00" else box for box in BOXES]
    right, misread = (extractor.extract({"boxes": own}) for own in (BOXES, boxes))
    assert misread.balanced is False
    assert misread.items[1].amount.confidence < right.items[1].amount.confidence


def test_an_invoice_gives_its_seller_its_dates_and_items_over_two_pages(extractor):
    pages = [
        [
            ("Bill to:", "", "", ""),
            ("Harbour Dental Ltd", "", "", ""),
            ("4 Quay Street", "", "", ""),
            ("Bristol BS1 4DB", "", "", ""),
            ("From:", "", "", ""),
            ("Northwind Office Supplies Ltd", "", "", ""),
            ("18 Mill Lane", "", "", ""),
            ("Leeds LS1 4AP", "", "", ""),
            ("Invoice No: INV-2041", "", "", ""),
            ("Due date: 17/04/2026", "", "", ""),
            ("Invoice date: 18/03/2026", "", "", ""),
            ("Description", "Qty", "Unit price", "Amount"),
            ("Copy paper A4", "10", "4.20", "42.00"),
            ("Toner cartridge black", "2", "61.50", "123.00"),
        ],
        [
            ("Description", "Qty", "Unit price", "Amount"),
            ("Desk lamp", "1", "35.00", "35.00"),
            ("", "", "Subtotal", "200.00"),
            ("", "", "VAT 20%", "40.00"),
            ("", "", "Total", "£240.00"),
        ],
    ]
    boxes = [
        {"text": text, "box": [left, 30 * row, left + 11 * len(text), 30 * row + 20], "page": page}
        for page, rows in enumerate(pages, 1)
        for row, texts in enumerate(rows)
        for column, text in enumerate(texts)
        if text
        for left in [340 + 170 * column - 11 * len(text) if column else 0]
    ]
    receipt = extractor.extract({"boxes": boxes})
    found = {name: field and field.value for name, field in receipt.fields.items()}
    assert found == {
        "company": "Northwind Office Supplies Ltd",
        "date": "2026-03-18",
        "address": "18 Mill Lane Leeds LS1 4AP",
        "total": "240.00",
        "subtotal": "200.00",
        "tax": "40.00",
        "tip": None,
        "discount": None,
        "number": "INV-2041",
        "due_date": "2026-04-17",
    }
    assert [item.amount.pages for item in receipt.items] == [[1], [1], [2]] and receipt.balanced


@pytest.mark.slow
@given(st.integers(0, 99), st.floats(1e-3, 1e3), st.integers(-5000, 5000))
def test_order_scale_origin_and_corners_change_nothing(extractor, seed, scale, shift):
    moved = [
        {"text": b["text"], "box": [scale * (b["box"][at] + shift) for at in (2, 3, 0, 1)]}
        for b in BOXES
    ]
    random.Random(seed).shuffle(moved)
    before, after = (extractor.extract({"boxes": boxes}).fields for boxes in (BOXES, moved))
    assert [f and (f.text, f.confidence) for f in after.values()] == [
        f and (f.text, f.confidence) for f in before.values()
    ]


def test_letter_case_and_pages(extractor):
    boxes = [b | {"text": b["text"].title(), "page": 1 + (b["box"][1] > 480)} for b in BOXES]
    fields = extractor.extract({"boxes": boxes}).fields
    assert (fields["company"].text, fields["total"].pages) == ("Seri Embun Foods Sdn Bhd", [2])


@pytest.mark.parametrize("boxes", [[], [{"text": " ", "box": [0, 0, 1, 1]}]])
def test_no_text_gives_nulls(extractor, boxes):
    result = extractor.extract({"boxes": boxes}).to_json()
    assert result["fields"] == dict.fromkeys(extractor.fields)
    assert (result["items"], result["taxes"], result["balanced"]) == ([], [], None)


@pytest.mark.slow
@given(
    st.lists(
        st.tuples(st.text(max_size=12), st.lists(st.floats(-1e9, 1e9), min_size=4, max_size=4)),
        max_size=8,
    )
)
def test_any_document_gets_an_answer_from_its_own_text(extractor, boxes):
    document = parse_document({"boxes": [{"text": text, "box": box} for text, box in boxes]})
    if layout := lay_out(document, join=True):
        assert all(np.isfinite(array).all() for array in features.encode(layout, 3).values())
    for field in filter(None, extractor.extract(document).fields.values()):
        # A text may skip a block beside it, and an amount may be the sum of several.
        parts = field.text.split(" " if field.kind == "text" else " + ")
        assert all(part in layout.text for part in parts)
        assert 0 < field.confidence <= 1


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


def test_a_receipt_does_not_depend_on_the_others_in_its_batch(extractor):
    inputs = [
        features.encode(lay_out(parse_document({"boxes": b}), join=True), 3)
        for b in (BOXES[:9], BOXES, BOXES[3:4])
    ]
    apart = [extractor.model.run(one) for one in inputs]
    for name, together in extractor.model.run(features.concatenate(inputs)).items():
        dense.assert_close(together, np.concatenate([one[name] for one in apart]), 1e-5)


@pytest.mark.slow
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


@pytest.mark.slow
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
