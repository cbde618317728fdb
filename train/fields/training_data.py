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
from ...receipts.decoding.choice import choose
from ...receipts.decoding.values import normalised
from ...receipts.encoding import features
from ..processes import Processes
from ..recipe import Recipe
from ..run_folder import Run
from ..task import Metrics
from .calibration import CALIBRATION, Outcome, calibrate
from .datasets import sroie
from .datasets.documents import field_kinds, load_examples
from .datasets.examples import Example
from .fine_tuning import inherited_calibration, starting_point
from .generated import generate
from .loss import span_loss
from .metrics import field_metrics
from .model import character_scores, extract_all, model_inputs
from .ocr_noise import add_ocr_noise
from .span_labels import respell
from .spec import FieldSpec
from .stream import ExampleStream, Labelled
from .unfound import warn_of_unfound, write_unfound

log = logging.getLogger(__name__)

_MASKED_CHARACTER_SHARE = 0.03  # Training replaces this share of characters with "unknown".
_GENERATED_PER_REAL = 3  # In validation.


class FieldTrainingData:
    """The `TrainingData` of field extraction.

    It trains on documents as given, on their scans as our OCR reads them, and on generated ones.
    """

    default_metric = "normalised_f1"

    def __init__(self, recipe: Recipe, root: Path | None, resumed: Run | None = None) -> None:
        self._recipe = recipe
        self._start = starting_point(recipe, resumed)
        kinds = field_kinds(root, recipe.data.kinds)
        self.spec = FieldSpec(kinds, self._feature_version(resumed))
        # The order counts too, as each field has its own rows of weights.
        if resumed and list(resumed.spec["fields"].items()) != list(kinds.items()):
            raise InputError(
                f"{resumed.folder} was started on data with other fields: "
                f"{', '.join(resumed.spec['fields'])}"
            )

        training = load_examples(root, "train", kinds)
        validation = load_examples(root, "val", kinds)
        assert root is not None
        scans = sroie.as_scanned(root, "train", training)
        generated_share = recipe.data.generated
        generated_count = _GENERATED_PER_REAL * len(validation) if generated_share else 0
        # Each validation set, by the prefix of its metric.
        self._validation = {
            "": validation,
            "scans_": sroie.as_scanned(root, "val", validation),
            "generated_": _generate_for_validation(generated_count),
        }
        self._digest = _digest_of_splits(training, scans, validation, self._validation["scans_"])
        self._stream = ExampleStream([*training, *scans], self.spec, generated_share)
        documents_per_epoch = (len(training) + len(scans)) / (1 - generated_share)
        self.batch_size = recipe.training.batch_size
        self.steps_per_epoch = math.ceil(documents_per_epoch / self.batch_size)

        log.info("fields: %s", ", ".join(f"{name} ({kind})" for name, kind in kinds.items()))
        also = f", {len(scans)} of them also as scans," if scans else ","
        log.info(
            "%d documents to train on%s and %d to validate on", len(training), also, len(validation)
        )
        self._unfound = self._find_unfound(training, validation)
        warn_of_unfound(self._unfound)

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
        inputs["characters"] = characters.masked_fill(is_masked, features.UNKNOWN)
        part = _count_known(share) / max(_count_known(batch), 1)
        return part * span_loss(model(**inputs), documents)

    def validate(self, model: nn.Module, processes: Processes) -> Metrics:
        """Return every metric on the given documents, and the F1 on each other validation set."""
        metrics: Metrics = {}
        f1_scores = []
        for prefix, examples in self._validation.items():
            if not examples:
                continue
            answers = processes.map(partial(extract_all, model, self.spec), examples)
            own = field_metrics(examples, answers, kinds=self.spec.fields)
            f1_scores.append(own[self.default_metric])
            metrics |= {prefix + self.default_metric: f1_scores[-1]} if prefix else own
        return metrics | {"mean_f1": round(mean(f1_scores), 2)}

    def finish(self, run: Run, model: nn.Module) -> None:
        """List the answers that were not found, and calibrate the model's confidences."""
        if run.has(CALIBRATION):  # The run had already finished.
            return
        write_unfound(run, self._unfound)
        calibration = calibrate(self._outcomes(model), inherited_calibration(run))
        run.write(CALIBRATION, json.dumps(calibration).encode())

    def _feature_version(self, resumed: Run | None) -> int:
        """Return the newest version, unless earlier weights tie the model to theirs."""
        if resumed:
            return FieldSpec.from_json(resumed.spec).feature_version
        return self._start.spec.feature_version if self._start else features.FEATURE_VERSION

    def _find_unfound(
        self, training: Sequence[Example], validation: Sequence[Example]
    ) -> list[tuple[Example, str]]:
        """Return the answers that the given documents lack. Scans of them are not listed again."""
        given = {id(example) for example in training}
        unfound = [pair for pair in self._stream.unfound if id(pair[0]) in given]
        for example in validation:
            _, missing = respell(example, self.spec.fields, self.spec.feature_version)
            unfound += [(example, name) for name in sorted(missing)]
        return unfound

    def _outcomes(self, model: nn.Module) -> Iterator[Outcome]:
        """Yield each of the model's validation answers, with whether it was right."""
        kinds, version = self.spec.fields, self.spec.feature_version
        # Where OCR had no doubt of the text, an answer that differs from it has the typing slip.
        as_printed = {
            example.name: respell(example, kinds, version)
            for example in self._validation[""]
            if not any(box.doubt for box in example.document.boxes)
        }
        for prefix, examples in self._validation.items():
            weight = 1 / _GENERATED_PER_REAL if prefix == "generated_" else 1
            for example in examples:
                layout = features.layout_for(example.document, version)
                if not layout:
                    continue
                gold, unknown = as_printed.get(example.name, (example, set()))
                choices = choose(layout, character_scores(model, self.spec, layout), kinds)
                for name, choice in choices.items():
                    if choice and name not in unknown:
                        given = normalised(kinds[name], layout.text[choice.start : choice.stop])
                        wanted = normalised(kinds[name], gold.answers.get(name, ""))
                        yield Outcome(name, choice, given == wanted, weight)


def _count_known(documents: Sequence[Labelled]) -> int:
    """Return how many fields have a known answer, which is what the loss is a mean over."""
    return sum(spans is not None for item in documents for spans in item.spans)


def _generate_for_validation(count: int) -> list[Example]:
    random = Random(0)
    examples = []
    for _ in range(count):
        example = generate(random, for_validation=True)
        examples.append(replace(example, document=add_ocr_noise(example.document, random)))
    return examples


def _digest_of_splits(*splits: Sequence[Example]) -> str:
    """Return a hash of the documents' texts and answers. Their folder may move."""
    contents = [
        [(example.answers, [box.text for box in example.document.boxes]) for example in examples]
        for examples in splits
    ]
    return hashlib.sha256(json.dumps(contents).encode()).hexdigest()
