"""Files on which the model alone would be confidently wrong, or would find nothing."""

import pytest

from paper import ANSWER, BOXES, rows_as_document, values

HEADING = [("MAISON VERTE", ""), ("8 rue du Four", ""), ("75006 Paris", ""), ("21/08/2026", "")]
ITEMS = [("Table", "30.00"), ("Lampe", "13.82")]
OTHER_SHOP = rows_as_document([*HEADING, *ITEMS, ("TOTAL", "43.82"), ("Merci", "")])["boxes"]


def moved(boxes, right=0, down=0, page=1):
    shift = [right, down] * 2
    return [
        box | {"page": page, "box": [side + by for side, by in zip(box["box"], shift, strict=True)]}
        for box in boxes
    ]


@pytest.mark.parametrize("where", [{"page": 2}, {"right": 600}, {"down": 900}], ids=str)
def test_of_two_receipts_only_the_first_is_read(extractor, where):
    receipt = extractor.extract({"boxes": BOXES + moved(OTHER_SHOP, **where)})
    assert receipt.fields == extractor.extract({"boxes": BOXES}).fields
    (warning,) = receipt.to_json()["warnings"]
    assert "several receipts" in warning


def test_two_days_at_one_shop_are_two_receipts(extractor):
    changes = {"38.70": "41.20", "DATE: 23/09/2026 12:47": "DATE: 24/09/2026 12:47"}
    assert changes.keys() <= {box["text"] for box in BOXES}
    second = [box | {"text": changes.get(box["text"], box["text"])} for box in BOXES]
    receipt = extractor.extract({"boxes": BOXES + moved(second, page=2)})
    assert values(receipt) == ANSWER and len(receipt.warnings) == 1


def test_a_copy_a_card_slip_and_a_second_page_are_no_second_receipt(extractor):
    slip = rows_as_document([*HEADING, ("VISA", "38.70"), ("TOTAL", "38.70")])["boxes"]
    two_pages = [box | {"page": 1 + (box["box"][1] > 480)} for box in BOXES]
    for boxes in (BOXES + moved(BOXES, page=2), BOXES + moved(slip, page=2), two_pages):
        receipt = extractor.extract({"boxes": boxes})
        assert (receipt.fields["total"].value, receipt.warnings) == ("38.70", [])


@pytest.mark.parametrize(
    ("ending", "is_doubtful"),
    [
        ([("TIP", ""), ("TOTAL", "")], True),
        ([("Gratuity:", "________"), ("Total:", "________")], True),
        ([("TIP", "0.00"), ("TOTAL", "43.82")], False),
        ([("Tip 15%", "6.57"), ("Total with 15%", "50.39")], False),
        ([], False),
    ],
)
def test_a_total_that_is_written_by_hand(extractor, ending, is_doubtful):
    rows = [*HEADING, *ITEMS, ("SUBTOTAL", "43.82"), ("AMOUNT DUE", "43.82"), *ending]
    receipt = extractor.extract(rows_as_document(rows))
    total = receipt.fields["total"]
    assert (total.value, total.confidence < 0.5) == ("43.82", is_doubtful)
    assert ["by hand" in warning for warning in receipt.warnings] == [True] * is_doubtful


def test_a_value_that_cannot_be_read_is_never_confident(extractor):
    boxes = [box | {"text": box["text"].replace("23/09/2026", "43/19/2026")} for box in BOXES]
    date = extractor.extract({"boxes": boxes}).fields["date"]
    assert (date.text, date.value, date.confidence) == ("43/19/2026", None, 0.1)


@pytest.mark.parametrize("count", [597, 2000])
def test_the_total_of_a_very_long_receipt(extractor, count):
    items = [(f"Item {number}", "1.00") for number in range(count)]
    document = rows_as_document([*HEADING, *items, ("Total", f"{count}.00")])
    total = extractor.extract(document).fields["total"]
    assert (total.value, list(total.boxes[0])) == (f"{count}.00", document["boxes"][-1]["box"])
