"""Scores the model of a graph task, from its run or from its exported file."""

import logging

from torch import nn

from ...base.errors import InputError
from ...graphs import Batch
from ...runtime.model import Model
from ..recipe import Data
from ..run_folder import Run
from ..task import DataSource, Evaluation
from .datasets import open_data, own_graphs
from .datasets.own_graphs import NoSuchSplitError, OwnGraphs, have_masks
from .examples import Example, check_records, encode_labels, read_examples
from .holdout import hold_out
from .metrics import graph_metrics
from .model import predict_all
from .spec import Holdout, TaskSpec

log = logging.getLogger(__name__)


def evaluate_run(run: Run, model: nn.Module, data: DataSource, split: str) -> Evaluation:
    """Score a run's torch model."""
    spec = TaskSpec.from_json(run.spec)
    examples = _read_split(spec, run.recipe.data, data, split)
    predictions = predict_all(model, spec, examples)
    return Evaluation(split, len(examples), graph_metrics(spec, examples, predictions))


def evaluate_file(task: str, model: Model, data: DataSource, split: str) -> Evaluation:
    """Score an exported model, one graph at a time."""
    schema, details = model.metadata.schema, model.metadata.graph_task
    assert details is not None
    holdout = Holdout(**details.data["holdout"]) if "holdout" in details.data else None
    labels = details.output, details.size, details.classes
    spec = TaskSpec(task, schema, *labels, holdout, details.targets)
    settings = Data(source=details.data["source"], share=details.data["share"])
    examples = _read_split(spec, settings, data, split)
    output = next(iter(schema.outputs))
    predictions = [
        model.run(Batch([example.arrays], schema).inputs, [output])[output] for example in examples
    ]
    return Evaluation(split, len(examples), graph_metrics(spec, examples, predictions))


def _read_split(spec: TaskSpec, settings: Data, data: DataSource, split: str) -> list[Example]:
    group = spec.holdout.group if spec.holdout else None
    own = own_graphs(settings.source, data, group, spec.targets or ())
    if own and spec.holdout and (split == "train" or not own.has_part(split)):
        splits = _divide_as_in_training(own, spec, spec.holdout, settings.share)
        if splits is None:
            log.warning("warning: this is not the data that training divided, so it is not divided")
        elif split not in splits:
            raise NoSuchSplitError(f"training held out no {split} split of this data")
        else:
            return encode_labels(splits[split], spec, split)
    load = open_data(settings.source, own or data, settings.share, spec.schema)
    return read_examples(load(split), spec, split)


def _divide_as_in_training(
    own: OwnGraphs, spec: TaskSpec, holdout: Holdout, share: float
) -> dict[str, list[Example]] | None:
    """Return the splits that training made, or `None` if it made them of other graphs."""
    records = own.load("train", share, spec.schema)
    if have_masks(records):
        return None
    examples = check_records(records, spec.schema, spec.task, "train")
    try:
        splits, found = hold_out(records, examples, spec.task, holdout)
    except InputError:  # As when there is no group column, which the training data had.
        return None
    return splits if found == holdout else None
