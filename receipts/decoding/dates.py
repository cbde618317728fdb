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

_LONGEST = 64
_LANGUAGES = ("de", "de_AT", "es", "fr", "it", "ms", "nl", "pt")
_ENGLISH = parser.parserinfo()
_WORD = re.compile(r"[a-z]+")
_NUMERIC = r"(?<![\d/.-])\d\d?%s\d\d?%s(?:\d\d|(?:19|20)\d\d)(?![\d/.-])"
_SPELT = r"\b(?:\d{4}-\d\d-\d\d|\d\d?[ -]?[a-z]{3,9}[ ,-]*\d{2,4}|[a-z]{3,9} ?\d\d?, ?\d{4})\b"
_MOST_WITNESSES = 20


def checked_order(order: str | None) -> DateOrder | None:
    known = next((name for name in get_args(DateOrder) if name == str(order).lower()), None)
    if order is not None and known is None:
        raise InputError(f"the date order must be dmy, mdy or ymd, but is {order!r:.40}")
    return known


def read_date(
    text: str, line: str = "", page: str = "", order: DateOrder | None = None
) -> tuple[date | None, bool]:
    """The date, and whether its order is a guess.

    What the `page` and the date's own `line` show comes first, then `order`, then the country.
    """
    short = order == "ymd" and re.fullmatch(r"\d\d\W\d\d?\W\d\d?", text)
    if short and (year_first := _parse(f"20{text}", False)):
        return year_first, False
    readings = {"dmy": _parse(text, True), "mdy": _parse(text, False)}
    if readings["dmy"] == readings["mdy"] or None in readings.values():
        return readings["dmy"] or readings["mdy"], False
    shown = _orders_shown(text, readings, line.lower(), page.lower())
    if len(shown) == 1:
        return readings[shown.pop()], False
    if order in readings:
        return readings[order], False
    return readings[likely_date_order(page)], True


def _orders_shown(text: str, readings: dict[str, date | None], line: str, page: str) -> set[str]:
    """By a weekday, a printed pattern, the same day spelt out, or a date that reads one way."""
    weekdays = {_ENGLISH.weekday(word) for word in _WORD.findall(line)}
    spelt = {_parse(other, True) for other in re.findall(_SPELT, page)[:_MOST_WITNESSES]}
    shown = {
        order
        for order, day in readings.items()
        if day in spelt or (day and day.weekday() in weekdays)
    }
    shown.update(order for order in readings if f"{order[0] * 2}/{order[1] * 2}/yy" in page)
    for mark in set(text) & set("/.-"):
        for other in re.findall(_NUMERIC % ((re.escape(mark),) * 2), page)[:_MOST_WITNESSES]:
            first, second, _ = map(int, other.split(mark))
            if max(first, second) > 12 and _parse(other, True):
                shown.add("dmy" if first > 12 else "mdy")
    return shown


@lru_cache(maxsize=1024)
def _parse(text: str, day_first: bool) -> date | None:
    if len(text) > _LONGEST:
        return None
    text = re.sub(r"(?<=\d)(st|nd|rd|th|er)(?![a-z]{2})", " ", _plain(text).strip("()[] "))
    text = re.sub(r"0(?=ct|kt)|(?<=n)0(?=v)", "o", text)  # OCR's 0CT and N0V.
    if re.fullmatch(r"\d{8}", text):
        year_leads = re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])\d\d", text)
        cuts = (4, 6) if year_leads else (2, 4)
        text = f"{text[: cuts[0]]}/{text[cuts[0] : cuts[1]]}/{text[cuts[1] :]}"
    if _WORD.search(text):
        text = " ".join(map(_in_english, re.findall(r"[a-z]+|[\d:]+", text)))
    elif re.fullmatch(r"\d+( ?[.,] ?\d+){2}\.?", text):
        text = "/".join(re.findall(r"\d+", text))
    if re.match(r"\d{4}\D", text):
        day_first = False  # Nobody writes year, day, month.
    try:
        # dateutil fills gaps from its default, so a whole date is one that needs no default.
        first, second = (
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
    except (ValueError, ArithmeticError):
        return None
    return first if first == second and 1900 <= first.year < 2200 else None


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _in_english(word: str) -> str:
    if not word.isalpha() or _ENGLISH.month(word) or _ENGLISH.weekday(word) is not None:
        return word
    return _foreign_words().get(word, word)


@cache
def _foreign_words() -> dict[str, str]:
    from babel.dates import get_day_names, get_month_names  # Only a foreign date needs it.

    words = {"de": "", "del": "", "le": ""}
    for language in _LANGUAGES:
        for width in ("wide", "abbreviated"):
            for name in get_day_names(width, locale=language).values():
                words.setdefault(_plain(name).rstrip("."), "")
            for number, name in get_month_names(width, locale=language).items():
                words[_plain(name).rstrip(".")] = _ENGLISH.MONTHS[number - 1][0]
    return words
