"""The endless, varied stream of labelled documents that field extraction trains on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from random import Random

from ...base.errors import InputError
from ...receipts.decoding.tables import COLUMNS
from ...receipts.encoding import features
from ...receipts.encoding.layout import Layout
from .augmentation import Augmenter
from .block_labels import find_in_block
from .datasets.documents import DocumentSet
from .datasets.examples import RECEIPT_FIELDS, Example
from .generated import generate
from .headings import HeadingMixer
from .labelling import label
from .ocr_noise import add_ocr_noise, change_digits, drop_lines, misread
from .span_labels import Span, right_spans
from .spec import FieldSpec
from .table_targets import TableTargets
from .unfound import Unfound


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
    tables: TableTargets | None = None


class ExampleStream:
    """Draws augmented copies of the documents of `sets`, mixed with a share of generated ones.

    Attributes:
        unfound: Each answer of the first set that is not in its document's text.
    """

    def __init__(
        self, sets: Sequence[DocumentSet], spec: FieldSpec, generated_share: float
    ) -> None:
        self._spec = spec
        self._generated_share = generated_share
        # Generated receipts know nothing of these.
        self._own_fields = frozenset(spec.fields.keys() - RECEIPT_FIELDS)
        numbered = self._own_fields | {"number"}
        self._numbered_fields = sorted(name for name in numbered if spec.fields.get(name) == "text")

        self.unfound: list[Unfound] = []
        self._real: list[Example] = []
        weights = []
        for own in sets:
            labelled = [label(example, spec) for example in own.examples]
            if own is sets[0]:
                self.unfound = [answer for _, unfound in labelled for answer in unfound]
            examples = [example for example, _ in labelled if example.document.boxes]
            self._real += examples
            weights += [own.share * weight for weight in _weights_by_shop(examples)]
        if not any(example.answers or any(example.tables.values()) for example in self._real):
            raise InputError("none of the answers is in its document's text")
        self._cumulative_weights = list(accumulate(weights))
        self._mix_headings = HeadingMixer(self._real)
        self._augment = Augmenter(self._real)

    def draw(self, random: Random) -> Labelled:
        """Return the next document."""
        version = self._spec.feature_version
        example = self._draw_example(random)
        layout = features.layout_for(add_ocr_noise(example.document, random), version)
        if layout is None:
            return self.draw(random)
        inputs = features.encode(layout, version)
        inputs["characters"] = misread(inputs["characters"], random)
        tables = None
        if self._spec.reads_tables:
            tables = TableTargets.of(layout, inputs["edge_index"], _labelled_columns(example))
        is_space = [character == " " for character in layout.text]
        return Labelled(inputs, is_space, self._spans(layout, example), tables)

    def _spans(self, layout: Layout, example: Example) -> list[list[Span] | None]:
        spans: list[list[Span] | None] = []
        for name, kind in self._spec.fields.items():
            answer = example.answers.get(name)
            if answer is None:
                spans.append(None if name in example.unlabelled else [])
            elif found := right_spans(layout.text, answer, kind):
                spans.append(found)
            elif kind == "text" and self._spec.reads_tables:
                in_block = find_in_block(layout, answer)
                spans.append(in_block and [in_block[1]])
            else:
                spans.append(None)
        return spans

    def _draw_example(self, random: Random) -> Example:
        if random.random() < self._generated_share:
            return replace(generate(random), unlabelled=self._own_fields)
        (example,) = random.choices(self._real, cum_weights=self._cumulative_weights)
        example = change_digits(example, self._numbered_fields, random)
        example = self._mix_headings(example, random)
        return drop_lines(self._augment(example, random), random)


def _labelled_columns(example: Example) -> set[tuple[str, str]]:
    return {
        (table, column)
        for table, column in COLUMNS
        if table in example.tables and f"{table}.{column}" not in example.unlabelled
    }


def _weights_by_shop(examples: Sequence[Example]) -> list[float]:
    """Return weights that add up to 1.

    One shop may have 45 receipts, where most have one. So that no shop dominates, each is drawn in
    proportion to the square root of its count.
    """
    counts = Counter(example.shop for example in examples)
    weights = [counts[example.shop] ** -0.5 if example.shop else 1 for example in examples]
    total = sum(weights)
    return [weight / total for weight in weights]
