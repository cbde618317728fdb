"""Items, taxes and sums, decoded from scores that each test writes itself."""

import re
from random import Random

import numpy as np
import pytest

from gnnserve.receipts import Box, Document
from gnnserve.receipts.decoding.reading import choose_reading
from gnnserve.receipts.decoding.receipt import make_receipt
from gnnserve.receipts.decoding.tables import COLUMNS
from gnnserve.receipts.encoding import features
from gnnserve.train.fields.generated import generate
from gnnserve.train.fields.metrics import item_metrics
from gnnserve.train.fields.table_targets import TableTargets

KINDS = dict.fromkeys(("total", "subtotal", "tax", "tip", "discount"), "amount") | {
    "address": "text"
}
LETTERS = {
    "d": ("items", "description"),
    "q": ("items", "quantity"),
    "u": ("items", "unit_price"),
    "a": ("items", "amount"),
    "r": ("taxes", "rate"),
    "t": ("taxes", "amount"),
    "o": ("discounts", "amount"),
}
SURE = 9.0


def decode(*lines):
    """Decode lines of boxes that are separated by `|`, where `TEXT{d1}` is row 1's description.

    `TEXT{total}` is a field, and `{total 0.4}` or `{a1 0.4}` gives the model's probability.
    """
    boxes, labels = [], {}
    for row, line in enumerate(lines):
        for column, cell in enumerate(line.split("|")):
            if text := re.sub(r"\{.*?\}", "", cell).strip():
                left = 400 * column
                boxes.append(Box(text, (left, 30 * row, left + 10 * len(text), 30 * row + 20)))
                labels[boxes[-1]] = re.findall(r"\{(\w+) ?([\d.]*)\}", cell)
    layout = features.layout_for(Document(tuple(boxes)), 3)
    edge_index = features.encode(layout, 3)["edge_index"]
    scores = np.zeros((len(layout.text), len(KINDS), 3))
    scores[..., [0, 2]] = -30
    scores[..., 1] = -3  # So that no span runs from one candidate to another.
    cells = np.full((len(layout.text), len(COLUMNS)), -SURE)
    rows = [None] * len(boxes)
    stated = dict.fromkeys(KINDS, 0.0)
    for own in labels.values():
        for name, probability in own:
            stated[name] = stated.get(name, 0) + float(probability or 0.9999)
    for number, word in enumerate(layout.words):
        offsets = np.flatnonzero(layout.character_word == number)[:-1]
        for name, probability in labels[word]:
            probability = float(probability or 0.9999)
            if name in KINDS:
                field = list(KINDS).index(name)
                scores[offsets, field, 1] = 0
                scores[offsets[0], field, 0] = np.log(probability / max(1 - stated[name], 1e-4))
                scores[offsets[-1], field, 2] = 0
            else:
                logit = np.log(probability / (1 - probability))
                cells[offsets, COLUMNS.index(LETTERS[name[0]])] = logit
                rows[number] = name[1:]
    links = np.array([SURE if rows[a] == rows[b] else -SURE for a, b in edge_index.T])
    outputs = {"output": scores, "cells": cells, "links": links}
    return make_receipt(layout, choose_reading(layout, edge_index, outputs, KINDS), KINDS)


def table(rows):
    return [[cell and cell["value"] for cell in row.to_json().values()] for row in rows]


def value(receipt, name):
    return receipt.fields[name] and receipt.fields[name].value


TWO_ITEMS = ("Tea{d1} | 3.00{a1}", "Cake{d2} | 4.50{a2}")


def test_rows_wrap_and_have_their_quantity_above_or_below():
    receipt = decode(
        "2{q1} | 1,49{u1}",
        "Green{d1} | | 2,98{a1}",
        "tea{d1}",
        "Diesel{d2} | | 14,59{a2}",
        "10,000{q2} | 1,459{u2}",
        "Summe EUR | | 17,57{total}",
    )
    assert table(receipt.items) == [
        ["Green tea", "2", "1.49", "2.98"],
        ["Diesel", "10", "1.459", "14.59"],
    ]
    assert len(receipt.items[0].description.boxes) == 2
    assert (receipt.balanced, receipt.items[0].amount.currency) == (True, "EUR")


def test_a_tax_and_a_discount_that_are_printed_only_as_lines_are_their_sums():
    receipt = decode(
        *TWO_ITEMS,
        "Coupon | -0.50{o3}",
        "Coupon | 1.00-{o4}",
        "GST | 5{r5} | 0.30{t5}",
        "PST | | 0.42{t6}",
        "Total | 6.72{total}",
    )
    assert (value(receipt, "tax"), receipt.fields["tax"].text) == ("0.72", "0.30 + 0.42")
    assert (value(receipt, "discount"), receipt.balanced) == ("1.50", True)
    assert table(receipt.taxes) == [["5", "0.30"], [None, "0.42"]]


@pytest.mark.parametrize(("probability", "total"), [(0.2, "7.50"), (0.002, "10.00")])
def test_only_a_close_runner_up_wins_by_adding_up(probability, total):
    receipt = decode(
        *TWO_ITEMS, f"Sum | 7.50{{total {probability}}}", f"Paid | 10.00{{total {1 - probability}}}"
    )
    assert (value(receipt, "total"), receipt.balanced) == (total, total == "7.50")


def test_the_sums_add_a_doubtful_item_and_leave_another_out():
    receipt = decode(
        *TWO_ITEMS, "Bag{d3} | 0.20{a3 0.3}", "Points{d4} | 1.11{a4 0.7}", "Total | 7.70{total}"
    )
    assert [item.description.text for item in receipt.items] == ["Tea", "Cake", "Bag"]


@pytest.mark.parametrize(
    ("lines", "balanced"),
    [
        (["Total | 7.50{total}", "incl. VAT | 1.20{tax}"], True),
        (["Tax | 0.60{tax}", "Tip | 1.00{tip}", "Total | 9.10{total}"], True),
        (["Tax | 0.62{tax}", "Total | 8.10{total}"], True),  # Rounded to five cents.
        (["Total | 7.51{total}"], False),
        (["Total | 8.00{total}"], False),
        (["Thank you"], None),
    ],
)
def test_balanced(lines, balanced):
    assert decode(*TWO_ITEMS, *lines).balanced is balanced


def test_a_printed_rounding_balances_and_a_slip_with_no_items_cannot_be_told():
    lines = ["Bok{d1} | 99,60{a1}", "Total | 100,00{total}"]
    assert decode(*lines).balanced is False
    assert decode(*lines, "Avrundning | 0,40").balanced is True
    assert decode("Total | 7.50{total}").balanced is None


def test_perfect_scores_give_back_the_items_of_generated_receipts():
    random, examples, receipts = Random(0), [], []
    for _ in range(60):
        examples.append(generate(random))
        layout = features.layout_for(examples[-1].document, 3)
        edge_index = features.encode(layout, 3)["edge_index"]
        targets = TableTargets.of(layout, edge_index, COLUMNS)
        # The space between two words of a box has no target, and a model fills it in.
        cells = np.nan_to_num(SURE * (2 * targets.cells - 1))
        links = np.nan_to_num(SURE * (2 * targets.links - 1))
        outputs = {"output": np.zeros((len(cells), 0, 3)), "cells": cells, "links": links}
        receipts.append(make_receipt(layout, choose_reading(layout, edge_index, outputs, {}), {}))
    assert item_metrics(examples, receipts)["items_f1"] >= 99


@pytest.mark.parametrize(("printed", "amount"), [("19.901", "19.90"), ("1,200", "1200")])
def test_a_tax_class_that_runs_into_an_amount_is_no_group_of_thousands(printed, amount):
    receipt = decode(*TWO_ITEMS, f"Wine{{d3}} | {printed}{{a3}}")
    assert receipt.items[-1].amount.value == amount
