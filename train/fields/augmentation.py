"""Makes new receipts from old ones, so that the model learns layouts and not shops."""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from random import Random

from ...receipts.decoding.sums import TABLE_OF_SUM
from ...receipts.document import Box, Document
from ...receipts.encoding.layout import lay_out
from .datasets.examples import Example
from .marks import MarkedBox, moved
from .span_labels import find_spans, other_spellings

_WORD = re.compile(r"[A-Z]{2,}")
# A word that this many shops use, such as JALAN or SDN, is a real cue, and is seldom replaced.
_MIN_SHOPS_FOR_COMMON_WORD = 6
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
        self._rare_words = sorted(
            word
            for word, word_shops in shops.items()
            if len(word_shops) < _MIN_SHOPS_FOR_COMMON_WORD
        )
        self._common_words = set(shops).difference(self._rare_words)
        self._addresses = sorted({e.answers["address"] for e in examples if "address" in e.answers})
        self._other_lines = [
            box.text
            for example in examples
            for box in example.document.boxes
            if not _holds_an_answer(box, example)
        ]

    def __call__(self, example: Example, random: Random) -> Example:
        """Return a variation of `example`. Each kind of change is made or not at random."""
        if self._addresses and random.random() < 0.4:
            example = self._swap_address(example, random)
        if self._rare_words and self._other_lines and random.random() < 0.5:
            example = self._vary_heading(example, random)
        if self._rare_words and random.random() < 0.6:
            example = self._change_names(example, random)
        if (
            "date" in example.answers
            and "due_date" not in example.answers
            and random.random() < 0.5
        ):
            example = _change_date(example, random)
        if random.random() < 0.5:
            example = _drop_boxes(example, random)
        # Without one of its sums, a receipt would still print the lines that the sum is made of.
        removable = [name for name in example.answers if name not in TABLE_OF_SUM]
        if removable and random.random() < 0.06:
            example = _remove_field(example, random.choice(removable))
        return _distort(example, random)

    def _swap_address(self, example: Example, random: Random) -> Example:
        """Spread another receipt's address over the boxes that hold this one's."""
        address = example.answers.get("address", "")
        layout = lay_out(example.document)
        spans = find_spans(layout.text, address, "text") if layout and address else []
        lines = layout.boxes_of(*spans[0]) if layout and spans else []
        words = random.choice(self._addresses).split()
        printed = "".join(box.text for box in lines)
        fills_its_boxes = printed.replace(" ", "") == address.replace(" ", "")
        if not lines or not fills_its_boxes or len(words) < len(lines):
            return example
        cuts = [len(words) * index // len(lines) for index in range(len(lines) + 1)]
        texts = {
            line.corners: " ".join(words[start:stop])
            for line, (start, stop) in zip(lines, pairwise(cuts), strict=True)
        }
        boxes = tuple(
            Box(texts[box.corners], box.corners, box.page) if box.corners in texts else box
            for box in example.document.boxes
        )
        answers = example.answers | {"address": " ".join(words)}
        return replace(example, document=Document(boxes), answers=answers)

    def _vary_heading(self, example: Example, random: Random) -> Example:
        """Put a brand or a stray line over the company, or take its legal form away."""
        company = example.answers.get("company", "")
        boxes = list(example.document.boxes)
        index = next((i for i, box in enumerate(boxes) if company and company in box.text), None)
        if index is None or isinstance(boxes[index], MarkedBox):
            return example
        legal_form = _LEGAL_FORM.search(company)
        choice = random.random()
        if legal_form and legal_form.start() > 3 and choice < 0.2:
            bare_name = company[: legal_form.start()]
            return _rewrite(example, lambda text: text.replace(company, bare_name))
        if legal_form and choice < 0.7:
            heading = " ".join(random.choices(self._rare_words, k=random.randint(1, 3)))
            if random.random() < 0.25:
                labelled = random.choice(_OWNER_LABELS) + boxes[index].text
                boxes[index] = replace(boxes[index], text=labelled)
        else:
            heading = random.choice(self._other_lines)
        left, top, right, bottom = boxes[index].corners
        height = (bottom - top) * random.uniform(0.8, 1.5)
        middle = (left + right) / 2
        half_size = min(0.3 * height * len(heading), right - left)
        page_top = min(box.corners[1] for box in boxes) - 0.3 * height
        corners = (middle - half_size, page_top - height, middle + half_size, page_top)
        boxes.append(Box(heading, corners))
        return replace(example, document=Document(tuple(boxes)))

    def _change_names(self, example: Example, random: Random) -> Example:
        """Replace words of the company and the address, wherever they are printed."""

        def invent(word: str) -> str:
            if random.random() < 0.7:
                return random.choice(self._rare_words)
            return "".join(random.choices(string.ascii_uppercase, k=len(word)))

        words = _name_words(example)
        names = {
            word: invent(word)
            for word in words
            if random.random() < (0.08 if word in self._common_words else 0.8)
        }
        return _rewrite(example, lambda text: _WORD.sub(lambda m: names.get(m[0], m[0]), text))


def _name_words(example: Example) -> list[str]:
    """Return the words of the company and the address."""
    return _WORD.findall(" ".join(example.answers.get(key, "") for key in ("company", "address")))


def _rewrite(example: Example, change: Callable[[str], str]) -> Example:
    """Apply `change` to the text of every answer, and of every box that is in no table."""
    boxes = tuple(
        box if isinstance(box, MarkedBox) else Box(change(box.text), box.corners, box.page)
        for box in example.document.boxes
    )
    answers = {field: change(text) for field, text in example.answers.items()}
    return replace(example, document=Document(boxes), answers=answers)


def _change_date(example: Example, random: Random) -> Example:
    """Print another date, in another style, in place of the receipt's."""
    day = date(2005, 1, 1) + timedelta(days=random.randrange(35 * 365))
    printed = day.strftime(random.choice(_DATE_STYLES)).upper()
    if random.random() < 0.15:
        printed = re.sub(r"\b0(?=\d\D)", "", printed)
    old = example.answers["date"]
    others = other_spellings("\n".join(box.text for box in example.document.boxes), old)
    spellings = re.compile(
        "|".join(map(re.escape, sorted({old, *others}, key=lambda s: (-len(s), s))))
    )
    return _rewrite(example, lambda text: spellings.sub(printed, text))


def _holds_an_answer(box: Box, example: Example) -> bool:
    answers = example.answers.values()
    return isinstance(box, MarkedBox) or any(_holds_part_of(box, answer) for answer in answers)


def _holds_part_of(box: Box, answer: str) -> bool:
    text, answer = box.text.replace(" ", ""), answer.replace(" ", "")
    return answer in text or (len(text) > 3 and text in answer)


def _drop_boxes(example: Example, random: Random) -> Example:
    """Drop a few of the boxes that hold no answer."""
    share = random.uniform(0, 0.15)
    boxes = tuple(
        box
        for box in example.document.boxes
        if random.random() > share or _holds_an_answer(box, example)
    )
    return replace(example, document=Document(boxes or example.document.boxes))


def _remove_field(example: Example, field: str) -> Example:
    """Remove a field's answer and its boxes, so that the model learns that it can be absent."""
    answers = dict(example.answers)
    answer = answers.pop(field)
    boxes = tuple(
        box
        for box in example.document.boxes
        if not _holds_part_of(box, answer)
        and not (field == "total" and re.search(r"\d\.\d\d", box.text))
    )
    return replace(example, document=Document(boxes), answers=answers) if boxes else example


def _distort(example: Example, random: Random) -> Example:
    """Stretch and tilt the page, and move each box a little."""
    stretch = random.uniform(0.8, 1.25)
    spacing = random.uniform(0.9, 1.3)
    tilt = random.gauss(0, 0.006)

    def move(box: Box) -> Box:
        left, top, right, bottom = box.corners
        half_size = (bottom - top) / 2 * random.uniform(0.9, 1.1)
        middle = (top + bottom) / 2 * spacing + tilt * (left + right) / 2
        middle += random.gauss(0, 0.05) * half_size
        corners = (left * stretch, middle - half_size, right * stretch, middle + half_size)
        return moved(box, corners)

    return replace(example, document=Document(tuple(map(move, example.document.boxes))))
