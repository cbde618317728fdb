"""What a graph model's inputs and outputs mean, as found in its training data."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from ...graphs import Schema
from ...model_zoo.graph_model import Level, Output

# A recipe's name for graph classification or regression, whichever the labels call for.
GRAPH_PREDICTION = "graph_prediction"
# What each task makes a prediction for.
LEVELS: dict[str, Level] = {
    "node_classification": "nodes",
    "edge_classification": "edges",
    "link_prediction": "pairs",
    "graph_classification": "graphs",
    "graph_regression": "graphs",
    GRAPH_PREDICTION: "graphs",
}


@dataclass(frozen=True)
class Holdout:
    """How data with no splits of its own was divided, so that `evaluate` can do the same.

    Attributes:
        group: The column whose equal values stay in one split, if any.
        digest: A hash by which the same data is recognised.
    """

    val_share: float
    test_share: float
    seed: int
    group: str | None
    digest: str = ""


@dataclass(frozen=True)
class TaskSpec:
    """What a recipe leaves to the data. A run stores it, and so does the run's export.

    Attributes:
        schema: The model's inputs, with their widths, column names and categories.
        output: Whether a prediction is one "class", any number of "labels", or a real "value".
        size: How many classes, labels or values there are.
        classes: The classes in sorted order, or the labels' names or numbers. `None` for values.
        holdout: How the data was divided, if it had no splits.
        targets: The names of the values or labels, or of what the class is for, if they have any.
    """

    task: str
    schema: Schema
    output: Output
    size: int
    classes: list[Any] | None
    holdout: Holdout | None = None
    targets: list[str] | None = None

    def to_json(self) -> dict[str, Any]:
        holdout = asdict(self.holdout) if self.holdout else None
        return vars(self) | {"schema": self.schema.to_json(), "holdout": holdout}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        schema = Schema.from_json(record["schema"])
        holdout = Holdout(**record["holdout"]) if record.get("holdout") else None
        labels = record["output"], record["size"], record["classes"]
        return cls(record["task"], schema, *labels, holdout, record.get("targets"))
