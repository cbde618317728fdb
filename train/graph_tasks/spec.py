"""What a graph model's inputs and outputs mean, as found in its training data."""

from dataclasses import dataclass
from typing import Any, Self

from ...graphs import Schema
from ...model_zoo.graph_model import Level, Output

# What each task makes a prediction for.
LEVELS: dict[str, Level] = {
    "node_classification": "nodes",
    "edge_classification": "edges",
    "link_prediction": "pairs",
    "graph_classification": "graphs",
    "graph_regression": "graphs",
}


@dataclass(frozen=True)
class TaskSpec:
    """What a recipe leaves to the data. A run stores it, and so does the run's export.

    Attributes:
        schema: The model's inputs, with their widths, column names and categories.
        output: Whether a prediction is one "class", any number of "labels", or a real "value".
        size: How many classes, labels or values there are.
        classes: The classes in sorted order, or the labels' numbers. `None` for values.
    """

    task: str
    schema: Schema
    output: Output
    size: int
    classes: list[Any] | None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"schema": self.schema.to_json()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        schema = Schema.from_json(record["schema"])
        return cls(record["task"], schema, record["output"], record["size"], record["classes"])
