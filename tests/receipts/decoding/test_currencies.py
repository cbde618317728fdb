"""The currency of a total, from its sign or from the receipt's country."""

from datetime import date

import pytest
from babel import Locale
from babel.numbers import format_currency, get_territory_currencies

from gnnserve.receipts.decoding.countries import COUNTRIES, likely_countries
from gnnserve.receipts.decoding.currencies import find_currency
from gnnserve.receipts.decoding.values import typed
from paper import rows_as_document


@pytest.mark.parametrize(
    ("page", "countries"),
    [
        ("Tel. +420 224 227 000", "CZ"),
        ("Telefon 0046 8 555 012 34", "SE"),
        ("Artikel 00468555012345", ""),
        ("UID ATU12345678\nMwSt 20%", "AT"),
        ("MwSt 19%", "DE AT CH"),
        ("www.shop.co.uk", "GB"),
        ("www.shop.com\nwww.shop.io", ""),
        ("LONDON\nSW1A 1AA\nVAT 20%", "GB"),
        ("VAT 20%", ""),
        ("(512) 555-0100", "US CA"),
        ("(512) 555-0100\nSales tax 0.74", "US"),
        ("TURKEY SANDWICH\nCHINA TEA", ""),
    ],
)
def test_the_clues_to_a_country(page, countries):
    assert likely_countries(page) == set(countries.split())


@pytest.mark.parametrize("country", sorted(COUNTRIES - {"CA", "US"}))
def test_a_countrys_own_way_of_writing_money_gives_its_currency(country):
    code = get_territory_currencies(country)[-1]
    text = format_currency(1234, code, locale=Locale.parse(f"und_{country}"))
    page = f"www.shop.{'uk' if country == 'GB' else country.lower()}\n{text}"
    assert find_currency(text, text, page).code == code


@pytest.mark.parametrize(
    ("text", "line", "page", "code", "is_inferred"),
    [
        ("554,00 Kč", "", "", "CZK", False),
        ("277,50 zł", "", "", "PLN", False),
        ("48,00 kn", "", "", "HRK", False),
        ("Rs 319.00", "", "", "INR", True),
        ("Rs 319.00", "", "Tel +94 11 234 5678", "LKR", False),
        ("$9.00", "", "1 Orchard Road\nSingapore 238824", "SGD", False),
        ("95,00 kr", "", "", None, False),
        ("95,00 kr", "", "Moms 25%\nOrg SE556677889901", "SEK", False),
        ("554,00", "Celkem 554,00 Kč 22,50 EUR", "", "CZK", False),
        ("22,50", "Celkem 554,00 Kč 22,50 EUR", "", "EUR", False),
        ("554,00", "Celkem 554,00", "Hotově 554,00 Kč\n22,50 EUR", "CZK", False),
        ("554,00", "Celkem 554,00", "DIČ CZ12345678\n22,50 EUR", "CZK", True),
        ("9,00", "Total 9,00", "www.shop.cz\n4,00 €\n3,00 €\n2,00 €", "EUR", False),
        ("9,00", "Totaal 9,00", "BTW 9%", "EUR", True),
        ("9,00", "Summe 9,00", "MwSt 7%", None, False),
        ("9,00", "Summe 9,00", "20354 Hamburg\nMwSt 7%", "EUR", True),
        ("9.00", "Summe 9.00", "8001 Zürich\nMwSt 8.1%", "CHF", True),
        ("$9.00", "", "Server: 12\n$9.00", "USD", False),
        ("$9.00", "", "Robson St, Vancouver\nServer: 12\n$9.00", "CAD", False),
        ("9.00", "Total 9.00", "Boston cream\n9.00", None, False),
        ("9.00", "Total 9.00", "Las Vegas, NV 89109\nRm #", "USD", True),
        ("9.00", "合计 9.00", "合计 9.00", "CNY", True),
        ("9.00", "Total 9.00", "CABLE 6 FT\nKC SAUCE", None, False),
    ],
)
def test_a_sign_comes_before_the_country(text, line, page, code, is_inferred):
    assert find_currency(text, line, page) == (code, is_inferred)


@pytest.mark.parametrize(("year", "code"), [(2021, "HRK"), (2024, "EUR")])
def test_the_currency_is_that_of_the_receipts_date(extractor, year, code):
    assert typed("amount", "48,00", page="OIB 1", issued=date(year, 6, 1))["currency"] == code
    rows = [("KONOBA MORE", ""), ("Obala 12, Split", ""), ("OIB 12345678901", "")]
    rows += [(f"23.06.{year}", ""), ("Kava", "18,00"), ("Sok", "30,00"), ("TOTAL", "48,00")]
    total = extractor.extract(rows_as_document(rows)).to_json()["fields"]["total"]
    assert (total["value"], total["currency"], total["currency_inferred"]) == ("48.00", code, True)


@pytest.mark.parametrize(
    ("text", "page", "value"),
    [
        ("12/2/2022", "Server: 4\n9:15 PM", "2022-12-02"),
        ("12/2/2022", "Jalan Dua\nTable 4\n9:15 PM", "2022-02-12"),
        ("18.10.07", "合计 9.00", "2018-10-07"),
    ],
)
def test_hints_of_the_country_settle_a_date_as_a_guess(text, page, value):
    assert typed("date", text, text, page) == {"value": value, "ambiguous": True}
