"""A model's raw outputs as the answer to its task."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graphs import Batch, InputError
from ..graphs.schema import GRAPHS, Arrays
from .metadata import Metadata


@dataclass(slots=True, eq=False)
class Result:
    """One graph's answer. What does not apply to the model is `None`.

    `prediction` has an entry for each node, edge or pair, or is the graph's own. An entry is a
    class, a value or values, or the array of the labels that hold. `scores` are probabilities, in
    the order of the model's classes. A model that was not trained here gives `outputs` instead.
    """

    id: str | int | None = None
    prediction: Any = None
    scores: NDArray | None = None
    embeddings: NDArray | None = None
    outputs: Arrays | None = None

    def to_json(self) -> dict[str, Any]:
        values = ((name, getattr(self, name)) for name in self.__slots__)
        return {name: value for name, value in values if value is not None or name == "id"}


class OutputDecoder:
    """Turns the outputs of a batch into a `Result` for each graph."""

    def __init__(self, metadata: Metadata) -> None:
        self._outputs = metadata.schema.outputs
        self.main = next(iter(self._outputs))
        self.level = next(iter(self._outputs[self.main].shape), None)
        self.kind: str | None = metadata.details.get("output")  # class, labels or value
        self.classes = np.array(metadata.details.get("classes") or [])

    def wanted(self, embeddings: bool) -> list[str]:
        """The outputs to run for."""
        if self.kind is not None:
            return [self.main, "embeddings"] if embeddings else [self.main]
        if embeddings:
            raise InputError("only a model trained by gnnserve gives embeddings")
        return list(self._outputs)

    def results(self, batch: Batch, outputs: Arrays) -> list[Result]:
        if self.kind is None:
            return [Result(None, None, None, None, arrays) for arrays in batch.split(outputs)]
        main = outputs[self.main]
        if not np.isfinite(main).all():
            raise InputError("the model's output overflows: some feature is far too large")
        columns: dict[str, Any] = {} if self.kind == "value" else {"scores": main}
        if self.kind == "class":
            columns["prediction"] = self.classes[main.argmax(axis=1)]
        elif self.kind == "labels":
            columns["prediction"] = [self.classes[held] for held in main > 0.5]
        else:
            columns["prediction"] = main[:, 0] if main.shape[1] == 1 else main
        if self.level != GRAPHS:
            columns = {name: batch.cut(rows, self.level) for name, rows in columns.items()}
        if (embeddings := outputs.get("embeddings")) is not None:
            axis = self._outputs["embeddings"].shape[0]
            columns["embeddings"] = embeddings if axis == GRAPHS else batch.cut(embeddings, axis)
        rows = zip(*columns.values(), strict=True)
        return [Result(**dict(zip(columns, row, strict=True))) for row in rows]
