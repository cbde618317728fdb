from decimal import Decimal

import pytest

from gnnserve.receipts import Box, Document
from gnnserve.receipts.decoding.amounts import read_amount
from gnnserve.receipts.decoding.choice import Choice
from gnnserve.receipts.decoding.row_numbers import row_numbers
from gnnserve.receipts.decoding.whole_amounts import whole_amount
from gnnserve.receipts.encoding.features import layout_for


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((text, -9) for text in ("Total ($9.00)", "Total -$9.00", "9.00-", "9.00 CR")),
        *((text, -9) for text in ("- 9.00 €", "Total: - 9.00", "-CHF 9.00")),
        *((text, 9) for text in ("Total - 9.00", "Total-----9.00", "(incl. tax 9.00)")),
        *((text, 9) for text in ("9.00 CREDIT CARD", "SUB-RM 9.00", "9.00-2")),
        ("Total 12,000,009.00", 12_000_009),
        ("-1,009.00", -1009),
    ],
)
def test_an_amount_gains_its_sign_and_its_thousands(text, value):
    layout = layout_for(Document((Box(text, (0, 0, 200, 20)),)), 3)
    start = text.index("9.00")
    (whole,) = whole_amount(layout, Choice(start, start + 4, 1, 0)).texts(layout)
    assert read_amount(whole) == value


@pytest.mark.parametrize(
    ("texts", "has_three_decimals", "numbers"),
    [
        (("1,000", "0.12", "120.00"), False, ("1000", "0.12", "120.00")),
        (("1,000", "0,12", "0,12"), False, ("1", "0.12", "0.12")),
        (("2,500", "1.250", "3,125.00"), False, ("2500", "1.25", "3125.00")),
        (("2", "12.500", "25.000"), False, ("2", "12500", "25000")),
        (("2", "12.500", "25.000"), True, ("2", "12.5", "25.000")),
    ],
)
def test_a_rows_numbers_are_read_together(texts, has_three_decimals, numbers):
    row = dict(zip(("quantity", "unit_price", "amount"), texts, strict=True))
    assert tuple(row_numbers(row, has_three_decimals).values()) == tuple(map(Decimal, numbers))
