"""The endless, varied stream of labelled documents that field extraction trains on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

from ...base.errors import InputError
from ...receipts.decoding.values import Kind
from ...receipts.document import Box, Document
from ...receipts.encoding import features
from .augmentation import Augmenter
from .datasets.examples import Example
from .datasets.sroie import FIELDS
from .generated import generate
from .ocr_noise import abridge, misread, renumber, roughen
from .span_labels import Span, find_spans, respell


@dataclass(frozen=True, slots=True)
class Labelled:
    """One receipt's inputs, and for each field the right spans: `[]` absent, `None` unknown."""

    inputs: features.Inputs
    blank: list[bool]
    spans: list[list[Span] | None]


class ExampleStream:
    """`generated` is the share of made-up documents. `unfound` lists the answers left out."""

    def __init__(
        self, examples: Sequence[Example], kinds: Mapping[str, Kind], version: int, generated: float
    ) -> None:
        self._kinds, self._version, self._generated = kinds, version, generated
        self._codes = [name for name in kinds.keys() - FIELDS if kinds[name] == "text"]
        self._codes.sort()
        spelt = [respell(_in_capitals(example), kinds, version) for example in examples]
        self.unfound = [
            (example, name)
            for example, (_, missing) in zip(examples, spelt, strict=True)
            for name in sorted(missing)
        ]
        self._real = [pair for pair in spelt if any(b.text.strip() for b in pair[0].document.boxes)]
        if not any(example.answers for example, _ in self._real):
            raise InputError("none of the answers is in its document's text")
        self._augment = Augmenter([example for example, _ in self._real])
        # One shop has 45 receipts and most have one; the root of its count is what a shop weighs.
        visits = Counter(example.shop for example, _ in self._real)
        self._weights = [visits[e.shop] ** -0.5 if e.shop else 1 for e, _ in self._real]

    def draw(self, random: Random) -> Labelled:
        if random.random() < self._generated:
            example, unknown = generate(random), self._kinds.keys() - FIELDS
        else:
            ((example, unknown),) = random.choices(self._real, self._weights)
            example = self._augment(renumber(example, self._codes, random), random)
            example = abridge(example, random)
        layout = features.layout_for(roughen(example.document, random), self._version)
        if layout is None:
            return self.draw(random)
        spans: list[list[Span] | None] = []
        for name, kind in self._kinds.items():
            if name in example.answers:
                spans.append(find_spans(layout.text, example.answers[name], kind) or None)
            else:
                spans.append(None if name in unknown else [])
        inputs = features.encode(layout, self._version)
        inputs["characters"] = misread(inputs["characters"], random)
        return Labelled(inputs, [character == " " for character in layout.text], spans)


def _in_capitals(example: Example) -> Example:
    """Also on the level, since augmentation moves `corners` alone."""
    boxes = (Box(b.text.upper(), b.upright or b.corners, b.page) for b in example.document.boxes)
    answers = {name: text.upper() for name, text in example.answers.items()}
    return replace(example, document=Document(tuple(boxes)), answers=answers)
