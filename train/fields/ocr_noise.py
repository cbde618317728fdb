"""What a camera and an OCR engine do to a receipt's boxes.

Letter case needs nothing here, as the model never sees it.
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
from ...receipts.encoding import features
from .datasets.examples import Example

_LOOKALIKES = ("O0DQ", "I1L|!", "S5$", "B8", "Z2", "G6C", ".,", "EF", "UV", "MNH", ":;", "/7")
_CODES = [[features.character_code(letter) for letter in group] for group in _LOOKALIKES]
_SLIP = np.arange(features.ALPHABET)[:, None].repeat(4, axis=1)
for _group in _CODES:
    for _code in _group:
        _SLIP[_code] = np.resize([other for other in _group if other != _code], 4)


def add_ocr_noise(document: Document, random: Random) -> Document:
    boxes = [Box(box.text, box.upright or box.corners, box.page) for box in document.boxes]
    if random.random() < 0.25:
        boxes = [part for box in boxes for part in _split(box, random)]
    if random.random() < 0.2:
        boxes = _merged(boxes, random)
    if (share := random.choice([0, 0, 0, 0, 0.1, 0.4, 1, 1])) > 0:
        boxes = [_without_spaces(box, share, random) for box in boxes]
    if random.random() < 0.5:
        boxes = _photographed(boxes, random)
    return Document(tuple(boxes))


def misread(characters: np.ndarray, random: Random) -> np.ndarray:
    """Character codes, some swapped for ones that look alike. Places, and so labels, stay."""
    generator = np.random.default_rng(random.getrandbits(32))
    slips = generator.random(len(characters)) < random.choice([0, 0, 0.01, 0.04])
    others = _SLIP[characters, generator.integers(4, size=len(characters))]
    return np.where(slips, others, characters)


def change_digits(example: Example, fields: Collection[str], random: Random) -> Example:
    """Gives these fields other digits, or a few documents' numbers would be learnt by heart."""
    for name in fields:
        old = example.answers.get(name, "")
        if len(old) > 3 and random.random() < 0.7:
            new = re.sub(r"\d", lambda _: random.choice(string.digits), old)
            boxes = (replace(b, text=b.text.replace(old, new)) for b in example.document.boxes)
            answers = {key: text.replace(old, new) for key, text in example.answers.items()}
            example = Example(example.name, Document(tuple(boxes)), answers)
    return example


def drop_lines(example: Example, random: Random) -> Example:
    """Cuts out a band of lines that holds no answer, so that any line may come to follow any."""
    boxes = example.document.boxes
    if random.random() > 0.3 or any(box.page > 1 for box in boxes):
        return example
    answers = [answer.replace(" ", "") for answer in example.answers.values()]

    def is_kept(box: Box) -> bool:
        text = box.text.replace(" ", "")
        return any(answer in text or (len(text) > 2 and text[:12] in answer) for answer in answers)

    kept = sorted(box.corners[1::2] for box in boxes if is_kept(box))
    bands = [(above[1], below[0]) for above, below in pairwise(kept) if below[0] > above[1]]
    if not bands:
        return example
    top, bottom = random.choice(bands)
    cut = (bottom - top) * random.uniform(0.3, 0.9)

    def raised(box: Box) -> Box:
        left, upper, right, lower = box.corners
        by = cut * (upper + lower > 2 * top)
        return Box(box.text, (left, upper - by, right, lower - by))

    left = (b for b in boxes if b.corners[1] >= top + cut or sum(b.corners[1::2]) <= 2 * top)
    return replace(example, document=Document(tuple(map(raised, left))))


def _split(box: Box, random: Random) -> list[Box]:
    spaces = [at for at, character in enumerate(box.text) if character == " "]
    if not spaces or random.random() > 0.25:
        return [box]
    at, (left, top, right, bottom) = random.choice(spaces), box.corners
    step = (right - left) / len(box.text)
    more = step * random.uniform(0.3, 1)
    return [
        Box(box.text[:at], (left - more, top, left + at * step - more, bottom), box.page),
        Box(box.text[at:], (left + (at + 1) * step + more, top, right + more, bottom), box.page),
    ]


def _merged(boxes: list[Box], random: Random) -> list[Box]:
    """Some engines give a whole row as one box."""
    share, merged = random.choice([0.3, 1]), boxes[:1]
    for box in boxes[1:]:
        last = merged[-1]
        (left, top, right, bottom), (start, upper, end, lower) = last.corners, box.corners
        level = last.page == box.page and abs(top + bottom - upper - lower) < 0.6 * (bottom - top)
        if level and start > right and random.random() < share:
            corners = (left, min(top, upper), end, max(bottom, lower))
            merged[-1] = Box(f"{last.text} {box.text}", corners, box.page)
        else:
            merged.append(box)
    return merged


def _without_spaces(box: Box, share: float, random: Random) -> Box:
    text = re.sub(" ", lambda _: " " * (random.random() >= share), box.text)
    return Box(text, box.corners, box.page)


def _photographed(boxes: list[Box], random: Random) -> list[Box]:
    """Turned a little, curled, nearer at one end, and boxed by an unsteady hand."""
    turn, nearer = cmath.exp(1j * random.gauss(0, 0.03)), random.gauss(0, 0.1)
    shear, unsteady = random.gauss(0, 0.015), random.uniform(0, 0.08)
    curl = random.gauss(0, 0.05)
    width, height = (max(box.corners[side] for box in boxes) or 1 for side in (2, 3))

    def seen(box: Box) -> Box:
        left, top, right, bottom = box.corners
        size = 1 + nearer * min(max(top / height - 0.5, -1), 1)
        x, y = ((left + right - width) / 2) * size, (top + bottom) / 2
        y += curl * x * min(max(top / height - 0.5, -1), 1)
        middle = complex(x + shear * y, y + random.gauss(0, unsteady) * (bottom - top)) * turn
        wide = (right - left) * size / 2
        tall = (bottom - top) * size * random.gauss(1, unsteady) / 2 + wide * abs(turn.imag)
        corners = (middle.real - wide, middle.imag - tall, middle.real + wide, middle.imag + tall)
        return Box(box.text, corners, box.page)

    return [seen(box) for box in boxes]
