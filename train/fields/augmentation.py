"""Makes new receipts from old ones, so that the model learns layouts and not shops."""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from random import Random

from ...receipts.document import Box, Document
from ...receipts.encoding.layout import lay_out
from .datasets.examples import Example
from .span_labels import find_spans

_WORD = re.compile(r"[A-Z]{2,}")
_COMMON = 6  # A word that this many shops use, such as JALAN or SDN, is evidence and stays.
_LEGAL_FORM = re.compile(r" ?(SDN\.? ?BHD\.?|BHD\.?|S/B)$")
_OWNER_LABELS = ("OWNED BY ", "OWNED BY: ", "OPERATED BY ", "MANAGED BY: ", "BY: ")
_DATE_STYLES = (
    *("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%Y"),
    *("%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %b %y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y"),
    "%Y%m%d",
)


class Augmenter:
    """Varies examples whose answers are spelt as printed. Boxes and answers change together."""

    def __init__(self, examples: Sequence[Example]) -> None:
        shops = defaultdict(set)
        for example in examples:
            for word in _name_words(example):
                shops[word].add(example.shop)
        self._rare = sorted(word for word, users in shops.items() if len(users) < _COMMON)
        self._common = set(shops).difference(self._rare)
        self._addresses = sorted({e.answers["address"] for e in examples if "address" in e.answers})
        self._strays = [
            box.text
            for example in examples
            for box in example.document.boxes
            if not any(_shows(box, answer) for answer in example.answers.values())
        ]

    def __call__(self, example: Example, random: Random) -> Example:
        if self._addresses and random.random() < 0.4:
            example = self._relocate(example, random)
        if self._rare and self._strays and random.random() < 0.5:
            example = self._vary_heading(example, random)
        if self._rare and random.random() < 0.6:
            example = self._rename(example, random)
        if "date" in example.answers and random.random() < 0.5:
            example = _redate(example, random)
        if random.random() < 0.5:
            example = _thin_out(example, random)
        if example.answers and random.random() < 0.06:
            example = _remove_field(example, random.choice(list(example.answers)))
        return _distort(example, random)

    def _relocate(self, example: Example, random: Random) -> Example:
        """Spread another receipt's address over the boxes that hold this one's."""
        address, layout = example.answers.get("address", ""), lay_out(example.document)
        spans = find_spans(layout.text, address, "text") if layout and address else []
        lines = layout.boxes_of(*spans[0]) if layout and spans else []
        words = random.choice(self._addresses).split()
        whole = "".join(box.text for box in lines).replace(" ", "") == address.replace(" ", "")
        if not lines or not whole or len(words) < len(lines):
            return example
        cuts = [len(words) * at // len(lines) for at in range(len(lines) + 1)]
        texts = {
            line.corners: " ".join(words[start:stop])
            for line, (start, stop) in zip(lines, pairwise(cuts), strict=True)
        }
        boxes = tuple(replace(b, text=texts.get(b.corners, b.text)) for b in example.document.boxes)
        return Example(
            example.name, Document(boxes), example.answers | {"address": " ".join(words)}
        )

    def _vary_heading(self, example: Example, random: Random) -> Example:
        """Put a brand or a stray line over the company, or take its legal form away."""
        company, boxes = example.answers.get("company", ""), list(example.document.boxes)
        at = next((at for at, box in enumerate(boxes) if company and company in box.text), None)
        if at is None:
            return example
        registered, choice = _LEGAL_FORM.search(company), random.random()
        if registered and registered.start() > 3 and choice < 0.2:
            return _rewrite(
                example, lambda text: text.replace(company, company[: registered.start()])
            )
        if registered and choice < 0.7:
            heading = " ".join(random.choices(self._rare, k=random.randint(1, 3)))
            if random.random() < 0.25:
                boxes[at] = replace(boxes[at], text=random.choice(_OWNER_LABELS) + boxes[at].text)
        else:
            heading = random.choice(self._strays)
        left, top, right, bottom = boxes[at].corners
        height, middle = (bottom - top) * random.uniform(0.8, 1.5), (left + right) / 2
        half = min(0.3 * height * len(heading), right - left)
        floor = min(box.corners[1] for box in boxes) - 0.3 * height
        boxes.append(Box(heading, (middle - half, floor - height, middle + half, floor)))
        return replace(example, document=Document(tuple(boxes)))

    def _rename(self, example: Example, random: Random) -> Example:
        def invent(word: str) -> str:
            if random.random() < 0.7:
                return random.choice(self._rare)
            return "".join(random.choices(string.ascii_uppercase, k=len(word)))

        words = _name_words(example)
        names = {
            word: invent(word)
            for word in words
            if random.random() < (0.08 if word in self._common else 0.8)
        }
        return _rewrite(example, lambda text: _WORD.sub(lambda m: names.get(m[0], m[0]), text))


def _name_words(example: Example) -> list[str]:
    return _WORD.findall(" ".join(example.answers.get(key, "") for key in ("company", "address")))


def _rewrite(example: Example, change: Callable[[str], str]) -> Example:
    boxes = tuple(Box(change(box.text), box.corners, box.page) for box in example.document.boxes)
    answers = {field: change(text) for field, text in example.answers.items()}
    return Example(example.name, Document(boxes), answers)


def _redate(example: Example, random: Random) -> Example:
    day = date(2005, 1, 1) + timedelta(days=random.randrange(35 * 365))
    printed = day.strftime(random.choice(_DATE_STYLES)).upper()
    if random.random() < 0.15:
        printed = re.sub(r"\b0(?=\d\D)", "", printed)
    return _rewrite(example, lambda text: text.replace(example.answers["date"], printed))


def _shows(box: Box, answer: str) -> bool:
    text, answer = box.text.replace(" ", ""), answer.replace(" ", "")
    return answer in text or (len(text) > 3 and text in answer)


def _thin_out(example: Example, random: Random) -> Example:
    share = random.uniform(0, 0.15)
    boxes = tuple(
        box
        for box in example.document.boxes
        if random.random() > share or any(_shows(box, text) for text in example.answers.values())
    )
    return replace(example, document=Document(boxes or example.document.boxes))


def _remove_field(example: Example, field: str) -> Example:
    """Teaches that a field can be absent."""
    answers = dict(example.answers)
    answer = answers.pop(field)
    boxes = tuple(
        box
        for box in example.document.boxes
        if not _shows(box, answer) and not (field == "total" and re.search(r"\d\.\d\d", box.text))
    )
    return Example(example.name, Document(boxes), answers) if boxes else example


def _distort(example: Example, random: Random) -> Example:
    stretch, spacing = random.uniform(0.8, 1.25), random.uniform(0.9, 1.3)
    tilt = random.gauss(0, 0.006)

    def move(box: Box) -> Box:
        left, top, right, bottom = box.corners
        half = (bottom - top) / 2 * random.uniform(0.9, 1.1)
        middle = (top + bottom) / 2 * spacing + tilt * (left + right) / 2
        middle += random.gauss(0, 0.05) * half
        corners = (left * stretch, middle - half, right * stretch, middle + half)
        return Box(box.text, corners, box.page)

    return replace(example, document=Document(tuple(map(move, example.document.boxes))))
