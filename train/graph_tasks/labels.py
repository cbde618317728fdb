"""Checks a graph's `y` and masks against its task, and turns them into arrays."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...graphs import Graph
from ...graphs.schema import EDGES, GRAPHS, NODES, PAIRS, Arrays
from ...graphs.values import as_numbers, from_tensor, is_tensor
from .spec import LEVELS

_MAX_VALUE = 1e38  # Just inside float32's range.


class Labels(NamedTuple):
    """A graph's labels in one split. `Example` explains the fields."""

    mask: NDArray[np.bool_]
    y: NDArray
    unlabelled: int


def read_labels(graph: Graph, arrays: Arrays, task: str, split: str, from_table: bool) -> Labels:
    """Return which of the graph's nodes, edges or pairs are in the split and have a label."""
    level = LEVELS[task]
    rows = _count_rows(arrays, level)
    y = _one_entry_per_row(graph.y, rows, task, from_table)
    in_split = _split_mask(graph, split, rows, level)
    mask = in_split & _has_label(y)
    unlabelled = int(in_split.sum() - mask.sum())
    if not mask.all():
        y = y[mask] if isinstance(y, np.ndarray) else [y[row] for row in np.flatnonzero(mask)]
    if task == "graph_regression":
        return Labels(mask, _read_values(y), unlabelled)
    y = _read_classes(y, np.flatnonzero(mask), level)
    if level == PAIRS and (y.ndim != 1 or not np.isin(y, (0, 1)).all()):
        raise InputError("y must be 1 for each pair that is a link, and 0 for each that is not")
    return Labels(mask, y, unlabelled)


def class_numbers(y: NDArray, classes: Sequence[Any], from_table: bool) -> NDArray[np.int64]:
    """Return the index of each label in `classes`, which are sorted."""
    known = np.array(classes)
    if from_table and is_text(known):
        y = y.astype(str)  # This table happens to hold only the names that look like numbers.
    if is_text(known) != is_text(y):
        raise InputError(f"y mixes with labels of another type, such as {classes[0]!r}")
    numbers = known.searchsorted(y)
    unknown = known.take(numbers, mode="clip") != y
    if unknown.any():
        raise InputError(f"the label {y[unknown].item(0)!r} is not one of the model's classes")
    return numbers


def is_text(labels: NDArray) -> bool:
    return labels.dtype.kind == "U"


def _count_rows(arrays: Arrays, level: str) -> int:
    """Return how many predictions the model makes for this graph."""
    if level == NODES:
        return len(arrays["x"])
    if level == GRAPHS:
        return 1
    return arrays["edge_index" if level == EDGES else "pairs"].shape[1]


def _one_entry_per_row(y: Any, rows: int, task: str, from_table: bool) -> Any:
    """Return `y` as a list or array with an entry for each of the graph's `rows`."""
    level = LEVELS[task]
    if is_tensor(y):
        y = from_tensor(y)
    if isinstance(y, np.ma.MaskedArray):
        y = y.tolist()  # This gives `None` for a masked entry.
    if isinstance(y, np.ndarray) and y.ndim == 0:
        y = y.item()
    if y is None and level == PAIRS:
        return np.ones(rows, dtype=np.int64)
    if y is None:
        return [None] * rows
    if level == GRAPHS:
        if from_table:
            y = _label_shared_by_rows(y)
        if _is_list(y) and len(y) > 1 and isinstance(y[0], str):
            raise InputError(f"y has {len(y)} classes, but {task} takes one for the graph")
        is_one_row_matrix = _is_list(y) and len(y) == 1 and _is_list(y[0])  # As PyG has it.
        return y if is_one_row_matrix else [y]
    if not _is_list(y) or len(y) != rows:
        given = f"has {len(y)} entries" if _is_list(y) else f"is {y!r:.40}"
        raise InputError(f"y {given}, but the graph has {rows} {level}")
    return y


def _label_shared_by_rows(cells: Any) -> Any:
    """Return a graph's own label, which a table repeats on the graph's rows."""
    labels = {repr(cell): cell for cell in cells if cell is not None}
    if len(labels) > 1:
        raise InputError(
            f"y must be the same on every row of a graph, but has {len(labels)} values"
        )
    return next(iter(labels.values()), None)


def _has_label(y: Any) -> NDArray[np.bool_]:
    """Return, for each entry of `y`, whether at least one of its targets is given."""
    if not isinstance(y, np.ndarray) or y.dtype == object:
        return np.array([not _is_missing(entry) for entry in y], dtype=bool)
    is_given = y != "" if is_text(y) else y == y  # Only NaN differs from itself.
    return is_given.any(axis=tuple(range(1, y.ndim)))


def _is_missing(entry: Any) -> bool:
    if _is_list(entry):
        return len(entry) > 0 and all(map(_is_missing, entry))
    if isinstance(entry, float | np.floating):
        return math.isnan(entry)
    return entry is None or (isinstance(entry, str) and not entry)


def _split_mask(graph: Graph, split: str, rows: int, level: str) -> NDArray[np.bool_]:
    """Return which rows belong to the split. With no masks at all, every row does."""
    mask = _read_mask(graph, split, rows, level)
    if split == "train":
        if mask is not None:
            return mask
        # With no mask of its own, training must still keep off the rows that will be scored.
        mask = np.ones(rows, dtype=bool)
        for scored_split in ("val", "test"):
            scored = _read_mask(graph, scored_split, rows, level)
            if scored is not None:
                mask &= ~scored
        return mask
    if mask is None:
        return np.ones(rows, dtype=bool)
    trained = _read_mask(graph, "train", rows, level)
    if trained is not None and (trained & mask).any():
        raise InputError(f"{split}_mask and train_mask overlap, so training labels would be scored")
    return mask


def _read_mask(graph: Graph, split: str, rows: int, level: str) -> NDArray[np.bool_] | None:
    name = f"{split}_mask"
    if getattr(graph, name) is None:
        return None
    mask = np.atleast_1d(as_numbers(name, getattr(graph, name)))
    if mask.shape != (rows,) or not np.isin(mask, (0, 1)).all():
        raise InputError(f"{name} must be true or false for each of the graph's {rows} {level}")
    return mask.astype(bool)


def _read_values(y: Any) -> NDArray[np.float64]:
    """Return a graph's targets as `[1, targets]`. They stay float64, so that metrics are exact."""
    if not len(y):
        return np.empty((0, 0))
    values = as_numbers("y", y[0], allow_nan=True).astype(np.float64)
    if values.ndim > 1 or not values.size or (np.abs(values) >= _MAX_VALUE).any():
        raise InputError("y must be a finite number, or a list of them")
    return values.reshape(1, -1)


def _read_classes(y: Any, row_numbers: NDArray, level: str) -> NDArray:
    """Return a string or an integer for each row, or else a matrix of 0, 1 and NaN."""
    if not isinstance(y, np.ndarray) or y.dtype == object:
        y = [entry[0] if _is_list(entry) and len(entry) == 1 else entry for entry in y]
        _check_entries_alike(y, row_numbers, level)
        if y and isinstance(y[0], str):
            return np.array(y)
    elif is_text(y):
        return y[:, 0] if y.shape[1:] == (1,) else y
    labels = as_numbers("y", y, allow_nan=True)
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if labels.ndim > 1:
        if labels.ndim > 2 or not (np.isin(labels, (0, 1)) | np.isnan(labels)).all():
            raise InputError("an entry of y that is a list must hold 0, 1 or null for each label")
        return labels.astype(np.float32)
    is_integer = (np.abs(labels) < 2**53) & (labels == np.round(labels))
    if not is_integer.all():
        raise InputError(
            f"y holds {labels[~is_integer][0]}, but a class is a whole number or a string"
        )
    return labels.astype(np.int64)


def _check_entries_alike(y: list[Any], row_numbers: NDArray, level: str) -> None:
    for row, entry in zip(row_numbers, y, strict=True):
        if _form(entry) != _form(y[0]):
            name = "y" if level == GRAPHS else f"y[{row}]"
            raise InputError(f"{name} is {entry!r:.40}, unlike the first label, {y[0]!r:.40}")


def _form(entry: Any) -> str | int:
    """Return the length of a list, or whether a single label is text or a number."""
    if _is_list(entry):
        return len(entry)
    return "text" if isinstance(entry, str) else "number"


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
