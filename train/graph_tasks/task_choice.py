"""Chooses between classifying graphs and regressing on them, from their labels."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ...graphs.records import Record
from ...graphs.values import from_tensor, is_tensor

log = logging.getLogger(__name__)


def choose_graph_task(records: Iterable[Record]) -> str:
    """Return classification if the labels are names, or are all 0 or 1, and else regression."""
    labels = [label for record in records if record.graph for label in _flatten(record.graph.y)]
    if any(isinstance(label, str) for label in labels):
        task, reason = "graph_classification", "are names"
    elif all(label in (0, 1) for label in labels):
        task, reason = "graph_classification", "are all 0 or 1"
    else:
        task, reason = "graph_regression", "are numbers other than 0 and 1"
    log.info("task: %s, as the labels %s", task, reason)
    return task


def _flatten(y: Any) -> Iterator[Any]:
    """Yield the single labels in `y`, but no gaps."""
    if is_tensor(y):
        y = from_tensor(y)
    if isinstance(y, np.ndarray):
        y = y.tolist()
    if isinstance(y, list | tuple):
        for entry in y:
            yield from _flatten(entry)
    elif y is not None and y != "" and y == y:  # Only NaN differs from itself.
        yield y
