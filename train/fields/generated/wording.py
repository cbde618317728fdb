"""Draws phrases, dates and amounts as one country prints them, from `wording.toml`."""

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

_SLOT = re.compile(r"\{(\w+)\}|<(\w+)>|[#^?~]")
_SYMBOLS = {"#": string.digits, "^": "123456789", "?": string.ascii_uppercase, "~": "#"}
_FUNCTION_WORDS = (
    "the of and to a in is that for it with as was on be at by this we you are from".split()
)
_ONSETS = "b c d f g h j k l m n p r s t v w z ch sh st tr br mc y".split()
_NUCLEI = "a e i o u a o ar an el er in on or al ee ix us".split()


@cache
def _countries() -> list[dict[str, Any]]:
    """Return each country's table, filled in from the country that it is `like`."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["countries"]
    for name, table in tables.items():
        tables[name] = tables.get(table.get("like"), {}) | table
    return list(tables.values())


@cache
def _faker(locale: str) -> Faker:
    faker = Faker(locale, use_weighting=False)
    if locale == "it_IT":
        # Faker lists these from a set, so their order, and what a seed draws, varies by process.
        addresses: Any = faker.provider("faker.providers.address")
        addresses.cities = sorted(addresses.cities)
    return faker


class Wording:
    """The phrases of one random shop, which keeps to one way of writing dates and money."""

    def __init__(self, random: Random) -> None:
        countries = _countries()
        (self.country,) = random.choices(countries, [country["share"] for country in countries])
        self._random, self._faker = random, _faker(self.country["locale"])
        self._faker.seed_instance(random.getrandbits(32))
        self._currency_format = self._pick("sign")
        self._date_format = self._pick("dates")
        self._drops_leading_zeros = random.random() < 0.3
        self._groups_thousands = random.random() < 0.6
        self._decimal_mark = self.country["decimal"] if random.random() < 0.85 else "."
        is_local_style = self._decimal_mark == self.country["decimal"]
        self._thousands_mark = self._pick("group") if is_local_style else ","
        self._negative_format = random.choice(["-%s", "-%s", "-%s", "-%s", "%s-", "(%s)", "%s CR"])
        self._minus_outside = self._currency_format.endswith("%s") and random.random() < 0.6
        self._zero_cents_suffix = random.choice(["", "", f"{self._decimal_mark}-"])
        self.round_prices = random.random() < (0.7 if "round_prices" in self.country else 0.06)
        self._drops_trailing_zeros = random.random() < (0.5 if self.round_prices else 0.02)
        self.shop = self("name")

    def __call__(self, key: str) -> str:
        """Return a random phrase for a key of `wording.toml`, an invented name, or some "prose"."""
        if key == "coined":
            count = self._random.randint(1, 3)
            parts = (self._random.choice(sounds) for sounds in (_ONSETS, _NUCLEI) * count)
            return ("".join(parts) + self._random.choice(["", "", *_ONSETS[:18]])).title()
        if key == "prose":
            return self.words(3, 7)
        phrase = _SLOT.sub(self._fill, self._pick(key))
        return phrase % re.sub(r"\W", "", self.shop).lower() if key == "site" else phrase

    def words(self, min_words: int, max_words: int) -> str:
        """Return random English words."""
        count = self._random.randint(min_words, max_words)
        pools = self._random.choices([English.word_list, _FUNCTION_WORDS], [3, 2], k=count)
        return " ".join(map(self._random.choice, pools))

    def date(self, moment: datetime) -> str:
        pattern = self._date_format
        for code in ("%B", "%b"):
            if code in pattern:
                width = "wide" if code == "%B" else "abbreviated"
                month = get_month_names(width, locale=self.country["locale"])[moment.month]
                pattern = pattern.replace(code, month)
        ending = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}.get(
            moment.day, "th"
        )
        text = moment.strftime(pattern.replace("%o", f"{moment.day}{ending}"))
        return re.sub(r"(?<!\d)0(?=\d\D)", "", text) if self._drops_leading_zeros else text

    def weekday(self, moment: datetime) -> str:
        width = "wide" if self._random.random() < 0.3 else "abbreviated"
        name = get_day_names(width, locale=self.country["locale"])[moment.weekday()]
        return name + self._random.choice(["", "", ","])

    def time(self, moment: datetime) -> str:
        text = moment.strftime(self._pick("times"))
        return text.removeprefix("0") if self._drops_leading_zeros else text

    def number(self, cents: int) -> str:
        """Spell an amount without its currency."""
        if cents < 0:
            return self._negative_format % self.number(-cents)
        text = f"{cents / 100:,.2f}" if self._groups_thousands else f"{cents / 100:.2f}"
        text = text.rstrip("0").rstrip(".") if self._drops_trailing_zeros else text
        text = text.translate(str.maketrans(".,", self._decimal_mark + self._thousands_mark))
        if self._drops_trailing_zeros and cents % 100 == 0:
            text += self._zero_cents_suffix
        return text

    def money(self, cents: int) -> str:
        """Spell an amount with its currency."""
        if cents < 0 and self._minus_outside:
            return self._negative_format % self.money(-cents)
        return self._currency_format % self.number(cents)

    def answer(self, cents: int) -> str:
        """Return the shortest part of `money` that still gives the amount."""
        return self.money(cents) if cents < 0 and self._minus_outside else self.number(cents)

    def _pick(self, key: str) -> str:
        return self._random.choice(self.country[key].split("|"))

    def _fill(self, slot: re.Match[str]) -> str:
        """Fill `{key}` with a phrase, `<method>` by Faker, or a symbol with a character."""
        if slot[1]:
            return self(slot[1])
        if slot[2]:
            return " ".join(getattr(self._faker, slot[2])().split())
        return self._random.choice(_SYMBOLS[slot[0]])
