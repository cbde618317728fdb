"""The batches, the loss and the validation of field extraction."""

import hashlib
import json
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from statistics import mean

import torch
from torch import Tensor, nn

from ...base.errors import InputError
from ...receipts.decoding.sums import TABLE_OF_SUM
from ...receipts.decoding.tables import TABLES
from ...receipts.decoding.values import Kind
from ...receipts.encoding import features
from ...receipts.encoding.characters import UNKNOWN
from ..processes import Processes
from ..recipe import Recipe
from ..run_folder import Run
from ..task import Metrics
from .calibration import CALIBRATION, Outcome, calibrate
from .datasets.documents import DocumentSet, field_kinds, load_sets
from .datasets.examples import Example
from .fine_tuning import inherited_calibration, starting_point
from .generated import generate
from .labelling import label
from .loss import span_loss, table_loss
from .metrics import field_metrics, item_metrics
from .model import extract_all, model_inputs, named_outputs, read
from .ocr_noise import add_ocr_noise
from .outcomes import outcomes
from .span_labels import respell
from .spec import FieldSpec
from .stream import ExampleStream, Labelled
from .unfound import warn_of_unfound, write_unfound

log = logging.getLogger(__name__)

_MASKED_CHARACTER_SHARE = 0.03  # Training replaces this share of characters with "unknown".
_GENERATED_PER_REAL = 3  # In validation.
_MAX_GENERATED = 120
_GENERATED = "generated_"  # The prefix of their metrics.


class FieldTrainingData:
    """The `TrainingData` of field extraction.

    It trains on documents as given, on their scans as our OCR reads them, and on generated ones.
    """

    def __init__(self, recipe: Recipe, root: Path | None, resumed: Run | None = None) -> None:
        self._recipe = recipe
        self._start = starting_point(recipe, resumed)
        kinds = field_kinds(root, recipe.data.kinds)
        # The order counts too, as each field has its own rows of weights.
        if resumed and list(resumed.spec["fields"]) != list(kinds):
            raise InputError(
                f"{resumed.folder} was started on data with other fields: "
                f"{', '.join(resumed.spec['fields'])}"
            )
        if resumed:  # The release that began it may have guessed other kinds.
            kinds = resumed.spec["fields"]

        training = load_sets(root, "train", kinds)
        validation = load_sets(root, "val", kinds)
        examples = [example for own in training for example in own.examples]
        self.spec = self._choose_spec(kinds, examples, resumed)
        self.default_metric = "mean_f1" if self.spec.reads_tables else "normalised_f1"
        self._digest = _digest_of_splits(training, validation)
        generated_share = recipe.data.generated
        self._stream = ExampleStream(training, self.spec, generated_share)
        self.batch_size = recipe.training.batch_size
        self.steps_per_epoch = math.ceil(len(examples) / (1 - generated_share) / self.batch_size)

        log.info("fields: %s", ", ".join(f"{name} ({kind})" for name, kind in kinds.items()))
        if self.spec.reads_tables:
            log.info("tables: %s", ", ".join(TABLES))
        validation_count = sum(len(own.examples) for own in validation)
        log.info("%d documents to train on, and %d to validate on", len(examples), validation_count)
        self._unfound = self._stream.unfound + [
            answer for example in validation[0].examples for answer in label(example, self.spec)[1]
        ]
        warn_of_unfound(self._unfound)

        self._validation = validation
        if generated_share:
            count = min(_GENERATED_PER_REAL * len(validation[0].examples), _MAX_GENERATED)
            self._validation.append(DocumentSet(_GENERATED, _generate_for_validation(count)))

    def new_run(self, folder: Path) -> Run:
        inherited = self._start.to_json() if self._start else None
        return Run(folder, self._recipe, self.spec.to_json(), self._digest, inherited)

    def initialise(self, model: nn.Module) -> None:
        if self._start:
            self._start.copy_weights(model, self.spec)

    def batches(self, random: Random) -> Iterator[list[Labelled]]:
        for _ in range(self.steps_per_epoch):
            yield [self._stream.draw(random) for _ in range(self.batch_size)]

    def loss(self, model: nn.Module, batch: list[Labelled], processes: Processes) -> Tensor:
        share = processes.share(batch)
        # The mask is drawn for the whole batch, so it is the same for any number of processes.
        lengths = [len(item.is_space) for item in batch]
        masks = (torch.rand(sum(lengths)) < _MASKED_CHARACTER_SHARE).split(lengths)
        is_masked = torch.cat(list(processes.share(masks) or masks[:1]))

        documents = share or batch[:1]
        inputs = model_inputs(model, features.concatenate([item.inputs for item in documents]))
        characters = inputs["characters"]
        is_masked = is_masked.to(characters.device)
        inputs["characters"] = characters.masked_fill(is_masked, UNKNOWN)
        outputs = named_outputs(model, inputs)
        part = _count_known(share) / max(_count_known(batch), 1)
        loss = part * span_loss(outputs["output"], documents)
        if self.spec.reads_tables:
            of_tables = table_loss(outputs["cells"], outputs["links"], documents)
            loss = loss + bool(share) * of_tables.cpu() / len(batch)
        return loss

    def validate(self, model: nn.Module, processes: Processes) -> Metrics:
        """Return every metric on the main set, and the F1 of fields and items on each other one."""
        metrics: Metrics = {}
        f1_scores = []
        for own in self._validation:
            found = processes.map(partial(extract_all, model, self.spec), own.examples)
            of_fields = field_metrics(own.examples, found, kinds=self.spec.fields)
            overall = {"normalised_f1": of_fields["normalised_f1"]}
            if self.spec.reads_tables:
                overall |= item_metrics(own.examples, found)
            f1_scores += overall.values()
            metrics |= {own.prefix + name: value for name, value in overall.items()}
            if not own.prefix:
                metrics |= of_fields
        return metrics | {"mean_f1": round(mean(f1_scores), 2)}

    def finish(self, run: Run, model: nn.Module) -> None:
        """List the answers that were not found, and calibrate the model's confidences."""
        if run.has(CALIBRATION):  # The run had already finished.
            return
        write_unfound(run, self._unfound)
        calibration = calibrate(self._outcomes(model), inherited_calibration(run))
        run.write(CALIBRATION, json.dumps(calibration).encode())

    def _choose_spec(
        self, kinds: dict[str, Kind], examples: Sequence[Example], resumed: Run | None
    ) -> FieldSpec:
        """Take the newest features, unless earlier weights have their own and need no others."""
        if resumed:
            return FieldSpec.from_json(resumed.spec)
        reads_tables = any(rows for example in examples for rows in example.tables.values())
        if self._start and not reads_tables:
            return FieldSpec(kinds, self._start.spec.feature_version)
        return FieldSpec(kinds, features.FEATURE_VERSION, reads_tables)

    def _outcomes(self, model: nn.Module) -> Iterator[Outcome]:
        """Yield each of the model's validation answers, with whether it was right."""
        kinds, version = self.spec.fields, self.spec.feature_version
        # Where OCR had no doubt of the text, an answer that differs from it has the typing slip.
        corrected = {}
        for own in self._validation:
            for example in own.examples:
                is_exact = not any(box.doubt for box in example.document.boxes)
                if is_exact and own.prefix != _GENERATED:
                    printed, missing = respell(example, kinds, version)
                    corrected[example.name] = replace(
                        printed, unlabelled=printed.unlabelled | missing
                    )

        for own in self._validation:
            weight = 1 / _GENERATED_PER_REAL if own.prefix == _GENERATED else 1
            for example in own.examples:
                reading, receipt = read(model, self.spec, example)
                judged_by = corrected.get(example.name, example)
                yield from outcomes(judged_by, reading, receipt, kinds, weight)


def _count_known(documents: Sequence[Labelled]) -> int:
    """Return how many fields have a known answer, which is what the loss is a mean over."""
    return sum(spans is not None for item in documents for spans in item.spans)


def _generate_for_validation(count: int) -> list[Example]:
    random = Random(0)
    examples = []
    for _ in range(count):
        example = generate(random, for_validation=True)
        document = add_ocr_noise(example.document, random)
        # A tax that is printed only as several lines has no answer, yet it is not absent.
        summed = {name for name, table in TABLE_OF_SUM.items() if example.tables.get(table)}
        unlabelled = frozenset(summed - example.answers.keys())
        examples.append(replace(example, document=document, unlabelled=unlabelled))
    return examples


def _digest_of_splits(*splits: Sequence[DocumentSet]) -> str:
    """Return a hash of the documents' texts and answers. Their folder may move."""
    contents = []
    for sets in splits:
        contents += [[_content(example) for example in own.examples] for own in sets]
        if len(sets) == 1:  # Stored runs hashed an empty set of scans here.
            contents.append([])
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()


def _content(example: Example) -> list[object]:
    texts = [box.text for box in example.document.boxes]
    return [example.answers, texts, example.tables] if example.tables else [example.answers, texts]
