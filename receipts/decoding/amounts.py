"""Reads a printed amount as a number."""

import re
from decimal import Decimal

from .currencies import is_currency

# Such as "2 480,00". With a decimal point, the 2 of "2 480.00" is more often a quantity.
SPACED_AMOUNT = re.compile(r"(?<![\d.,:/])[1-9]\d{0,2}(?: \d{3}){1,2},\d\d(?!\d)")

_MAX_LENGTH = 64
_LETTER = r"[^\W\d]"
DASH = r"[-\N{MINUS SIGN}\N{EN DASH}]"
_PLAIN = re.compile(r"\d+(\.\d\d?)?")
_NUMBER = re.compile(r"\d*[.,]?\d+(?:[.,'\N{RIGHT SINGLE QUOTATION MARK}]\d+|\s\d{3})*")
# Three digits after a mark are a group of thousands, unless what is before it rules that out.
_THREE_DECIMALS = re.compile(
    r"(?:0*|\d{4,})[.,]\d{3}"  # 0.500 or 1234.500
    r"|\d+(?:,\d+)+\.\d{3}"  # 1,234.500
    r"|\d+(?:\.\d+)+,\d{3}"  # 1.234,500
)
# OCR may read both marks of 1,900.00 as the same.
_GROUPS_AND_CENTS = re.compile(r"(?:\d+(?:[.,]\d{3})*)?[.,]\d\d")
_GROUPS = re.compile(r"\d+(?:[.,]\d{3})+")
_NEGATIVE = re.compile(
    rf"^\D*{DASH}"  # -9.00
    rf"|\d(?:{DASH}(?: ?[$€£])?| ?CR)$"  # 9.00- or 9.00 CR
    r"|^[^\d)]*\(.*\d\D*\)"  # (9.00)
)
_SEPARATING_DASH = re.compile(
    rf"(?<={_LETTER})-(?={_LETTER})"  # SUB-TOTAL
    rf"|(?<![\d.,]){DASH}{{2,}}|{DASH}{{3,}}"  # TOTAL-----9.00
    r"|(?<=:)-(?= )"  # TOTAL:- 9.00
)
_DASH_AFTER_LABEL = re.compile(rf"(?<!{_LETTER})(?P<label>{_LETTER}+\)?) ?{DASH}(?= )")


def read_amount(text: str) -> Decimal | None:
    """Return the one amount in a text, or `None` if it holds no number or several."""
    if len(text) > _MAX_LENGTH:
        return None
    if _PLAIN.fullmatch(text):
        return Decimal(text)
    text = re.sub(r"(?<=\d) ?([.,]) ?(?=\d)", r"\1", text)  # OCR reads "12.50" as "12. 50".
    text = re.sub(rf"(?<={_LETTER})\.", " ", text)  # The stop in "Rs.50" is no decimal point.
    text = re.sub(r"(?<=\d)([.,])-+", r"\g<1>00", text)  # "14,-" is 14.00.
    numbers = _NUMBER.findall(text)
    if len(numbers) != 1:
        return None
    amount = _parse_number(re.sub(r"[^\d.,]", "", numbers[0]))
    is_negative = _NEGATIVE.search(without_separating_dashes(text))
    return -amount if amount and is_negative else amount


def without_separating_dashes(text: str) -> str:
    """Return the text with a space for each dash that is punctuation and no minus sign.

    The dash of `TOTAL - 9.00` is punctuation. Those of `TOTAL -9.00`, `TOTAL: - 9.00` and
    `RM - 9.00` are signs.
    """

    def after_label(match: re.Match[str]) -> str:
        return match[0] if is_currency(match["label"]) else f"{match[0][:-1]} "

    text = _SEPARATING_DASH.sub(lambda match: " " * len(match[0]), text)
    return _DASH_AFTER_LABEL.sub(after_label, text)


def _parse_number(number: str) -> Decimal | None:
    """Parse digits with a decimal mark, marks between groups of thousands, or both."""
    if _PLAIN.fullmatch(number):
        return Decimal(number)
    if _THREE_DECIMALS.fullmatch(number):
        integer_part = re.sub("[.,]", "", number[:-4])
        return Decimal(f"{integer_part}.{number[-3:]}")
    if _GROUPS_AND_CENTS.fullmatch(number):
        return Decimal(f"0{re.sub('[.,]', '', number[:-3])}.{number[-2:]}")
    if _GROUPS.fullmatch(number):
        return Decimal(re.sub("[.,]", "", number))
    from price_parser import Price  # It takes 25 ms to import, and most amounts do without.

    return Price.fromstring(number).amount
