"""Generated documents print their answers, mark their cells, and add up."""

import re
from collections import Counter
from decimal import Decimal
from random import Random

import pytest

from gnnserve.receipts.decoding.amounts import read_amount
from gnnserve.receipts.decoding.tables import COLUMNS, TABLES
from gnnserve.receipts.encoding.layout import lay_out
from gnnserve.train.fields.generated import generate
from gnnserve.train.fields.generated.marked_text import filled, marked, wrapped
from gnnserve.train.fields.generated.wording import countries
from gnnserve.train.fields.marks import Cell, marks_of
from gnnserve.train.fields.span_labels import find_spans

AMOUNTS = {"total", "subtotal", "tax", "tip", "discount"}
FIELDS = AMOUNTS | {"company", "date", "address", "number", "due_date"}


@pytest.fixture(scope="module")
def examples():
    return [generate(Random(seed)) for seed in range(500)]


def amount(text):
    value = read_amount(text.replace(",-", ",00"))
    assert value is not None, text
    return value


def column_sum(example, table):
    return sum(amount(row["amount"]) for row in example.tables[table])


def test_a_seed_gives_one_document():
    assert generate(Random(5)) == generate(Random(5))
    assert generate(Random(5)) != generate(Random(6))


def test_every_field_and_column_is_taught(examples):
    fields = Counter(name for example in examples for name in example.answers)
    columns = Counter(
        (table, column)
        for example in examples
        for table, rows in example.tables.items()
        for row in rows
        for column in row
    )
    assert fields.keys() == FIELDS and min(fields.values()) >= 15
    assert columns.keys() == set(COLUMNS) and min(columns.values()) >= 15
    assert all(example.tables.keys() == TABLES.keys() for example in examples)
    assert any(box.page > 1 for example in examples for box in example.document.boxes)


def test_each_answer_is_in_the_text(examples):
    for example in examples:
        text = lay_out(example.document, join=True).text
        for name, answer in example.answers.items():
            # The lines of an address may be read in turn with those of the block beside it.
            parts = answer.split() if name == "address" else [answer]
            kind = "amount" if name in AMOUNTS else "text"
            assert all(find_spans(text, part, kind) for part in parts), (name, answer, text)


def test_marks_spell_the_cells(examples):
    for example in examples:
        spelt = {}
        for box in example.document.boxes:
            for letter, cell in zip(box.text, marks_of(box), strict=True):
                if cell and letter != " ":
                    spelt[cell] = spelt.get(cell, "") + letter
        cells = {
            Cell(table, index, column): text.replace(" ", "")
            for table, rows in example.tables.items()
            for index, row in enumerate(rows)
            for column, text in row.items()
        }
        assert spelt == cells
        for cell, text in cells.items():
            assert cell.column == "description" or re.fullmatch(r"-?\d[\d.,']*-?", text), text
        assert all(row.keys() >= {"description", "amount"} for row in example.tables["items"])


def test_a_count_times_its_price_is_the_amount(examples):
    rows = [row for example in examples for row in example.tables["items"]]
    counted = [row for row in rows if "unit_price" in row and row.get("quantity", "").isdigit()]
    assert len(counted) > 100
    for row in counted:
        assert abs(int(row["quantity"]) * amount(row["unit_price"])) == abs(amount(row["amount"]))


def test_the_sums_add_up(examples):
    rounded = 0
    bills = [e for e in examples if e.tables["items"] and "total" in e.answers]
    for example in bills:
        answers = {name: amount(example.answers[name]) for name in AMOUNTS & example.answers.keys()}
        tax = column_sum(example, "taxes")
        discount = sum(abs(amount(row["amount"])) for row in example.tables["discounts"])
        assert answers.get("tax", tax) == tax
        assert answers.get("discount", discount) == discount
        rest = answers["total"] - column_sum(example, "items") + discount - answers.get("tip", 0)
        if rest not in (0, tax):  # The tax is included or added.
            rounded += 1
            coin = 1 if answers["total"] % 100 else 100
            assert answers["total"] % Decimal("0.05") == 0
            assert min(abs(rest), abs(rest - tax)) <= coin
    assert rounded < 0.1 * len(bills)


def test_every_slot_of_every_country_has_phrases():
    for code, country in countries().items():
        phrases = " ".join(value for value in country.values() if isinstance(value, str))
        missing = set(re.findall(r"\{(\w+)\}", phrases)) - country.keys() - {"coined", "prose"}
        assert not missing or not country["share"], code


def test_marks_follow_filling_and_wrapping():
    cell = Cell("items", 0, "description")
    first, second = wrapped(filled("2x [name]", {"name": marked("Iced Green Tea", cell)}), 9)
    assert (first.string, first.marks) == ("2x Iced", (None,) * 3 + (cell,) * 4)
    assert (second.string, second.marks) == ("Green Tea", (cell,) * 9)
