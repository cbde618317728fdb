"""Scores a run or an exported file on one split of a data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..base.errors import InputError
from ..graphs import Batch
from ..receipts import Extractor
from ..receipts.decoding.values import Kind
from ..receipts.extractor import TASK as RECEIPTS
from ..runtime.model import Model
from ..runtime.session import Device
from .fields import training_data as field_extraction
from .fields.datasets import sroie
from .fields.datasets.documents import load_examples
from .fields.datasets.examples import Example
from .fields.metrics import Answers, field_metrics
from .graph_tasks.datasets import SPLITS, open_data
from .graph_tasks.metrics import graph_metrics
from .graph_tasks.survey import Facts
from .graph_tasks.training_data import predict_all
from .recipe import Data
from .run_folder import Run
from .training import load_model, set_up_torch


@dataclass(frozen=True)
class Evaluation:
    split: str
    count: int  # Receipts or graphs.
    metrics: dict[str, float]


def evaluate(
    model: Path,
    data: Path | None,
    split: str = "test",
    device: Device = "auto",
    threads: int | None = None,
) -> Evaluation:
    """`model` is a run folder, which runs on torch, or an exported file, which runs as served."""
    if split not in SPLITS:
        raise InputError(f"the split must be one of {', '.join(SPLITS)}, but is {split!r}")
    if model.is_dir():
        return _evaluate_run(Run.open(model), data, split, device, threads)
    return _evaluate_file(Model(model, device, threads), data, split)


def _evaluate_run(
    run: Run, data: Path | None, split: str, device: Device, threads: int | None
) -> Evaluation:
    module = load_model(run).to(set_up_torch(device, threads))
    if run.recipe.task == RECEIPTS:
        read = partial(field_extraction.extract_all, module, facts=run.facts)
        return _evaluate_fields(read, run.facts["fields"], data, split)
    facts, origin = Facts.from_json(run.facts), run.recipe.data
    examples = facts.read(open_data(origin.source, data, origin.share, facts.schema)(split), split)
    outputs = predict_all(module, facts, examples)
    return Evaluation(split, len(examples), graph_metrics(facts, examples, outputs))


def _evaluate_file(model: Model, data: Path | None, split: str) -> Evaluation:
    task, schema, details = model.metadata.task, model.metadata.schema, model.metadata.details
    if task is None:
        raise InputError(f"{model.path} was not trained by gnnserve, so it has no task to score")
    if task == RECEIPTS:
        extract = Extractor(model).extract
        return _evaluate_fields(
            lambda examples: [extract(e.document).fields for e in examples],
            details["fields"],
            data,
            split,
        )
    facts = Facts(task, schema, details["output"], details["size"], details["classes"])
    origin = Data(**details["data"])
    examples = facts.read(open_data(origin.source, data, origin.share, facts.schema)(split), split)
    name = next(iter(schema.outputs))
    outputs = [model.run(Batch([e.arrays], schema).inputs, [name])[name] for e in examples]
    return Evaluation(split, len(examples), graph_metrics(facts, examples, outputs))


def _evaluate_fields(
    read: Callable[[list[Example]], Sequence[Answers]],
    kinds: Mapping[str, Kind],
    data: Path | None,
    split: str,
) -> Evaluation:
    """On SROIE, also for the shops that its training set lacks, and for its scans, if there."""
    examples = load_examples(data, split, kinds)
    assert data is not None
    published = split == "test" and (data / "train" / "box").is_dir()
    shops = {example.shop for example in sroie.read_folder(data / "train")} if published else None
    metrics = field_metrics(examples, read(examples), shops, kinds)
    if scans := sroie.as_scanned(data, split, examples):
        scanned = field_metrics(scans, read(scans), kinds=kinds)
        metrics |= {f"scans_{name}": value for name, value in scanned.items()}
    return Evaluation(split, len(examples), metrics)
