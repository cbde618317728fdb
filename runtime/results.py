"""Turns a model's raw outputs into the answer to its task."""

from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graphs import Batch, InputError
from ..graphs.schema import GRAPHS, Arrays
from ..graphs.unknown_categories import UnknownCategories
from .metadata import Metadata


@dataclass(slots=True, eq=False)
class Result:
    """One graph's answer. What does not apply to the model is `None`.

    `prediction` has an entry for each node, edge or pair, or is the graph's own. An entry is a
    class, a value or values, or the array of the labels that hold. `scores` are probabilities, in
    the order of the model's classes. A model that was not trained here gives `outputs` instead.

    `targets` names what is predicted, if training gave it names. `warnings` names the categories
    that the model had not been trained on, and so took as unknown.
    """

    id: str | int | None = None
    prediction: Any = None
    scores: NDArray | None = None
    embeddings: NDArray | None = None
    outputs: Arrays | None = None
    targets: tuple[str, ...] | None = None
    warnings: list[str] | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the id, and the fields that apply. Arrays stay arrays."""
        values = ((name, getattr(self, name)) for name in self.__slots__)
        return {name: value for name, value in values if value is not None or name == "id"}


class OutputDecoder:
    """Turns the outputs of a batch into a `Result` for each graph.

    Attributes:
        main: The name of the first output.
        level: What that output's rows count, such as "nodes".
        kind: "class", "labels" or "value", or `None` for a module that was not trained here.
        classes: What the columns of the scores stand for.
        targets: The names of what is predicted, if it has any.
        may_warn: Whether a result can have warnings.
    """

    def __init__(self, metadata: Metadata) -> None:
        self._outputs = metadata.schema.outputs
        task = metadata.graph_task
        self.main = next(iter(self._outputs))
        self.level = next(iter(self._outputs[self.main].shape), None)
        self.kind: str | None = task.output if task is not None else None
        self.classes = np.array(task.classes or [] if task is not None else [])
        self.targets = tuple(task.targets) if task is not None and task.targets else None
        self._unknown_categories = UnknownCategories(metadata.schema)
        self.may_warn = bool(self._unknown_categories)

    def wanted(self, embeddings: bool) -> list[str]:
        """Return the names of the outputs that the model has to compute."""
        if self.kind is not None:
            return [self.main, "embeddings"] if embeddings else [self.main]
        if embeddings:
            raise InputError("only a model trained by gnnserve gives embeddings")
        return list(self._outputs)

    def results(self, batch: Batch, outputs: Arrays) -> list[Result]:
        """Return the result of each graph in `batch`, with no id."""
        if self.kind is None:
            return [Result(None, None, None, None, arrays) for arrays in batch.split(outputs)]
        main = outputs[self.main]
        check_finite(main)
        nothing = repeat(None)
        predictions = _by_graph(batch, self._predictions(main), self.level)
        scores = nothing if self.kind == "value" else _by_graph(batch, main, self.level)
        embeddings = nothing
        if "embeddings" in outputs:
            axis = self._outputs["embeddings"].shape[0]
            embeddings = _by_graph(batch, outputs["embeddings"], axis)
        targets = repeat(self.targets)
        results = list(map(Result, nothing, predictions, scores, embeddings, nothing, targets))
        for number, warnings in self._unknown_categories.warnings(batch).items():
            results[number].warnings = warnings
        return results

    def _predictions(self, main: NDArray) -> Any:
        """Return the class, labels or values for each row of the main output."""
        if self.kind == "class":
            return self.classes[main.argmax(axis=1)]
        if self.kind == "labels":
            return [self.classes[holds] for holds in main > 0.5]
        return main[:, 0] if main.shape[1] == 1 else main

    def decode_rows(self, main: NDArray) -> tuple[Any, NDArray | None]:
        """Return the `prediction` and the `scores` for some rows of a trained model's output."""
        return self._predictions(main), None if self.kind == "value" else main


def check_finite(main: NDArray) -> None:
    """Raise an `InputError` if a trained model's output holds NaN or infinity."""
    if not np.isfinite(main).all():
        raise InputError("the model's output overflows: some feature is far too large")


def _by_graph(batch: Batch, rows: Any, axis: object) -> Any:
    """Return each graph's rows. Where a graph has one row, return that row itself."""
    return rows if axis == GRAPHS else batch.cut(rows, axis)
