"""The answer to a query."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ...graphs.schema import Arrays
from ..json_mapping import JsonMapping


@dataclass(slots=True, eq=False)
class QueryResult(JsonMapping):
    """The answer to a query. What does not apply is `None`. As a mapping, it is the route's JSON.

    Attributes:
        nodes, pairs: What was asked for.
        prediction, scores, outputs: As in a `Result`, with a row for each of those.
        targets, warnings: As in a `Result`. The warnings are about what the query adds.
        approximate: If a fanout was given, whether it left any edge out.
    """

    nodes: Any = None
    pairs: Any = None
    prediction: Any = None
    scores: NDArray | None = None
    outputs: Arrays | None = None
    targets: tuple[str, ...] | None = None
    warnings: list[str] | None = None
    approximate: bool | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the fields that apply. Arrays stay arrays."""
        return {
            name: value for name in self.__slots__ if (value := getattr(self, name)) is not None
        }
