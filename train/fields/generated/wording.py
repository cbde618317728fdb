"""Draws phrases and dates as one country prints them, from the files in `phrases`."""

import re
import string
import tomllib
from datetime import datetime
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from babel.dates import get_day_names, get_month_names
from faker import Faker
from faker.providers.lorem.en_US import Provider as English

# A country must come after the one that it is `like`.
_PHRASE_FILES = ("shops", "items", "sums", "invoices", "more_countries")
_SLOT = re.compile(r"\{(\w+)\}|<(\w+)>|[#^?~]")
_SYMBOLS = {"#": string.digits, "^": "123456789", "?": string.ascii_uppercase, "~": "#"}
_FUNCTION_WORDS = (
    "the of and to a in is that for it with as was on be at by this we you are from".split()
)
_ONSETS = "b c d f g h j k l m n p r s t v w z ch sh st tr br mc y".split()
_NUCLEI = "a e i o u a o ar an el er in on or al ee ix us".split()
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


@cache
def countries() -> dict[str, dict[str, Any]]:
    """Return each country's table, filled in from the country that it is `like`."""
    tables: dict[str, dict[str, Any]] = {}
    for name in _PHRASE_FILES:
        path = Path(__file__).with_name("phrases") / f"{name}.toml"
        for code, table in tomllib.loads(path.read_text("utf-8")).items():
            tables.setdefault(code, {}).update(table)
    for code, table in tables.items():
        tables[code] = tables.get(table.get("like", ""), {}) | table
    return tables


@cache
def _choices(phrases: str) -> list[str]:
    return phrases.split("|")


@cache
def _faker(locale: str) -> Faker:
    faker = Faker(locale, use_weighting=False)
    if locale == "it_IT":
        # Faker lists these from a set, so their order, and what a seed draws, varies by process.
        addresses: Any = faker.provider("faker.providers.address")
        addresses.cities = sorted(addresses.cities)
    return faker


@cache
def _month_name(month: int, width: Any, locale: str) -> str:
    return " ".join(get_month_names(width, locale=locale)[month].split())


class Wording:
    """The phrases of one random shop, which keeps to one way of writing dates."""

    def __init__(self, random: Random) -> None:
        tables = countries()
        (self.code,) = random.choices(list(tables), [table["share"] for table in tables.values()])
        self.country = tables[self.code]
        self._random = random
        self._calendar_locale = self.country.get("calendar_locale", self.country["locale"])
        self._faker = _faker(self.country["locale"])
        self._faker.seed_instance(random.getrandbits(32))
        self._date_format = self._pick("dates")
        self._drops_leading_zeros = random.random() < 0.25
        self.shop = self("name")

    def __call__(self, key: str) -> str:
        """Return a random phrase for a key, or an invented ("coined") name, or some "prose"."""
        if key == "coined":
            count = self._random.randint(1, 3)
            parts = (self._random.choice(sounds) for sounds in (_ONSETS, _NUCLEI) * count)
            return ("".join(parts) + self._random.choice(["", "", *_ONSETS[:18]])).title()
        if key == "prose":
            return self.words(3, 7)
        phrase = self.expand(self._pick(key))
        return phrase % re.sub(r"\W", "", self.shop).lower() if key == "site" else phrase

    def expand(self, template: str) -> str:
        """Return a phrase with its slots and symbols filled at random."""
        return _SLOT.sub(self._fill, template)

    def words(self, min_words: int, max_words: int) -> str:
        """Return random English words."""
        count = self._random.randint(min_words, max_words)
        pools = self._random.choices([English.word_list, _FUNCTION_WORDS], [3, 2], k=count)
        return " ".join(map(self._random.choice, pools))

    def date(self, moment: datetime) -> str:
        """Spell a date in the shop's way."""
        pattern = self._date_format
        for code, width in (("%B", "wide"), ("%b", "abbreviated")):
            if code in pattern:
                month = _month_name(moment.month, width, self._calendar_locale)
                pattern = pattern.replace(code, month)
        ordinal = f"{moment.day}{_ORDINAL_ENDINGS.get(moment.day, 'th')}"
        text = moment.strftime(pattern.replace("%o", ordinal))
        if self._drops_leading_zeros and not pattern.startswith(("%Y", "%y")):
            return re.sub(r"(?<!\d)0(?=\d\D)", "", text)
        return text

    def weekday(self, moment: datetime) -> str:
        """Return the name of the day, long or short."""
        width = "wide" if self._random.random() < 0.3 else "abbreviated"
        name = get_day_names(width, locale=self._calendar_locale)[moment.weekday()]
        return name + self._random.choice(["", "", ","])

    def time(self, moment: datetime) -> str:
        """Spell the time of day."""
        text = moment.strftime(self._pick("times"))
        return text.removeprefix("0") if self._drops_leading_zeros else text

    def _pick(self, key: str) -> str:
        return self._random.choice(_choices(self.country[key]))

    def _fill(self, slot: re.Match[str]) -> str:
        """Fill `{key}` with a phrase, `<method>` by Faker, or a symbol with a character."""
        if slot[1]:
            return self(slot[1])
        if slot[2]:
            return " ".join(getattr(self._faker, slot[2])().split())
        return self._random.choice(_SYMBOLS[slot[0]])
