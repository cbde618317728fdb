from datetime import date
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency
from hypothesis import given
from hypothesis import strategies as st

from gnnserve.receipts import Extractor
from gnnserve.receipts.decoding.values import typed
from paper import rows_as_document


@pytest.mark.parametrize(
    ("text", "value", "ambiguous"),
    [
        *(("02/01/2018", "2018-01-02", True), ("2-1-18", "2018-01-02", True)),
        *(("25.12.2018", "2018-12-25", False), ("12/25/2018", "2018-12-25", False)),
        *(("2018-01-02", "2018-01-02", False), ("20180102", "2018-01-02", False)),
        *(("05 MAR 2018", "2018-03-05", False), ("Mar 5, 2018", "2018-03-05", False)),
        *(("05 MAR 18", "2018-03-05", False), ("25/03/18", "2018-03-25", False)),
        *(("25032018", "2018-03-25", False), ("(06/06/2016)", "2016-06-06", False)),
        *(("31/02/2018", None, False), ("03/2018", None, False), ("9" * 30, None, False)),
    ],
)
def test_dates(text, value, ambiguous):
    assert typed("date", text) == {"value": value, "ambiguous": ambiguous}


@pytest.mark.parametrize(
    ("text", "value", "currency"),
    [
        *(("9.00", "9.00", None), ("RM 1,234.56", "1234.56", "MYR"), ("$8.20", "8.20", None)),
        *(("14,90 €", "14.90", "EUR"), ("1.234,56", "1234.56", None), ("RM-1.73", "-1.73", "MYR")),
        *(("12. 50", "12.50", None), ("FORM", None, None), ("2 X 9.00", None, None)),
        *(("-£45.00", "-45.00", "GBP"), ("45,00-", "-45.00", None), ("45.00 CR", "-45.00", None)),
        *(("($45.00)", "-45.00", None), ("(RM) 45.00", "45.00", "MYR")),
    ],
)
def test_amounts(text, value, currency):
    assert typed("amount", text) == {"value": value, "currency": currency}


@pytest.mark.parametrize(
    ("text", "page", "order", "value", "guessed"),
    [
        ("03/04/2026", "", None, "2026-04-03", True),
        ("03/04/2026", "", "mdy", "2026-03-04", False),
        ("03/04/2026", "Austin, TX 78701", None, "2026-03-04", True),
        ("03/04/2026", "Austin, TX 78701", "dmy", "2026-04-03", False),
        ("03/04/2026", "TRANS ID 12345", None, "2026-04-03", True),
        ("03/04/2026", "RETURN BY 04/18/2026", "dmy", "2026-03-04", False),
        ("03/04/2026", "(512) 555-0100\nUNTIL 18/04/2026", "mdy", "2026-04-03", False),
        ("03/04/2026", "04/18/2026 18/04/2026", None, "2026-04-03", True),
        ("03/04/2026", "Wed 03/04/2026", "dmy", "2026-03-04", False),
        ("03/04/2026", "Printed Mar 4, 2026", None, "2026-03-04", False),
        ("03/04/2026", "Date (MM/DD/YYYY)", None, "2026-03-04", False),
        ("03/04/2026", "", "ymd", "2026-04-03", True),
        ("13/04/2026", "", "mdy", "2026-04-13", False),
        ("26/04/03", "", "ymd", "2026-04-03", False),
        *(
            (text, "", None, "2016-11-09", False)
            for text in ("9N0V2016", "Nov09'16", "November 9th,2016")
        ),
    ],
)
def test_the_order_of_day_and_month(text, page, order, value, guessed):
    assert typed("date", text, page, page, order) == {"value": value, "ambiguous": guessed}


LOCALES = st.sampled_from(["en_US", "en_GB", "de_DE", "de_CH", "fr_FR", "es_ES", "it_IT", "nl_NL"])


@given(st.dates(date(2000, 1, 1), date(2040, 1, 1)), LOCALES)
def test_dates_in_words(day, locale):
    assert typed("date", format_date(day, "long", locale))["value"] == day.isoformat()


@given(st.integers(-(10**9), 10**9), LOCALES, st.sampled_from(["EUR", "GBP", "CHF"]))
def test_amounts_as_each_country_writes_them(cents, locale, code):
    amount = Decimal(cents).scaleb(-2)
    text = format_currency(amount, code, locale=locale).replace("£GB", "£")
    assert typed("amount", text) == {"value": str(amount), "currency": code}


@pytest.mark.parametrize(
    ("text", "line", "page", "value", "currency"),
    [
        ("14,90", "SUMME EUR 14,90", "CHF", "14.90", "EUR"),
        ("14,-", "", "PREIS €", "14.00", "EUR"),
        ("9.00", "", "CHF EUR", "9.00", None),
        ("9.00", "TOTAL $9.00", "CHICAGO, IL\n$9.00", "9.00", "USD"),
        ("9.00", "TOTAL $9.00", "PORTLAND, 0R 97205\n$9.00", "9.00", "USD"),
        ("9.00", "TOTAL $9.00", "TORONTO ON M5V 2T6\n$9.00", "9.00", "CAD"),
        ("9.00", "TOTAL $9.00", "$9.00", "9.00", None),
        ("50", "", "ALL ITEMS: CUP, PEN. TRY OUR TOP", "50", None),
        ("Rs.50", "", "GSTIN 27AAPFU0939F1ZV", "50", "INR"),
    ],
)
def test_the_currency_may_stand_elsewhere(text, line, page, value, currency):
    assert typed("amount", text, line, page) == {"value": value, "currency": currency}


@pytest.mark.parametrize(
    ("first", "second", "total", "value"),
    [
        ("2 000,00", "480,00", "2 480,00", "2480.00"),
        ("1\u202f099,00", "135,56", "1\u202f234,56 €", "1234.56"),
        ("1.099,00", "135,56", "1.234,56", "1234.56"),
        ("1,099.00", "135.56", "$1,234.56", "1234.56"),
        ("-30.00", "-15.00", "-£45.00", "-45.00"),
        ("-30.00", "-15.00", "-45.00", "-45.00"),
        ("30,00-", "15,00-", "45,00-", "-45.00"),
        ("(30.00)", "(15.00)", "(45.00)", "-45.00"),
        ("50.00", "-5.00", "45.00", "45.00"),
    ],
)
def test_the_shipped_model_takes_the_whole_amount(first, second, total, value):
    rows = [("MAISON VERTE", ""), ("8 rue du Four", ""), ("75006 Paris", ""), ("23/09/2026", "")]
    rows += [("Table", first), ("Lampe", second), ("TOTAL", total), ("Merci", "")]
    assert Extractor(device="cpu").extract(rows_as_document(rows)).fields["total"].value == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(("0.500", "0.500"), ("0,500", "0.500"), (".500", "0.500"), ("1234.500", "1234.500")),
        *(("1,234.500", "1234.500"), ("1.234,500", "1234.500"), ("1 234,500", "1234.500")),
        *(("1,500", "1500"), ("Rp 25.000", "25000"), ("1.250.000", "1250000")),
        *(("TOTAL - 9.00", "9.00"), ("TOTAL- 9.00", "9.00"), ("Total - RM 9.00", "9.00")),
        *(("SUB-TOTAL 9.00", "9.00"), ("TOTAL-----9.00", "9.00"), ("TOTAL:- 9.00", "9.00")),
        *(("TOTAL (RM) - 9.00", "9.00"), ("TOTAL \N{EN DASH} 9.00", "9.00")),
        *(("TOTAL -9.00", "-9.00"), ("TOTAL: - 9.00", "-9.00"), ("RM - 9.00", "-9.00")),
        *(("- 9.00", "-9.00"), ("\N{EN DASH}9.00", "-9.00"), ("9,00- €", "-9.00")),
        ("SUB-TOTAL - -9.00", "-9.00"),
    ],
)
def test_three_decimals_and_dashes(text, value):
    assert typed("amount", text)["value"] == value


@pytest.mark.parametrize(("line", "sign"), [("TOTAL - 10.00", ""), ("TOTAL -10.00", "-")])
def test_a_dash_after_the_label_is_not_part_of_the_total(extractor, line, sign):
    items = [f"{name} {sign}{price}" for name, price in (("TEA", "3.00"), ("CAKE", "7.00"))]
    boxes = [
        {"text": text, "box": [0, 30 * row, 12 * len(text), 30 * row + 22]}
        for row, text in enumerate(["CORNER CAFE", "12 HIGH STREET", "23/09/2026", *items, line])
    ]
    total = extractor.extract({"boxes": boxes}).fields["total"]
    assert (total.text, total.value) == (f"{sign}10.00", f"{sign}10.00")
