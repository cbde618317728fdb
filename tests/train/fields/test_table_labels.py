"""Finding the rows of `answers.jsonl` in a document, and keeping them through augmentation."""

from collections import defaultdict
from dataclasses import replace
from random import Random

import pytest

from gnnserve.base.errors import InputError
from gnnserve.receipts import Box, Document
from gnnserve.receipts.decoding.blocks import within_block
from gnnserve.receipts.decoding.choice import Choice
from gnnserve.receipts.encoding.features import layout_for
from gnnserve.receipts.readers.json_documents import parse_document
from gnnserve.train.fields.augmentation import Augmenter
from gnnserve.train.fields.block_labels import find_in_block
from gnnserve.train.fields.datasets.answer_rows import read_answers
from gnnserve.train.fields.generated import generate
from gnnserve.train.fields.marks import UNSURE, Cell, marks_of
from gnnserve.train.fields.ocr_noise import add_ocr_noise, drop_lines
from gnnserve.train.fields.table_labels import mark_tables
from paper import rows_as_document


def cell_texts(document):
    texts = defaultdict(list)
    for box in document.boxes:
        for letter, mark in zip(box.text, marks_of(box), strict=True):
            if mark and letter != " ":
                texts[mark].append(letter)
    return {cell: "".join(letters) for cell, letters in texts.items()}


def marked(lines, **tables):
    document, unfound = mark_tables(layout_for(parse_document(rows_as_document(lines)), 3), tables)
    return document, unfound


def test_rows_are_found_where_the_generator_printed_them():
    random, right, count = Random(2), 0, 0
    for _ in range(25):
        example = generate(random)
        layout = layout_for(example.document, 3)
        found, unfound = mark_tables(layout, example.tables)
        assert not unfound
        for printed, box in zip(layout.words, found.boxes, strict=True):
            wanted = set(marks_of(printed)) - {None}
            right += len(wanted & set(marks_of(box)))
            count += len(wanted)
    assert count > 200 and right > 0.97 * count


def test_a_price_that_is_printed_four_times_goes_with_its_description():
    lines = [("Deposit paid", "3.50"), ("1 Tea 3.50", "3.50"), ("Total", "3.50")]
    item = {"description": "Tea", "quantity": "1", "unit_price": "3.5", "amount": "3.5"}
    document, _ = marked(lines, items=[item])
    amount = Cell("items", 0, "amount")
    assert [box.corners[:2] for box in document.boxes if amount in marks_of(box)] == [(352, 30)]
    assert list(cell_texts(document).values()) == ["1", "Tea", "3.50", "3.50"]


def test_a_row_that_ocr_misread_is_reported_and_teaches_nothing():
    items = [{"description": "Tea", "amount": "3.00"}, {"description": "Cake", "amount": "4.50"}]
    document, unfound = marked([("Tea", "3.00"), ("Cake", "4.S0")], items=items)
    assert unfound == [("items", items[1])] and cell_texts(document)[UNSURE] == "Cake4.S0"


def test_augmentation_keeps_each_cells_text():
    random = Random(0)
    examples = [generate(random) for _ in range(40)]
    # This keeps every answer's boxes from being removed together with a cell.
    examples = [replace(example, answers={}) for example in examples]
    augment = Augmenter(examples)
    for example in examples:
        varied = add_ocr_noise(drop_lines(augment(example, random), random).document, random)
        assert cell_texts(varied) == cell_texts(example.document)


def test_an_address_beside_another_block():
    texts = [["12 Mill Lane", "Invoice 77"], ["Unit 4", "Due 1 May"], ["Leeds LS1 4AP", ""]]
    boxes = [
        Box(text, (500 * column, 30 * row, 500 * column + 10 * len(text), 30 * row + 20))
        for row, line in enumerate(texts)
        for column, text in enumerate(line)
    ]
    layout = layout_for(Document(tuple(boxes)), 3)
    printed, span = find_in_block(layout, "12 Mill Lane, Unit 4, Leeds LS1 4AP")
    assert printed == "12 Mill Lane Unit 4 Leeds LS1 4AP"
    assert " ".join(within_block(layout, Choice(*span, 1, 0)).texts(layout)) == printed


def test_answers_may_be_numbers_in_any_letter_case():
    answers = read_answers(
        {"Total": 3.5, "Items": [{"Description": " Tea", "quantity": None, "AMOUNT": 3.5}, {}]}
        | {"unlabelled": ["Date"]}
    )
    assert (answers.fields, answers.unlabelled) == ({"total": "3.5"}, {"date"})
    assert answers.tables == {"items": [{"description": "Tea", "amount": "3.5"}]}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"items": ["Tea"]}, r"items\[0\] must be an object"),
        ({"items": [{"description": "Tea"}]}, r"items\[0\] has no amount"),
        ({"items": [{"name": "Tea", "amount": 1}]}, "'name', but takes only description"),
        ({"taxes": [{"amount": "n/a"}]}, r"taxes\[0\].amount is 'n/a', which is not a number"),
        ({"total": [1]}, "total must be a string"),
        ({"items": [{"amount": 1}] * 2001}, "past the limit of 2,000"),
    ],
)
def test_bad_answers_are_named(record, cause):
    with pytest.raises(InputError, match=cause):
        read_answers(record)
