"""Guesses a receipt's country from hints, where the firm clues of `countries.py` leave it open.

A hint is a place's name, a script, the words of a language or a habit of the country's tills. None
is proof, so it takes a score of `_MIN_SCORE` to guess at all.
"""

import re
import tomllib
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from .countries import likely_countries
from .month_names import without_accents

_MIN_SCORE = 2
_PLACE_SCORE = 2
_MAX_PLACE_WORDS = 3
# Each pattern's score, and the countries that it fits. They match capitals without accents.
_HINTS = {
    r"[计额单号银现]": (2, "CN"),
    r"[計額單號銀現]": (2, "HK TW"),
    r"[ぁ-ヿ]{3}": (3, "JP"),
    r"(?:[ΓΔΘΛΞΠΣΦΨΩ][^ΓΔΘΛΞΠΣΦΨΩ]*){4}": (2, "GR"),  # OCR reads the other capitals as Latin.
    r"\b(SUMME|RECHNUNG|GESAMT\w*|VIELEN DANK|STEUERN\w+|GMBH|\w+STRASSE)\b": (2, "DE AT CH"),
    r"\b(TOTAAL|BEDANKT|BEDRAG|TOT ZIENS|\w+STRAAT)\b": (2, "NL BE"),
    r"\b(MERCI|MONTANT|TTC|CAISSE)\b": (2, "FR BE CH CA"),
    r"\b(GRACIAS|FACTURA|IMPORTE|EFECTIVO)\b": (2, "ES MX AR CL CO"),
    r"\b(TOTALE|GRAZIE|CONTANTI|SCONTRINO)\b": (2, "IT"),
    r"\b(KVITTO|ATT BETALA|VALKOMMEN)\b": (2, "SE"),
    r"\b(CELKEM|DEKUJEME|UCTENKA)\b": (2, "CZ"),
    r"\b(UKUPNO|HVALA|RACUN)\b": (2, "HR"),
    r"\b(PARAGON FISKALNY|RAZEM|GOTOWKA)\b": (2, "PL"),
    r"\b(JALAN|TAMAN)\b": (2, "MY"),
    r"\b(KEMBALI(AN)?|PAJAK|PB ?1)\b": (2, "ID"),
    r"\bVAT\b": (1, "GB IE"),
    r"\bGST\b": (1, "AU CA IN MY NZ SG"),
    r"\d ?[AP]M\b": (1, "US CA AU IN MY PH"),
    r"\$": (1, "US CA AU NZ SG HK MX AR CL CO"),
    r"(?<![\d/])(0?[1-9]|1[0-2])/(1[3-9]|2\d|3[01])/(20)?\d\d(?![\d/])": (1, "US CA"),
    r"^(\w+ )?TAX( ?\d|:?$|:? ?\$)": (1, "US"),
    r"\b(SERVER|GUESTS?|GRATUITY|CHECK|CHK|BLVD|AVE|TIP)\b": (1, "US CA"),
}
_PRICE = re.compile(r"\d[.,]\d\d(?![\d.])")
# Receipts from these countries nearly always name their own currency or tax, so they lose a tie.
_SELDOM_SILENT = frozenset({"CA", "CH", "RO", "TW", "AR", "CL", "CO"})
_MONTH_FIRST = {"US", "CA"}
_YEAR_FIRST = {"CN", "JP", "KR"}


@lru_cache(maxsize=1)  # Each date and each amount of a receipt asks about the same page.
def guess_countries(page: str) -> frozenset[str]:
    """Return the likeliest countries. The hints only choose among those that the clues allow."""
    allowed = likely_countries(page)
    if len(allowed) == 1:
        return allowed
    scores = _hint_scores(without_accents(page).upper())
    if not allowed:
        allowed = frozenset(country for country, score in scores.items() if score >= _MIN_SCORE)
    best = max((scores[country] for country in allowed), default=0)
    countries = frozenset(country for country in allowed if scores[country] == best)
    return (countries - _SELDOM_SILENT or countries) if best else countries


def likely_date_order(page: str) -> Literal["dmy", "mdy"]:
    """Return month first for a North American receipt, and day first for any other."""
    countries = guess_countries(page)
    return "mdy" if countries and countries <= _MONTH_FIRST else "dmy"


def leads_with_year(page: str) -> bool:
    """Whether the receipt's country writes 26.04.03 for the third of April."""
    countries = guess_countries(page)
    return bool(countries) and countries <= _YEAR_FIRST


def _hint_scores(page: str) -> Counter[str]:
    scores: Counter[str] = Counter()
    for pattern, (score, countries) in _HINTS.items():
        if re.search(pattern, page, re.MULTILINE):
            scores.update(dict.fromkeys(countries.split(), score))
    scores.update(dict.fromkeys(_countries_of_places(page), _PLACE_SCORE))
    return scores


def _countries_of_places(page: str) -> set[str]:
    """Return the countries whose places are named, but not just before a price as a dish may be."""
    places = _places()
    lines = page.split("\n")
    countries = set()
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if _PRICE.search(f"{line} {following}"):
            continue
        words = re.findall("[A-Z]+", line)
        for length in range(1, _MAX_PLACE_WORDS + 1):
            names = (" ".join(words[start : start + length]) for start in range(len(words)))
            countries |= {places[name] for name in names if name in places}
    return countries


@cache
def _places() -> dict[str, str]:
    """Return the country of each place."""
    by_country = tomllib.loads(Path(__file__).with_name("places.toml").read_text("utf-8"))
    return {
        name.strip(): country for country, names in by_country.items() for name in names.split(",")
    }
