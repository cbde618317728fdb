"""The words of dates in other languages, from Babel's copy of Unicode's CLDR."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

_LANGUAGES = "cs da de de_AT el es et fi fr hr hu id it lt lv ms nb nl pl pt ro sk sl sv tr".split()
_MIN_NAME_LENGTH = 2
WORD = re.compile(r"[^\W\d_]+")


def without_accents(text: str) -> str:
    """Return the text with no accents and no letter case."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def month_number(word: str, countries: frozenset[str]) -> int | None:
    """Return the month, from 1, that a word without accents names.

    A few names differ between languages: "listopada" is November in Polish, but October in
    Croatian. Then the languages of `countries` decide, and without them the word is not read.
    """
    by_language = _months().get(word, {})
    if len(set(by_language.values())) > 1:
        from babel.languages import get_official_languages

        spoken = {name for country in countries for name in get_official_languages(country)}
        by_language = {name: month for name, month in by_language.items() if name in spoken}
    months = set(by_language.values())
    return months.pop() if len(months) == 1 else None


def is_filler(word: str) -> bool:
    """Whether a word of a date says nothing: a weekday, or a word such as the Spanish "de"."""
    return word in _fillers() and word not in _months()


@cache
def _months() -> dict[str, dict[str, int]]:
    """Return, for each name of a month, its number in each language that has the name."""
    from babel.dates import get_month_names  # Only a foreign date needs Babel.

    months: dict[str, dict[str, int]] = defaultdict(dict)
    for language in _LANGUAGES:
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):  # Many languages inflect a month in a date.
                for number, name in get_month_names(width, context, language).items():
                    months[without_accents(name).rstrip(".")][language] = number
    return dict(months)


@cache
def _fillers() -> set[str]:
    from babel.dates import get_date_format, get_day_names

    words = {"del", "le", "r"}  # These are printed in dates, but are not in CLDR's patterns.
    for language in _LANGUAGES:
        for literal in re.findall(r"'(.*?)'", get_date_format("long", language).pattern):
            words.update(WORD.findall(without_accents(literal)))
        for width in ("wide", "abbreviated"):
            for name in get_day_names(width, locale=language).values():
                parts = WORD.findall(without_accents(name))
                words.update(part for part in parts if len(part) >= _MIN_NAME_LENGTH)
    return words
