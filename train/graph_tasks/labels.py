"""Checks a graph's `y` against its task, and turns it into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...graphs import Graph
from ...graphs.schema import EDGES, GRAPHS, NODES, PAIRS, Arrays, as_numbers

LEVELS = {
    "node_classification": NODES,
    "edge_classification": EDGES,
    "link_prediction": PAIRS,
    "graph_classification": GRAPHS,
    "graph_regression": GRAPHS,
}


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """A checked graph, which of its nodes, edges or pairs count in this split, and their labels."""

    place: str
    arrays: Arrays
    mask: NDArray[np.bool_]
    y: NDArray  # For the rows in the mask: a class each, or a row of 0 and 1, or of values.
    sparse: bool = False  # Whether to hand x to the model as a sparse tensor.


def read_labels(
    graph: Graph, arrays: Arrays, task: str, split: str, repeated: bool
) -> tuple[NDArray, NDArray]:
    """The mask and the labels under it. Rows outside the mask may be unlabelled (`null`).

    In a table a graph's own label is `repeated` on its rows.
    """
    level = LEVELS[task]
    ends = arrays.get("pairs" if level == PAIRS else "edge_index", np.empty((2, 0)))
    rows = {NODES: len(arrays["x"]), GRAPHS: 1}.get(level, len(ends[0]))
    y = graph.y
    if y is None and level == PAIRS:
        y = np.ones(rows, dtype=np.int64)
    if y is None:
        raise InputError("y is missing")
    if level == GRAPHS and repeated:
        y = _one_for_the_graph(y)
    if level == GRAPHS and _is_list(y) and len(y) > 1 and isinstance(y[0], str):
        raise InputError(f"y has {len(y)} classes, but {task} takes one for the graph")
    if level == GRAPHS and not (_is_list(y) and len(y) == 1 and _is_list(y[0])):
        y = [y]
    if not _is_list(y) or len(y) != rows:
        given = f"has {len(y)} entries" if _is_list(y) else f"is {y!r:.40}"
        raise InputError(f"y {given}, but the graph has {rows} {level}")
    mask = _read_mask(graph, split, rows, level)
    if not mask.all():
        y = y[mask] if isinstance(y, np.ndarray) else [y[at] for at in np.flatnonzero(mask)]
    if task == "graph_regression":
        return mask, _read_values(y)
    y = _read_classes(y, np.flatnonzero(mask), level)
    if level == PAIRS and (y.ndim != 1 or not np.isin(y, (0, 1)).all()):
        raise InputError("y must be 1 for each pair that is a link, and 0 for each that is not")
    return mask, y


def class_numbers(example: Example, classes: Sequence[Any]) -> NDArray[np.int64]:
    """Each label's place in `classes`, which are sorted."""
    known = np.array(classes)
    if len(example.y) and (known.dtype.kind == "U") != (example.y.dtype.kind == "U"):
        raise InputError(
            f"{example.place}: y mixes with labels of another type, such as {classes[0]!r}"
        )
    numbers = known.searchsorted(example.y)
    unknown = known.take(numbers, mode="clip") != example.y
    if unknown.any():
        label = example.y[unknown].item(0)
        raise InputError(f"{example.place}: the label {label!r} is not one of the model's classes")
    return numbers


def _one_for_the_graph(cells: Any) -> Any:
    labels = {repr(cell): cell for cell in cells if cell is not None}
    if len(labels) != 1:
        raise InputError(
            f"y must be the same on every row of a graph, but has {len(labels)} values"
        )
    return labels.popitem()[1]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _read_mask(graph: Graph, split: str, rows: int, level: str) -> NDArray[np.bool_]:
    name = f"{split}_mask"
    if getattr(graph, name) is None:
        return np.ones(rows, dtype=bool)
    mask = np.atleast_1d(as_numbers(name, getattr(graph, name)))
    if mask.shape != (rows,) or not np.isin(mask, (0, 1)).all():
        raise InputError(f"{name} must be true or false for each of the graph's {rows} {level}")
    trained = graph.train_mask if split != "train" else None
    if (
        trained is not None
        and np.shape(trained) == mask.shape
        and np.logical_and(trained, mask).any()
    ):
        raise InputError(f"{name} and train_mask overlap, so training labels would be scored")
    return mask.astype(bool)


def _read_values(y: Any) -> NDArray:
    values = as_numbers("y", y[0] if len(y) else []).astype(np.float64)
    if values.ndim > 1 or (len(y) and not values.size) or not (np.abs(values) < 1e38).all():
        raise InputError("y must be a finite number, or a list of them")
    return values.reshape(len(y), values.size).astype(np.float32)


def _read_classes(y: Any, places: NDArray, level: str) -> NDArray:
    if not isinstance(y, np.ndarray) or y.dtype == object:
        y = [entry[0] if _is_list(entry) and len(entry) == 1 else entry for entry in y]
        for place, entry in zip(places, y, strict=True):
            if entry is None or entry == "" or _form(entry) != _form(y[0]):
                name = "y" if level == GRAPHS else f"y[{place}]"
                first = f", unlike the first label, {y[0]!r:.40}"
                if entry in (None, ""):
                    first = "; a row with no label has to be left out by the split's mask"
                raise InputError(f"{name} is {entry!r:.40}{first}")
        if y and isinstance(y[0], str):
            return np.array(y)
    elif y.dtype.kind == "U":
        return y
    labels = as_numbers("y", y)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim > 2 or (labels.ndim == 2 and not np.isin(labels, (0, 1)).all()):
        raise InputError("an entry of y that is a list must hold a 0 or a 1 for each label")
    odd = ~(np.abs(labels) < 2**53) | (labels != np.round(labels))
    if odd.any():
        raise InputError(f"y holds {labels[odd][0]}, but a class is a whole number or a string")
    return labels.astype(np.int64)


def _form(entry: Any) -> str | int:
    return len(entry) if _is_list(entry) else "text" if isinstance(entry, str) else "number"
