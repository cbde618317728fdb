"""Notices a card slip on which the tip and the real total are left to be written by hand."""

import re
from itertools import groupby

from ..encoding.layout import Layout

# A label, and then a blank or what OCR made of handwriting. A table of suggested tips has a %.
_TIP_LINE = re.compile(r"\W*(ADD(ITIONAL)? )?(TIP|GRATUITY)\b[^%]{0,24}", re.IGNORECASE)
_TOTAL_LINE = re.compile(r"\W*(GRAND )?TOTAL\b[^%]{0,24}", re.IGNORECASE)


def has_later_tip_and_total(layout: Layout, amount: str) -> bool:
    """Whether a line for a tip, and then one for a total, follow the last print of `amount`."""
    digits = amount.strip("$€£ ")
    numbered = zip(layout.line.tolist(), layout.boxes, strict=True)
    has_tip = has_total = False
    for _, boxes in groupby(numbered, key=lambda pair: pair[0]):
        line = " ".join(box.text for _, box in boxes)
        if digits in line:
            has_tip = has_total = False
        elif _TIP_LINE.fullmatch(line):
            has_tip = True
        elif has_tip and _TOTAL_LINE.fullmatch(line):
            has_total = True
    return has_total
