"""Reads a printed date, and settles whether its day or its month comes first."""

import re
import unicodedata
from datetime import date, datetime
from functools import cache, lru_cache
from typing import Literal, get_args

from dateutil import parser

from ...base.errors import InputError
from .countries import likely_date_order

DateOrder = Literal["dmy", "mdy", "ymd"]

_MAX_LENGTH = 64
_LANGUAGES = ("de", "de_AT", "es", "fr", "it", "ms", "nl", "pt")
_ENGLISH = parser.parserinfo()
_WORD = re.compile(r"[a-z]+")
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
    may_lead_with_year = order == "ymd" and re.fullmatch(r"\d\d\W\d\d?\W\d\d?", text)
    if may_lead_with_year and (year_first := _parse(f"20{text}", day_first=False)):
        return year_first, False
    readings = {"dmy": _parse(text, day_first=True), "mdy": _parse(text, day_first=False)}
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
    weekdays = {_ENGLISH.weekday(word) for word in _WORD.findall(line)}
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
def _parse(text: str, day_first: bool) -> date | None:
    """Return the date if the text has a day, a month and a year. `day_first` is a preference."""
    if len(text) > _MAX_LENGTH:
        return None
    text = _for_dateutil(text)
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


def _for_dateutil(text: str) -> str:
    """Rewrite a printed date with English months and with separators that dateutil knows."""
    text = _without_accents(text).strip("()[] ")
    text = re.sub(r"(?<=\d)(st|nd|rd|th|er)(?![a-z]{2})", " ", text)  # 9th, 1er
    text = re.sub(r"0(?=ct|kt)|(?<=n)0(?=v)", "o", text)  # OCR's 0CT and N0V
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])\d\d", text):
        return f"{text[:4]}/{text[4:6]}/{text[6:]}"
    if re.fullmatch(r"\d{8}", text):
        return f"{text[:2]}/{text[2:4]}/{text[4:]}"
    if _WORD.search(text):
        return " ".join(map(_in_english, re.findall(r"[a-z]+|[\d:]+", text)))
    if re.fullmatch(r"\d+( ?[.,] ?\d+){2}\.?", text):  # 23. 09. 2026
        return "/".join(re.findall(r"\d+", text))
    return text


def _without_accents(text: str) -> str:
    """Return the text in lower case and with no accents."""
    letters = unicodedata.normalize("NFKD", text.lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _in_english(word: str) -> str:
    if not word.isalpha() or _ENGLISH.month(word) or _ENGLISH.weekday(word) is not None:
        return word
    return _foreign_words().get(word, word)


@cache
def _foreign_words() -> dict[str, str]:
    """Map the names of months to English, and weekdays and linking words to nothing."""
    from babel.dates import get_day_names, get_month_names  # Only a foreign date needs it.

    words = {"de": "", "del": "", "le": ""}
    for language in _LANGUAGES:
        for width in ("wide", "abbreviated"):
            for name in get_day_names(width, locale=language).values():
                words.setdefault(_without_accents(name).rstrip("."), "")
            for number, name in get_month_names(width, locale=language).items():
                words[_without_accents(name).rstrip(".")] = _ENGLISH.MONTHS[number - 1][0]
    return words
