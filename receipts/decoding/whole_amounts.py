"""Widens a span to the whole of its amount. The model may pick only the digits, or some of them."""

import re
from dataclasses import replace

from ..encoding.layout import Layout
from .amounts import DASH
from .choice import Choice

_MAX_REACH = 40  # In characters, from the span.
_CURRENCY = r"(?:[$€£¥₹]|[A-Z]{2,3}\$?)"
# The groups of thousands before a span that starts within its number.
_GROUPS_BEFORE = re.compile(r"(?<![\d.,])\d{1,3}(?P<mark>[.,'])(?:\d{3}(?P=mark))*\d{0,2}$")
_WELL_GROUPED = re.compile(r"\d{1,3}(?:[.,']\d{3})+(?:[.,]\d\d)?")
# A dash with a space after it is a sign only where no caption leads up to it.
_MINUS_BEFORE = re.compile(rf"(?:(?<![\w-]){DASH}|(?:^|(?<=: )){DASH} )(?:{_CURRENCY} ?)?$")
_MINUS_AFTER = re.compile(rf"{DASH}(?![\d-])| ?CR\b")
_BRACKET_BEFORE = re.compile(rf"\((?:{_CURRENCY} ?)?$")


def whole_amount(layout: Layout, choice: Choice, takes_brackets: bool = True) -> Choice:
    """Return the choice with all of its digits and its sign, within its own box.

    With `takes_brackets`, `($9.00)` is negative too.
    """
    box = layout.character_box[choice.start]
    box_start, box_stop = layout.character_box.searchsorted([box, box + 1]).tolist()
    before = layout.text[max(box_start, choice.start - _MAX_REACH) : choice.start]
    after = layout.text[choice.stop : min(box_stop, choice.stop + _MAX_REACH)]
    text = layout.text[choice.start : choice.stop]

    groups = _GROUPS_BEFORE.search(before)
    if groups and _WELL_GROUPED.fullmatch(groups[0] + text):
        choice = replace(choice, start=choice.start - len(groups[0]))
        before = before[: groups.start()]

    bracket = _BRACKET_BEFORE.search(before)
    if takes_brackets and bracket and after.startswith(")"):
        return replace(choice, start=choice.start - len(bracket[0]), stop=choice.stop + 1)
    if minus := _MINUS_BEFORE.search(before):
        return replace(choice, start=choice.start - len(minus[0]))
    if minus := _MINUS_AFTER.match(after):
        return replace(choice, stop=choice.stop + len(minus[0]))
    return choice
