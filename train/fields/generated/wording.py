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
_GLUE = "the of and to a in is that for it with as was on be at by this we you are from".split()
_ONSETS = "b c d f g h j k l m n p r s t v w z ch sh st tr br mc y".split()
_NUCLEI = "a e i o u a o ar an el er in on or al ee ix us".split()


@cache
def _countries() -> list[dict[str, Any]]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["countries"]
    for name, table in tables.items():
        tables[name] = tables.get(table.get("like"), {}) | table
    return list(tables.values())


@cache
def _faker(locale: str) -> Faker:
    return Faker(locale, use_weighting=False)


class Wording:
    """One shop's voice. It keeps to one way of writing dates and money."""

    def __init__(self, random: Random) -> None:
        countries = _countries()
        (self.country,) = random.choices(countries, [country["share"] for country in countries])
        self._random, self._faker = random, _faker(self.country["locale"])
        self._faker.seed_instance(random.getrandbits(32))
        self._sign, self._date = self._pick("sign"), self._pick("dates")
        self._unpadded, self._grouped = random.random() < 0.3, random.random() < 0.6
        self._decimal = self.country["decimal"] if random.random() < 0.85 else "."
        self._group = self._pick("group") if self._decimal == self.country["decimal"] else ","
        self._minus = random.choice(["-%s", "-%s", "-%s", "-%s", "%s-", "(%s)", "%s CR"])
        self._minus_outside = self._sign.endswith("%s") and random.random() < 0.6
        self._no_cents = random.choice(["", "", f"{self._decimal}-"])
        self.round_prices = random.random() < (0.7 if "round_prices" in self.country else 0.06)
        self._trimmed = random.random() < (0.5 if self.round_prices else 0.02)
        self.shop = self("name")

    def __call__(self, key: str) -> str:
        if key == "coined":
            count = self._random.randint(1, 3)
            parts = (self._random.choice(sounds) for sounds in (_ONSETS, _NUCLEI) * count)
            return ("".join(parts) + self._random.choice(["", "", *_ONSETS[:18]])).title()
        if key == "prose":
            return self.words(3, 7)
        phrase = _SLOT.sub(self._fill, self._pick(key))
        return phrase % re.sub(r"\W", "", self.shop).lower() if key == "site" else phrase

    def words(self, least: int, most: int) -> str:
        """English of no meaning."""
        count = self._random.randint(least, most)
        pools = self._random.choices([English.word_list, _GLUE], [3, 2], k=count)
        return " ".join(map(self._random.choice, pools))

    def date(self, moment: datetime) -> str:
        pattern = self._date
        for code in ("%B", "%b"):
            if code in pattern:
                width = "wide" if code == "%B" else "abbreviated"
                month = get_month_names(width, locale=self.country["locale"])[moment.month]
                pattern = pattern.replace(code, month)
        ending = {1: "st", 2: "nd", 3: "rd"}.get(moment.day % 10 * (moment.day // 10 != 1), "th")
        text = moment.strftime(pattern.replace("%o", f"{moment.day}{ending}"))
        return re.sub(r"(?<!\d)0(?=\d\D)", "", text) if self._unpadded else text

    def weekday(self, moment: datetime) -> str:
        width = "wide" if self._random.random() < 0.3 else "abbreviated"
        name = get_day_names(width, locale=self.country["locale"])[moment.weekday()]
        return name + self._random.choice(["", "", ","])

    def time(self, moment: datetime) -> str:
        text = moment.strftime(self._pick("times"))
        return text.removeprefix("0") if self._unpadded else text

    def number(self, cents: int) -> str:
        if cents < 0:
            return self._minus % self.number(-cents)
        text = f"{cents / 100:,.2f}" if self._grouped else f"{cents / 100:.2f}"
        text = text.rstrip("0").rstrip(".") if self._trimmed else text
        text = text.translate(str.maketrans(".,", self._decimal + self._group))
        return text + self._no_cents * (self._trimmed and cents % 100 == 0)

    def money(self, cents: int) -> str:
        if cents < 0 and self._minus_outside:
            return self._minus % self.money(-cents)
        return self._sign % self.number(cents)

    def answer(self, cents: int) -> str:
        """The least part of `money` that gives the amount."""
        return self.money(cents) if cents < 0 and self._minus_outside else self.number(cents)

    def _pick(self, key: str) -> str:
        return self._random.choice(self.country[key].split("|"))

    def _fill(self, slot: re.Match[str]) -> str:
        if slot[1]:
            return self(slot[1])
        if slot[2]:
            return " ".join(getattr(self._faker, slot[2])().split())
        return self._random.choice(_SYMBOLS[slot[0]])
