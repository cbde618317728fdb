"""Scores a field model, from its run or from its exported file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from torch import nn

from ...receipts import Extractor, Receipt
from ...receipts.decoding.values import Kind
from ...runtime.model import Model
from ..run_folder import Run
from ..task import Evaluation
from .datasets import sroie
from .datasets.documents import load_sets
from .datasets.examples import Example
from .metrics import field_metrics, item_metrics
from .model import extract_all
from .spec import FieldSpec


def evaluate_run(run: Run, model: nn.Module, data: Path | None, split: str) -> Evaluation:
    """Score a run's torch model."""
    spec = FieldSpec.from_json(run.spec)
    return _evaluate(partial(extract_all, model, spec), spec.fields, spec.reads_tables, data, split)


def evaluate_file(model: Model, data: Path | None, split: str) -> Evaluation:
    """Score an exported model, as `extract` runs it."""
    extractor = Extractor(model)

    def extract(examples: Sequence[Example]) -> list[Receipt]:
        return [extractor.extract(example.document) for example in examples]

    return _evaluate(extract, extractor.fields, extractor.reads_tables, data, split)


def _evaluate(
    extract: Callable[[Sequence[Example]], Sequence[Receipt]],
    kinds: Mapping[str, Kind],
    reads_tables: bool,
    root: Path | None,
    split: str,
) -> Evaluation:
    """Score each set of a split. On SROIE, also score the shops that its training set lacks."""
    sets = load_sets(root, split, kinds)
    assert root is not None
    known_shops = None
    if split == "test" and (root / "train" / "box").is_dir():
        known_shops = {example.shop for example in sroie.read_folder(root / "train")}
    metrics = {}
    for own in sets:
        found = extract(own.examples)
        scores = field_metrics(own.examples, found, None if own.prefix else known_shops, kinds)
        if reads_tables:
            scores |= item_metrics(own.examples, found)
        metrics |= {own.prefix + name: value for name, value in scores.items()}
    return Evaluation(split, len(sets[0].examples), metrics)
