"""The codes by which a model sees characters. They have no letter case or accents."""

import unicodedata
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .layout import Layout

# Printable ASCII follows these three codes, without its lower-case letters.
UNKNOWN, END_OF_BOX, END_OF_LINE = 0, 1, 2
_SYMBOLS = [chr(point) for point in range(32, 127) if not chr(point).islower()]
_CODES = {symbol: code for code, symbol in enumerate(_SYMBOLS, 3)}
ALPHABET = len(_CODES) + 3

# From feature version 3 on, the letters of other scripts share this many further codes.
_OTHER_SCRIPT_CODES = 251
_TO_ASCII_SIGNS = str.maketrans("€£¥₹\N{RIGHT SINGLE QUOTATION MARK}", "$$$$'")
# OCR cannot tell these Greek and Cyrillic capitals from Latin ones.
_TO_LATIN = str.maketrans("ΑΒΕΖΗΙΚΜΝΟΡΤΥΧАВЕКМНОРСТХ", "ABEZHIKMNOPTYXABEKMHOPCTX")  # noqa: RUF001


def alphabet_size(version: int) -> int:
    """Return how many codes there are in this feature version."""
    return ALPHABET + _OTHER_SCRIPT_CODES if version > 2 else ALPHABET


def character_codes(layout: Layout, version: int) -> NDArray[np.int64]:
    """Return the text's codes. The space after each box says whether its line ends there."""
    text = layout.text.translate(_TO_ASCII_SIGNS) if version > 1 else layout.text
    code_of = _code_in_any_script if version > 2 else character_code
    codes = np.fromiter(map(code_of, text), dtype=np.int64, count=len(text))
    box_ends = np.cumsum(np.bincount(layout.character_box)) - 1
    codes[box_ends] = np.where(layout.line_breaks[1:], END_OF_LINE, END_OF_BOX)
    return codes


@lru_cache(maxsize=4096)
def character_code(character: str) -> int:
    """Return the code of a character that is ASCII but for its accent, or else `UNKNOWN`."""
    return _CODES.get(_plain_capital(character), UNKNOWN)


@lru_cache(maxsize=4096)
def _code_in_any_script(character: str) -> int:
    capital = _plain_capital(character).translate(_TO_LATIN)
    if capital.isalpha() and capital not in _CODES:
        return ALPHABET + ord(capital) % _OTHER_SCRIPT_CODES
    return _CODES.get(capital, UNKNOWN)


def _plain_capital(character: str) -> str:
    return unicodedata.normalize("NFKD", character)[0].upper()[0]
