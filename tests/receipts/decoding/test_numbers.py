from decimal import Decimal

import pytest

from gnnserve.receipts.decoding.amounts import read_amount
from gnnserve.receipts.decoding.numbers import number_spans, read_quantity


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("2x1,49 2,98 A", ["2", "1,49", "2,98"]),
        ("Pfand -0,25 B", ["-0,25"]),
        ("COUPON 1.00-F", ["1.00-"]),
        ("Promo -$2.00", ["-$2.00"]),
        ("Tea - 3.00", ["3.00"]),
        ("A4-200 1 234,50", ["4", "200", "1 234,50"]),
        ("1 12. 50", ["1", "12. 50"]),
        ("Gum .99", [".99"]),
    ],
)
def test_the_numbers_of_a_line(text, numbers):
    assert [text[start:stop] for start, stop in number_spans(text)] == numbers


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2x", "2"),
        ("0,456 kg", "0.456"),
        ("1.000", "1"),
        ("8.875%", "8.875"),
        ("19,00 %", "19"),
        ("1.200,5", "1200.5"),
        ("100", "100"),
        ("-1", "-1"),
    ],
)
def test_a_quantity(text, value):
    assert f"{read_quantity(text):f}" == value


@pytest.mark.parametrize("text", ["", "kg", "2 x 3", "9" * 100])
def test_no_one_quantity(text):
    assert read_quantity(text) is None


@pytest.mark.parametrize("text", ["1.717,-", "1'717.-", "1 717,--"])
def test_a_dash_for_no_cents_may_follow_thousands(text):
    assert read_amount(text) == Decimal(1717)


@pytest.mark.parametrize("text", ["1,900,00", "1.900.00", "1.900,00"])
def test_two_last_digits_are_cents_whatever_their_mark(text):
    assert read_amount(text) == Decimal(1900)
