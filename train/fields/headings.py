"""Gives real receipts new headings, so that a model cannot learn a few hundred shops by heart."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from statistics import median

from ...receipts.document import Box, Document
from .datasets.examples import Example
from .generated.wording import Wording
from .marks import MarkedBox, moved

_HEADING_BOXES = 6


class HeadingMixer:
    """Recombines the names and the other heading lines of `examples`, which are in capitals."""

    def __init__(self, examples: Sequence[Example]) -> None:
        one_per_shop = {e.shop: e for e in examples if "company" in e.answers}.values()
        # In Malaysia the answer is the registered name, which is told by its legal form.
        names = (example.answers["company"] for example in one_per_shop)
        self._names = sorted({name for name in names if not _is_registered(name)})
        self._other_lines = sorted(
            {box.text for example in one_per_shop for box in _other_heading_boxes(example)}
        )

    def __call__(self, example: Example, random: Random) -> Example:
        """Return `example` with each kind of change made or not at random."""
        company = example.answers.get("company")
        if not company or not self._names:
            return example
        if not _is_registered(company) and random.random() < 0.45:
            example = _with_company(example, self._invent_name(random))
        # The line above a registered name is most often the brand, which is no part of it.
        if not _is_registered(company) and random.random() < 0.2:
            example = _stack_name(example, random)
        if self._other_lines and random.random() < 0.35:
            example = _add_line_by_name(example, random.choice(self._other_lines), random)
        if "address" in example.answers and random.random() < 0.1:
            example = _with_buyer_on_top(example, self._invent_buyer(random), random)
        return example

    def _invent_buyer(self, random: Random) -> list[str]:
        """Return the lines of a captioned block that names a buyer."""
        wording = Wording(random)
        name = self._invent_name(random)
        if random.random() < 0.6:
            name = f"{name} {wording('legal')}"
        return [
            line.upper() for line in (wording("bill_to"), name, wording("street"), wording("town"))
        ]

    def _invent_name(self, random: Random) -> str:
        """Return another shop's name, or the start of one name with the end of another."""
        first, second = (random.choice(self._names).split() for _ in range(2))
        if random.random() < 0.5:
            return " ".join(first)
        return " ".join([*first[: random.randint(1, 2)], second[-1]])


def _is_registered(name: str) -> bool:
    return "BHD" in name or "S/B" in name


def _other_heading_boxes(example: Example) -> list[Box]:
    """Return the boxes at the top that are no part of an answer: slogans, titles, misread logos."""
    top = sorted(example.document.boxes, key=lambda box: (box.page, box.corners[1]))
    answers = [answer.replace(" ", "") for answer in example.answers.values()]
    return [
        box
        for box in top[:_HEADING_BOXES]
        if not _is_registered(box.text)
        and not any(a in (text := box.text.replace(" ", "")) or text in a for a in answers)
    ]


def _name_box(example: Example) -> Box | None:
    """Return the highest box that holds the whole name of the company."""
    boxes = [box for box in example.document.boxes if example.answers["company"] in box.text]
    box = min(boxes, key=lambda box: (box.page, box.corners[1]), default=None)
    return None if isinstance(box, MarkedBox) else box


def _with_company(example: Example, name: str) -> Example:
    """Print `name` wherever the company's is, in boxes that grow or shrink about their middles."""
    old = example.answers["company"]
    if _name_box(example) is None or len(old) < 3:
        return example

    def renamed(box: Box) -> Box:
        text = box.text.replace(old, name).replace(old.replace(" ", ""), name.replace(" ", ""))
        if text == box.text or isinstance(box, MarkedBox):
            return box
        left, top, right, bottom = box.corners
        growth = (right - left) * (min(len(text) / len(box.text), 1.5) - 1) / 2
        return Box(text, (left - growth, top, right + growth, bottom), box.page)

    answers = {key: text.replace(old, name) for key, text in example.answers.items()}
    boxes = tuple(map(renamed, example.document.boxes))
    return replace(example, document=Document(boxes), answers=answers)


def _stack_name(example: Example, random: Random) -> Example:
    """Break the name over two lines, as a logo or a narrow till does."""
    box = _name_box(example)
    words = example.answers["company"].split()
    if box is None or box.text != " ".join(words) or len(words) < 2:
        return example
    cut = random.randint(1, len(words) - 1)
    left, top, right, bottom = box.corners
    step = 1.1 * (bottom - top)

    def line(text: str, rise: float) -> Box:
        margin = (right - left) * (1 - len(text) / len(box.text)) / 2
        return Box(text, (left + margin, top - rise, right - margin, bottom - rise), box.page)

    others = [other for other in _with_room_above(example, box, top, step) if other is not box]
    lines = line(" ".join(words[:cut]), step), line(" ".join(words[cut:]), 0)
    return replace(example, document=Document((*lines, *others)))


def _add_line_by_name(example: Example, text: str, random: Random) -> Example:
    """Print a line that is no answer just above the name, or just below it."""
    box = _name_box(example)
    if box is None:
        return example
    left, top, right, bottom = box.corners
    height = (bottom - top) * random.uniform(0.6, 1.4)
    level = random.choice([top, bottom])
    half_width = 0.25 * height * min(len(text), 40)
    middle = (left + right) / 2
    corners = (middle - half_width, level - 1.1 * height, middle + half_width, level - 0.1 * height)
    others = _with_room_above(example, box, level, 1.2 * height)
    return replace(example, document=Document((Box(text, corners, box.page), *others)))


def _with_buyer_on_top(example: Example, lines: Sequence[str], random: Random) -> Example:
    """Print a buyer above all else, so that the model learns not to take the first name it sees."""
    boxes = example.document.boxes
    left = min(box.corners[0] for box in boxes)
    height = median(box.corners[3] - box.corners[1] for box in boxes)
    top = min(box.corners[1] for box in boxes) - height * (1.3 * len(lines) + random.uniform(0, 2))
    block = []
    for text in lines:
        block.append(Box(text, (left, top, left + 0.5 * height * len(text), top + height)))
        top += 1.3 * height
    return replace(example, document=Document((*block, *boxes)))


def _with_room_above(example: Example, anchor: Box, level: float, height: float) -> list[Box]:
    """Return the boxes, with all that are above `level` on the page of `anchor` moved up."""
    boxes = []
    for box in example.document.boxes:
        left, top, right, bottom = box.corners
        is_above = box.page == anchor.page and (top + bottom) / 2 < level
        boxes.append(moved(box, (left, top - height, right, bottom - height)) if is_above else box)
    return boxes
