"""The `field_extraction` task: what the loop needs to train a `FieldTagger` on receipts."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ..model_zoo import FieldTagger
from ..receipts import features
from ..receipts.layout import Layout, lay_out
from ..receipts.spans import Field, decode
from .augmentation import Augmenter
from .datasets.sroie import FIELDS, Example, load_split
from .field_metrics import field_metrics
from .recipe import Recipe
from .span_labels import Span, find_spans, respell

log = logging.getLogger(__name__)

_IMPOSSIBLE = -1e4  # Not -inf, whose gradient through logcumsumexp is NaN.
_HIDDEN_CHARACTERS = 0.03


@dataclass(frozen=True, slots=True)
class Labelled:
    """One receipt's inputs, and for each field the right spans: `[]` absent, `None` unknown."""

    inputs: features.Inputs
    blank: list[bool]
    spans: list[list[Span] | None]


def build_model(recipe: Recipe) -> FieldTagger:
    design = recipe.model.architecture()
    if design.layer != "gated_gcn":
        raise ValueError(f"field_extraction needs model.layer = gated_gcn, not {design.layer}")
    return FieldTagger(
        alphabet=features.ALPHABET,
        node_features=features.NODE_FEATURES,
        edge_features=features.EDGE_FEATURES,
        fields=len(FIELDS),
        width=design.width,
        layers=design.layers,
        norms=design.norms,
        dropout=design.dropout,
    )


class FieldExtraction:
    """Trains on `root/train`, less the shops that it holds out for validation."""

    metric = "normalised_f1"

    def __init__(self, recipe: Recipe, root: Path | None) -> None:
        self.facts = {"fields": FIELDS, "feature_version": features.FEATURE_VERSION}
        self._batch_size = recipe.training.batch_size
        self._validation = load_split(root, "val")
        examples = [e for e in load_split(root, "train") if lay_out(e.document) is not None]
        self._examples, self._unknown = zip(*map(respell, examples), strict=True)
        self._augment = Augmenter(self._examples)
        # One shop has 45 receipts and most have one; the root of its count is what a shop weighs.
        visits = Counter(example.shop for example in examples)
        self._weights = [visits[example.shop] ** -0.5 for example in examples]
        self.steps_per_epoch = math.ceil(len(examples) / self._batch_size)
        log.info(
            "%d receipts to train on, and %d from other shops to validate on; "
            "%d answers are not in their receipt's text and are left out",
            *(len(examples), len(self._validation), sum(map(len, self._unknown))),
        )

    def prepare(self, model: nn.Module) -> None:
        """Receipt features come already scaled."""

    def batches(self, random: Random) -> Iterator[list[Labelled]]:
        for _ in range(self.steps_per_epoch):
            chosen = random.choices(range(len(self._examples)), self._weights, k=self._batch_size)
            yield [
                _label(self._augment(self._examples[at], random), self._unknown[at])
                for at in chosen
            ]

    def loss(self, model: nn.Module, batch: list[Labelled]) -> Tensor:
        inputs = _tensors(model, features.concatenate([item.inputs for item in batch]))
        hidden = torch.rand_like(inputs["characters"], dtype=torch.float) < _HIDDEN_CHARACTERS
        inputs["characters"] = inputs["characters"].masked_fill(hidden, features.UNKNOWN)
        return span_loss(model(**inputs), batch)

    def validate(self, model: nn.Module) -> dict[str, float]:
        return field_metrics(self._validation, extract_all(model, self._validation))


@torch.no_grad()
def extract_all(model: nn.Module, examples: Sequence[Example]) -> list[dict[str, Field | None]]:
    """What a torch model in evaluation mode reads from each example."""

    def read(layout: Layout) -> dict[str, Field | None]:
        scores = model(**_tensors(model, features.encode(layout)))
        return decode(layout, scores.cpu().numpy(), FIELDS)

    layouts = (lay_out(example.document) for example in examples)
    return [read(layout) if layout else dict.fromkeys(FIELDS) for layout in layouts]


def span_loss(scores: Tensor, batch: Sequence[Labelled]) -> Tensor:
    """Mean of -log P(any right span), under the distribution of `receipts.spans`."""
    rows = scores.cpu().double().split([len(item.blank) for item in batch])
    start, inside, end = pad_sequence(list(rows), batch_first=True).unbind(-1)  # [B, C, fields]
    blanks = [torch.tensor(item.blank) for item in batch]
    blank = pad_sequence(blanks, batch_first=True, padding_value=True).unsqueeze(-1)
    running = inside.cumsum(1)
    opening = (start - running + inside).masked_fill(blank, _IMPOSSIBLE)
    closing = (end + running).masked_fill(blank, _IMPOSSIBLE)
    total = nn.functional.softplus((opening.logcumsumexp(1) + closing).logsumexp(1))

    most = max(len(spans or ()) for item in batch for spans in item.spans) or 1
    gold = np.full((len(batch), most, scores.shape[1], 2), -1)
    for row, item in enumerate(batch):
        for field, spans in enumerate(item.spans):
            if spans:
                gold[row, : len(spans), field] = spans
    first, stop = torch.from_numpy(gold).unbind(-1)
    right = opening.gather(1, first.clamp(min=0)) + closing.gather(1, (stop - 1).clamp(min=0))
    right = right.masked_fill(first < 0, _IMPOSSIBLE).logsumexp(1).masked_fill(first[:, 0] < 0, 0)
    known = torch.tensor([[spans is not None for spans in item.spans] for item in batch])
    return ((total - right) * known).sum() / known.sum().clamp(min=1)


def _label(example: Example, unknown: set[str]) -> Labelled:
    layout = lay_out(example.document)
    assert layout is not None
    spans: list[list[Span] | None] = []
    for name, kind in FIELDS.items():
        if name in example.answers:
            spans.append(find_spans(layout.text, example.answers[name], kind) or None)
        else:
            spans.append(None if name in unknown else [])
    return Labelled(features.encode(layout), [c == " " for c in layout.text], spans)


def _tensors(model: nn.Module, inputs: features.Inputs) -> dict[str, Tensor]:
    device = next(model.parameters()).device
    return {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}
