"""Reads a printed date, and settles whether its day or its month comes first."""

import re
from datetime import date, datetime
from functools import lru_cache
from typing import Literal, get_args

from dateutil import parser

from ...base.errors import InputError
from .countries import likely_countries
from .country_hints import leads_with_year, likely_date_order
from .month_names import WORD, is_filler, month_number, without_accents

DateOrder = Literal["dmy", "mdy", "ymd"]

_MAX_LENGTH = 64
_ENGLISH = parser.parserinfo()
# A word, such as a weekday, in front of a date that is complete without it.
_WORD_BEFORE_DIGITS = re.compile(r"^[^\W\d]+[.,]? ?(?=\d{1,4}([/.-])\d\d?\1\d{2,4}(?!\d))")
_YEAR_MONTH_DAY_SIGNS = re.compile(r"(\d{4}) ?年 ?(\d\d?) ?月 ?(\d\d?) ?日?")
# A date in digits, with a %s for each of its two separators.
_NUMERIC = r"(?<![\d/.-])\d\d?%s\d\d?%s(?:\d\d|(?:19|20)\d\d)(?![\d/.-])"
# A date whose month is certain: 2026-03-04, 4 mar 2026 or mar 4, 2026.
_UNAMBIGUOUS = (
    r"\b(?:\d{4}-\d\d-\d\d|\d\d?[ -]?[a-z]{3,9}[ ,-]*\d{2,4}|[a-z]{3,9} ?\d\d?, ?\d{4})\b"
)
_MAX_OTHER_DATES = 20  # On the page, that are compared with an ambiguous one.


def checked_order(order: str | None) -> DateOrder | None:
    """Return the order in lower case, or raise `InputError` if there is no such order."""
    known = next((name for name in get_args(DateOrder) if name == str(order).lower()), None)
    if order is not None and known is None:
        raise InputError(f"the date order must be dmy, mdy or ymd, but is {order!r:.40}")
    return known


def read_date(
    text: str, line: str = "", page: str = "", order: DateOrder | None = None
) -> tuple[date | None, bool]:
    """Return the date, or `None`, and whether the order of its day and month is a guess.

    A date such as 03/04/2026 is settled by the receipt itself (its `page`, and the date's own
    `line`), or else by the caller's `order`, or else by a guess from the receipt's country.
    """
    if re.fullmatch(r"\d\d\W\d\d?\W\d\d?", text):
        is_guess = order is None and bool(page) and leads_with_year(page)
        if (order == "ymd" or is_guess) and (year_first := _parse(f"20{text}", day_first=False)):
            return year_first, is_guess
    countries = likely_countries(page) if WORD.search(text) else frozenset()
    readings = {name: _parse(text, name == "dmy", countries) for name in ("dmy", "mdy")}
    if readings["dmy"] == readings["mdy"] or None in readings.values():
        return readings["dmy"] or readings["mdy"], False
    shown = _orders_shown(text, readings, line.lower(), page.lower())
    if len(shown) == 1:
        return readings[shown.pop()], False
    if order in readings:
        return readings[order], False
    return readings[likely_date_order(page)], True


def _orders_shown(text: str, readings: dict[str, date | None], line: str, page: str) -> set[str]:
    """Return the orders, of "dmy" and "mdy", for which the receipt holds evidence."""
    shown = set()

    # The same day is spelt out elsewhere, or its weekday is printed beside it.
    others = re.findall(_UNAMBIGUOUS, page)[:_MAX_OTHER_DATES]
    spelt_out = {_parse(other, day_first=True) for other in others}
    weekdays = {_ENGLISH.weekday(word) for word in WORD.findall(line)}
    for order, day in readings.items():
        if day in spelt_out or (day and day.weekday() in weekdays):
            shown.add(order)

    # The pattern is printed.
    if "dd/mm/yy" in page:
        shown.add("dmy")
    if "mm/dd/yy" in page:
        shown.add("mdy")

    # Another date with the same separator can be read only one way.
    for separator in set(text) & set("/.-"):
        pattern = _NUMERIC % (re.escape(separator), re.escape(separator))
        for other in re.findall(pattern, page)[:_MAX_OTHER_DATES]:
            first, second, _ = map(int, other.split(separator))
            if max(first, second) > 12 and _parse(other, day_first=True):
                shown.add("dmy" if first > 12 else "mdy")
    return shown


@lru_cache(maxsize=1024)
def _parse(text: str, day_first: bool, countries: frozenset[str] = frozenset()) -> date | None:
    """Return the date if the text has a day, a month and a year.

    `day_first` is a preference. `countries` settle a month's name that has several meanings.
    """
    if len(text) > _MAX_LENGTH:
        return None
    text = _for_dateutil(text, countries)
    if re.match(r"\d{4}\D", text):
        day_first = False  # Nobody writes year, day, month.
    try:
        # dateutil fills gaps from its default, so a complete date is the same under two defaults.
        first, second = (
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
    except (ValueError, ArithmeticError):  # dateutil's ways of saying that it is no date.
        return None
    return first if first == second and 1900 <= first.year < 2200 else None


def _for_dateutil(text: str, countries: frozenset[str]) -> str:
    """Rewrite a printed date with English months and with separators that dateutil knows."""
    text = without_accents(text).strip("()[] ")
    text = _WORD_BEFORE_DIGITS.sub("", text)  # The French "mar." is Tuesday, and not March.
    text = _YEAR_MONTH_DAY_SIGNS.sub(r"\1/\2/\3 ", text).strip()
    text = re.sub(r"(?<=\d)(st|nd|rd|th|er)(?![a-z]{2})", " ", text)  # 9th, 1er
    text = re.sub(r"0(?=ct|kt)|(?<=n)0(?=v)", "o", text)  # OCR's 0CT and N0V
    text = re.sub(
        r"^([a-z]{3,9} ?)(\d\d)(\d\d|\d{4})$", r"\1\2 \3", text
    )  # NOV28'18 lost its mark.
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])\d\d", text):
        return f"{text[:4]}/{text[4:6]}/{text[6:]}"
    if re.fullmatch(r"\d{8}", text):
        return f"{text[:2]}/{text[2:4]}/{text[4:]}"
    if WORD.search(text):
        words = re.findall(rf"{WORD.pattern}|[\d:]+", text)
        return " ".join(_in_english(word, countries) for word in words)
    if re.fullmatch(r"\d+( ?[.,] ?\d+){2}\.?", text):  # 23. 09. 2026
        return "/".join(re.findall(r"\d+", text))
    return text


def _in_english(word: str, countries: frozenset[str]) -> str:
    """Return a month's English name, nothing for a word that only fills, or else the word."""
    if not word.isalpha() or _ENGLISH.month(word) or _ENGLISH.weekday(word) is not None:
        return word
    if month := month_number(word, countries):
        return _ENGLISH.MONTHS[month - 1][0]
    return "" if is_filler(word) else word
