"""The `field_extraction` task: what the loop needs to train a `FieldTagger` on receipts."""

import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ...base.errors import InputError
from ...model_zoo import FieldTagger
from ...receipts.decoding.spans import Field, choose, decode
from ...receipts.decoding.values import normalised
from ...receipts.encoding import features
from ...receipts.encoding.layout import Layout
from ...runtime.jobs.table_formats import Csv
from ..recipe import Recipe
from ..run_folder import Run
from .calibration import Outcome, calibrate
from .datasets import sroie
from .datasets.documents import field_kinds, load_examples
from .datasets.examples import Example
from .fine_tuning import inherit, starting_run
from .generated import generate
from .metrics import field_metrics
from .ocr_noise import roughen
from .span_labels import respell
from .stream import ExampleStream, Labelled

log = logging.getLogger(__name__)

CALIBRATION, UNFOUND = "calibration.json", "unfound.csv"
SROIE_FACTS = {"fields": sroie.FIELDS, "feature_version": 1}

_IMPOSSIBLE = -1e4  # Not -inf, whose gradient through logcumsumexp is NaN.
_HIDDEN_CHARACTERS = 0.03
_GENERATED_PER_REAL = 3  # In validation.
_UNFOUND_SHOWN = 5

Facts = Mapping[str, Any]


def build_model(recipe: Recipe, facts: Facts = SROIE_FACTS) -> FieldTagger:
    design = recipe.model.architecture()
    if design.layer != "gated_gcn":
        raise InputError(f"field_extraction needs model.layer = gated_gcn, not {design.layer}")
    return FieldTagger(
        alphabet=features.ALPHABET,
        node_features=features.node_features(facts["feature_version"]),
        edge_features=features.EDGE_FEATURES,
        fields=len(facts["fields"]),
        width=design.width,
        layers=design.layers,
        norms=design.norms,
        dropout=design.dropout,
    )


class FieldExtraction:
    """Trains on documents as given, on their scans as our OCR reads them, and on made-up ones."""

    metric = "normalised_f1"

    def __init__(self, recipe: Recipe, root: Path | None, resumed: Run | None = None) -> None:
        self._start = None if resumed else starting_run(recipe)
        earlier = resumed or self._start
        version = earlier.facts["feature_version"] if earlier else features.FEATURE_VERSION
        self._kinds = kinds = field_kinds(root, recipe.data.kinds)
        self.facts = {"fields": kinds, "feature_version": version}
        examples, held_out = (load_examples(root, split, kinds) for split in ("train", "val"))
        assert root is not None
        scans = sroie.as_scanned(root, "train", examples)
        random, generated = Random(0), recipe.data.generated
        count = _GENERATED_PER_REAL * len(held_out) if generated else 0
        made_up = (generate(random, for_validation=True) for _ in range(count))
        self._validation = {
            "": held_out,
            "scans_": sroie.as_scanned(root, "val", held_out),
            "generated_": [replace(e, document=roughen(e.document, random)) for e in made_up],
        }
        self._stream = ExampleStream([*examples, *scans], kinds, version, generated)
        given = {id(example) for example in examples}
        self._unfound = [(e, name) for e, name in self._stream.unfound if id(e) in given]
        self._unfound += [(e, n) for e in held_out for n in sorted(respell(e, kinds, version)[1])]
        self._batch_size = recipe.training.batch_size
        per_epoch = (len(examples) + len(scans)) / (1 - generated)
        self.steps_per_epoch = math.ceil(per_epoch / self._batch_size)
        log.info("fields: %s", ", ".join(f"{name} ({kind})" for name, kind in kinds.items()))
        also = f", {len(scans)} of them also as scans," if scans else ","
        log.info(
            "%d documents to train on%s and %d to validate on", len(examples), also, len(held_out)
        )
        self._report_unfound()

    def prepare(self, model: nn.Module) -> None:
        if self._start:
            inherit(model, list(self._kinds), self._start)

    def batches(self, random: Random) -> Iterator[list[Labelled]]:
        for _ in range(self.steps_per_epoch):
            yield [self._stream.draw(random) for _ in range(self._batch_size)]

    def loss(self, model: nn.Module, batch: list[Labelled]) -> Tensor:
        inputs = _tensors(model, features.concatenate([item.inputs for item in batch]))
        hidden = torch.rand_like(inputs["characters"], dtype=torch.float) < _HIDDEN_CHARACTERS
        inputs["characters"] = inputs["characters"].masked_fill(hidden, features.UNKNOWN)
        return span_loss(model(**inputs), batch)

    def validate(self, model: nn.Module) -> dict[str, float]:
        metrics, scores = {}, []
        for prefix, examples in self._validation.items():
            if examples:
                found = extract_all(model, examples, self.facts)
                own = field_metrics(examples, found, kinds=self._kinds)
                metrics |= {f"{prefix}{self.metric}": own[self.metric]} if prefix else own
                scores.append(own[self.metric])
        return metrics | {"mean_f1": round(mean(scores), 2)}

    def conclude(self, run: Run, model: nn.Module) -> None:
        """Calibrate the chosen model, and list the answers that training went without."""
        earlier = self._start and exported_details(self._start).get("calibration")
        run.write(CALIBRATION, json.dumps(calibrate(self._outcomes(model), earlier)).encode())
        if self._unfound:
            rows = [{"file": e.name, "field": n, "answer": e.answers[n]} for e, n in self._unfound]
            columns = pa.schema(dict.fromkeys(rows[0], pa.string()))
            table = Csv(lambda records: pa.Table.from_pylist(records, columns))
            run.write(UNFOUND, table.header() + table.encode(rows))

    def _outcomes(self, model: nn.Module) -> Iterator[Outcome]:
        """Where the text is beyond doubt, right means as printed: the gold string has the slip."""
        version = self.facts["feature_version"]
        certain = (e for e in self._validation[""] if not any(b.doubt for b in e.document.boxes))
        printed = {e.name: respell(e, self._kinds, version) for e in certain}
        for prefix, examples in self._validation.items():
            weight = 1 / _GENERATED_PER_REAL if prefix == "generated_" else 1
            for example in examples:
                gold, unknown = printed.get(example.name, (example, set()))
                if layout := features.layout_for(example.document, version):
                    for name, it in choose(
                        layout, _scores(model, layout, version), self._kinds
                    ).items():
                        if it and name not in unknown:
                            texts = layout.text[it.start : it.stop], gold.answers.get(name, "")
                            right = len({normalised(self._kinds[name], t) for t in texts}) == 1
                            yield Outcome(name, it, right, weight)

    def _report_unfound(self) -> None:
        for example, name in self._unfound[:_UNFOUND_SHOWN]:
            log.warning(
                "%s: its %s, %r, is not in its text", example.name, name, example.answers[name]
            )
        if self._unfound:
            message = "answers not found, and left out: %d; %s in the run will list them"
            log.warning(message, len(self._unfound), UNFOUND)


def exported_details(run: Run) -> dict[str, Any]:
    """A run that is unfinished, or of feature version 1, has no calibration."""
    if not run.has(CALIBRATION):
        return run.facts
    return run.facts | {"calibration": json.loads((run.folder / CALIBRATION).read_bytes())}


def extract_all(
    model: nn.Module, examples: Sequence[Example], facts: Facts = SROIE_FACTS
) -> list[dict[str, Field | None]]:
    """What a torch model in evaluation mode reads from each example."""
    kinds, version = facts["fields"], facts["feature_version"]
    layouts = (features.layout_for(example.document, version) for example in examples)
    return [
        decode(layout, _scores(model, layout, version), kinds) if layout else dict.fromkeys(kinds)
        for layout in layouts
    ]


@torch.no_grad()
def _scores(model: nn.Module, layout: Layout, version: int) -> np.ndarray:
    return model(**_tensors(model, features.encode(layout, version))).cpu().numpy()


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


def _tensors(model: nn.Module, inputs: features.Inputs) -> dict[str, Tensor]:
    device = next(model.parameters()).device
    return {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}
