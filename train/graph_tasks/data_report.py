"""Tells the user what was read from their data, and what in it would mislead the metrics."""

import logging
from collections.abc import Mapping, Sequence
from itertools import combinations
from textwrap import shorten

import numpy as np
from numpy.typing import NDArray

from .examples import Example, digest_of_graph
from .spec import TaskSpec

log = logging.getLogger(__name__)

_MAX_LINE_LENGTH = 200


def describe(spec: TaskSpec, training: Sequence[Example]) -> None:
    """Log the columns and the classes, so that a stray column or a misspelt class is noticed."""
    for name, tensor in spec.schema.inputs.items():
        if tensor.columns:
            log.info("%s: %s", name, shorten(", ".join(tensor.columns), _MAX_LINE_LENGTH))
    y = np.concatenate([example.y for example in training])
    if spec.output != "class":
        for target in np.flatnonzero(np.isnan(y).all(axis=0)):
            name = spec.targets[target] if spec.targets else target
            log.warning("warning: target %s has no training label, so it is not learned", name)
    elif spec.task != "link_prediction":
        _describe_classes(spec, y)


def _describe_classes(spec: TaskSpec, y: NDArray) -> None:
    classes = spec.classes or []
    counts = np.bincount(y, minlength=spec.size)
    listing = ", ".join(f"{name} ({count:,})" for name, count in zip(classes, counts, strict=True))
    log.info("training labels: %s", shorten(listing, _MAX_LINE_LENGTH))
    if not counts.all():
        log.warning("warning: the class %r has no training example", classes[counts.argmin()])


def warn_of_leaks(splits: Mapping[str, Sequence[Example]]) -> None:
    """Warn if two splits use the same labels of the same graph, which flatters the later one."""
    digests = {split: list(map(digest_of_graph, own)) for split, own in splits.items()}
    for earlier, later in combinations(splits, 2):
        used_rows: dict[bytes, NDArray[np.bool_]] = {}
        for digest, example in zip(digests[earlier], splits[earlier], strict=True):
            used_rows[digest] = used_rows.get(digest, False) | example.mask
        repeated = [
            example
            for digest, example in zip(digests[later], splits[later], strict=True)
            if digest in used_rows and (used_rows[digest] & example.mask).any()
        ]
        if repeated:
            log.warning(
                "warning: %s scores labels that %s has too, in %d of its %d graphs, such as %s",
                later,
                earlier,
                len(repeated),
                len(splits[later]),
                repeated[0].place,
            )
