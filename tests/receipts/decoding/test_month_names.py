"""Dates whose months and weekdays are named in other languages."""

from datetime import date

import pytest
from babel.dates import format_date

from gnnserve.receipts.decoding.dates import read_date

LOCALES = (
    "cs_CZ da_DK el_GR et_EE fi_FI hr_HR hu_HU id_ID lt_LT nb_NO pl_PL ro_RO sv_SE tr_TR zh_CN"
)


@pytest.mark.parametrize("locale", LOCALES.split())
def test_every_month_as_its_country_writes_it(locale):
    page = f"www.shop.{locale[-2:]}"
    days = [date(2026, month, 23) for month in range(1, 13)]
    assert [read_date(format_date(day, "long", locale), page=page)[0] for day in days] == days


@pytest.mark.parametrize(("page", "month"), [("OIB 1", 10), ("NIP 1", 11), ("", None)])
def test_the_country_settles_a_name_of_two_months(page, month):
    assert read_date("23 listopada 2026", page=page)[0] == (month and date(2026, month, 23))


@pytest.mark.parametrize("text", ["mar. 22/09/2026", "Di 22.09.26", "út 2026-09-22"])
def test_a_weekday_in_front_is_no_month(text):
    assert read_date(text) == (date(2026, 9, 22), False)
