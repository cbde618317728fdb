"""Scores a field model, from its run or from its exported file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from torch import nn

from ...receipts import Extractor
from ...receipts.decoding.values import Kind
from ...runtime.model import Model
from ..run_folder import Run
from ..task import Evaluation
from .datasets import sroie
from .datasets.documents import load_examples
from .datasets.examples import Example
from .metrics import Answers, field_metrics
from .model import extract_all
from .spec import FieldSpec


def evaluate_run(run: Run, model: nn.Module, data: Path | None, split: str) -> Evaluation:
    """Score a run's torch model."""
    spec = FieldSpec.from_json(run.spec)
    return _evaluate(partial(extract_all, model, spec), spec.fields, data, split)


def evaluate_file(model: Model, data: Path | None, split: str) -> Evaluation:
    """Score an exported model, as `extract` runs it."""
    extractor = Extractor(model)

    def extract(examples: Sequence[Example]) -> list[Answers]:
        return [extractor.extract(example.document).fields for example in examples]

    return _evaluate(extract, extractor.fields, data, split)


def _evaluate(
    extract: Callable[[Sequence[Example]], Sequence[Answers]],
    kinds: Mapping[str, Kind],
    root: Path | None,
    split: str,
) -> Evaluation:
    """Score a split. On SROIE, also score its scans, and the shops that its training set lacks."""
    examples = load_examples(root, split, kinds)
    assert root is not None
    known_shops = None
    if split == "test" and (root / "train" / "box").is_dir():
        known_shops = {example.shop for example in sroie.read_folder(root / "train")}
    metrics = field_metrics(examples, extract(examples), known_shops, kinds)
    scans = sroie.as_scanned(root, split, examples)
    if scans:
        on_scans = field_metrics(scans, extract(scans), kinds=kinds)
        metrics |= {f"scans_{name}": value for name, value in on_scans.items()}
    return Evaluation(split, len(examples), metrics)
