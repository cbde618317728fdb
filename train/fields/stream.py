"""The endless, varied stream of labelled documents that field extraction trains on."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from random import Random

from ...base.errors import InputError
from ...receipts.document import Box, Document
from ...receipts.encoding import features
from .augmentation import Augmenter
from .datasets.examples import Example
from .datasets.sroie import FIELDS
from .generated import generate
from .ocr_noise import add_ocr_noise, change_digits, drop_lines, misread
from .span_labels import Span, find_spans, respell
from .spec import FieldSpec


@dataclass(frozen=True, slots=True)
class Labelled:
    """One document, ready for the model and the loss.

    Attributes:
        is_space: For each character, whether it is a space, at which no span starts or ends.
        spans: For each field, its right spans: `[]` if it is absent, `None` if that is unknown.
    """

    inputs: features.Inputs
    is_space: list[bool]
    spans: list[list[Span] | None]


class ExampleStream:
    """Draws augmented copies of `examples`, mixed with a share of generated documents.

    Attributes:
        unfound: Each answer that is not in its document's text, as the example and the field.
    """

    def __init__(
        self, examples: Sequence[Example], spec: FieldSpec, generated_share: float
    ) -> None:
        self._spec = spec
        self._generated_share = generated_share
        self._own_fields = spec.fields.keys() - FIELDS  # Generated receipts know nothing of these.
        self._own_text_fields = sorted(n for n in self._own_fields if spec.fields[n] == "text")

        self.unfound: list[tuple[Example, str]] = []
        self._real: list[tuple[Example, set[str]]] = []  # Each with its unfound fields.
        for example in examples:
            printed, missing = respell(_standardised(example), spec.fields, spec.feature_version)
            self.unfound += [(example, name) for name in sorted(missing)]
            if any(box.text.strip() for box in printed.document.boxes):
                self._real.append((printed, missing))
        real = [example for example, _ in self._real]
        if not any(example.answers for example in real):
            raise InputError("none of the answers is in its document's text")
        self._augment = Augmenter(real)

        # In SROIE, one shop has 45 receipts and most have one. So that no shop dominates, each is
        # drawn in proportion to the square root of its count.
        counts = Counter(example.shop for example in real)
        self._weights = [counts[example.shop] ** -0.5 if example.shop else 1 for example in real]

    def draw(self, random: Random) -> Labelled:
        """Return the next document."""
        version = self._spec.feature_version
        example, unknown = self._draw_example(random)
        layout = features.layout_for(add_ocr_noise(example.document, random), version)
        if layout is None:
            return self.draw(random)
        spans: list[list[Span] | None] = []
        for name, kind in self._spec.fields.items():
            if name in example.answers:
                spans.append(find_spans(layout.text, example.answers[name], kind) or None)
            else:
                spans.append(None if name in unknown else [])
        inputs = features.encode(layout, version)
        inputs["characters"] = misread(inputs["characters"], random)
        return Labelled(inputs, [character == " " for character in layout.text], spans)

    def _draw_example(self, random: Random) -> tuple[Example, Collection[str]]:
        """Return an example, and the fields that it may hold though it has no answer for them."""
        if random.random() < self._generated_share:
            return generate(random), self._own_fields
        example, unfound = random.choices(self._real, self._weights)[0]
        example = change_digits(example, self._own_text_fields, random)
        example = self._augment(example, random)
        return drop_lines(example, random), unfound


def _standardised(example: Example) -> Example:
    """Return the example in capitals, and with upright `corners`, which augmentation moves."""
    boxes = tuple(
        Box(box.text.upper(), box.upright or box.corners, box.page)
        for box in example.document.boxes
    )
    answers = {name: text.upper() for name, text in example.answers.items()}
    return replace(example, document=Document(boxes), answers=answers)
