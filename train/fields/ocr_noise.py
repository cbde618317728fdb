"""Imitates what a camera and an OCR engine do to a receipt's boxes.

Letter case is left alone, as the model never sees it.
"""

import cmath
import re
import string
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np

from ...receipts.document import Box, Document
from ...receipts.encoding.characters import alphabet_size, character_code
from ...receipts.encoding.features import FEATURE_VERSION
from .datasets.examples import Example
from .marks import MarkedBox, marked_box, marks_of, moved

_LOOKALIKES = ("O0DQ", "I1L|!", "S5$", "B8", "Z2", "G6C", ".,", "EF", "UV", "MNH", ":;", "/7")
_SUBSTITUTES_PER_CHARACTER = 4


def _substitution_table() -> np.ndarray:
    """Return, for each character code, the codes that OCR may read it as: itself, for most."""
    table = np.arange(alphabet_size(FEATURE_VERSION))[:, None].repeat(
        _SUBSTITUTES_PER_CHARACTER, axis=1
    )
    for group in _LOOKALIKES:
        codes = [character_code(letter) for letter in group]
        for code in codes:
            others = [other for other in codes if other != code]
            table[code] = np.resize(others, _SUBSTITUTES_PER_CHARACTER)
    return table


_SUBSTITUTES = _substitution_table()


def add_ocr_noise(document: Document, random: Random) -> Document:
    """Split or merge the document's boxes, drop its spaces, and bend its page, all at random."""
    boxes = [
        replace(box, corners=box.upright, upright=None) if box.upright else box
        for box in document.boxes
    ]
    if random.random() < 0.25:
        boxes = [part for box in boxes for part in _split_at_a_space(box, random)]
    if random.random() < 0.2:
        boxes = _merge_along_rows(boxes, random)
    lost_space_share = random.choice([0, 0, 0, 0, 0.1, 0.4, 1, 1])
    if lost_space_share:
        boxes = [_drop_spaces(box, lost_space_share, random) for box in boxes]
    if random.random() < 0.5:
        boxes = _photograph(boxes, random)
    return Document(tuple(boxes))


def misread(characters: np.ndarray, random: Random) -> np.ndarray:
    """Swap some character codes for ones that look alike. Offsets stay, and so do the labels."""
    generator = np.random.default_rng(random.getrandbits(32))
    is_misread = generator.random(len(characters)) < random.choice([0, 0, 0.01, 0.04])
    choices = generator.integers(_SUBSTITUTES_PER_CHARACTER, size=len(characters))
    return np.where(is_misread, _SUBSTITUTES[characters, choices], characters)


def change_digits(example: Example, fields: Collection[str], random: Random) -> Example:
    """Give these fields other digits, so that a few documents' numbers are not learnt by heart."""
    for name in fields:
        old = example.answers.get(name, "")
        if len(old) > 3 and random.random() < 0.7:
            new = re.sub(r"\d", lambda _: random.choice(string.digits), old)
            # The length stays, and so do the marks.
            boxes = (replace(b, text=b.text.replace(old, new)) for b in example.document.boxes)
            answers = {key: text.replace(old, new) for key, text in example.answers.items()}
            example = replace(example, document=Document(tuple(boxes)), answers=answers)
    return example


def drop_lines(example: Example, random: Random) -> Example:
    """Sometimes cut out a band of lines that holds no answer, so that any line may follow any."""
    boxes = example.document.boxes
    if random.random() > 0.3 or any(box.page > 1 for box in boxes):
        return example
    answers = [answer.replace(" ", "") for answer in example.answers.values()]

    def holds_an_answer(box: Box) -> bool:
        text = box.text.replace(" ", "")
        return isinstance(box, MarkedBox) or any(
            answer in text or (len(text) > 2 and text[:12] in answer) for answer in answers
        )

    answer_rows = sorted((box.corners[1], box.corners[3]) for box in boxes if holds_an_answer(box))
    gaps = [(bottom, top) for (_, bottom), (top, _) in pairwise(answer_rows) if top > bottom]
    if not gaps:
        return example
    gap_top, gap_bottom = random.choice(gaps)
    cut_height = (gap_bottom - gap_top) * random.uniform(0.3, 0.9)

    remaining = []
    for box in boxes:
        left, top, right, bottom = box.corners
        if (top + bottom) / 2 <= gap_top:
            remaining.append(box)
        elif top >= gap_top + cut_height:
            remaining.append(
                replace(box, corners=(left, top - cut_height, right, bottom - cut_height))
            )
    return replace(example, document=Document(tuple(remaining)))


def _split_at_a_space(box: Box, random: Random) -> list[Box]:
    spaces = [offset for offset, character in enumerate(box.text) if character == " "]
    if not spaces or random.random() > 0.25:
        return [box]
    offset = random.choice(spaces)
    left, top, right, bottom = box.corners
    character_width = (right - left) / len(box.text)
    shift = character_width * random.uniform(0.3, 1)  # The two parts move apart.
    first = (left - shift, top, left + offset * character_width - shift, bottom)
    second = (left + (offset + 1) * character_width + shift, top, right + shift, bottom)
    marks = marks_of(box)
    return [
        marked_box(box.text[:offset], marks[:offset], first, box.page),
        marked_box(box.text[offset:], marks[offset:], second, box.page),
    ]


def _merge_along_rows(boxes: list[Box], random: Random) -> list[Box]:
    """Join boxes that lie side by side, as some engines give a whole row as one box."""
    share = random.choice([0.3, 1])
    merged = boxes[:1]
    for box in boxes[1:]:
        last = merged[-1]
        left, top, right, bottom = last.corners
        next_left, next_top, next_right, next_bottom = box.corners
        is_level = abs(top + bottom - next_top - next_bottom) < 0.6 * (bottom - top)
        if last.page == box.page and is_level and next_left > right and random.random() < share:
            corners = (left, min(top, next_top), next_right, max(bottom, next_bottom))
            marks = (*marks_of(last), None, *marks_of(box))
            merged[-1] = marked_box(f"{last.text} {box.text}", marks, corners, box.page)
        else:
            merged.append(box)
    return merged


def _drop_spaces(box: Box, share: float, random: Random) -> Box:
    if " " not in box.text:
        return box
    kept = [i for i, letter in enumerate(box.text) if letter != " " or random.random() >= share]
    marks = marks_of(box)
    text = "".join(box.text[i] for i in kept)
    return marked_box(text, [marks[i] for i in kept], box.corners, box.page)


def _photograph(boxes: list[Box], random: Random) -> list[Box]:
    """Return the boxes with a little rotation, perspective, shear, curl and jitter."""
    rotation = cmath.exp(1j * random.gauss(0, 0.03))  # Points are complex numbers, x + iy.
    perspective = random.gauss(0, 0.1)
    shear = random.gauss(0, 0.015)
    jitter = random.uniform(0, 0.08)
    curl = random.gauss(0, 0.05)
    page_width = max(box.corners[2] for box in boxes) or 1
    page_height = max(box.corners[3] for box in boxes) or 1

    def transform(box: Box) -> Box:
        left, top, right, bottom = box.corners
        from_middle = min(max(top / page_height - 0.5, -1), 1)
        scale = 1 + perspective * from_middle
        x = (left + right - page_width) / 2 * scale
        y = (top + bottom) / 2 + curl * x * from_middle
        centre = complex(x + shear * y, y + random.gauss(0, jitter) * (bottom - top)) * rotation
        half_width = (right - left) * scale / 2
        half_height = (bottom - top) * scale * random.gauss(1, jitter) / 2
        half_height += half_width * abs(rotation.imag)  # An upright box around tilted text.
        x, y = centre.real, centre.imag
        corners = (x - half_width, y - half_height, x + half_width, y + half_height)
        return moved(box, corners)

    return [transform(box) for box in boxes]
