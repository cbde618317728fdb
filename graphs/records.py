"""What a reader yields for each graph of its input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..base.errors import InputError
from .graph import Graph


@dataclass(frozen=True, slots=True)
class Record:
    """A graph, or the reason why it could not be read, with its place in the input."""

    place: str  # Such as "graphs.jsonl:7".
    graph: Graph | None = None
    error: str | None = None
    id: Any = None  # The user's name for the graph, if it has one.
    node_ids: Any = None  # The user's names for its nodes, as a list or an Arrow array.
    columns: Mapping[str, Sequence[str]] | None = None  # The column names of x and edge_attr.
    from_table: bool = False

    @classmethod
    def of(cls, place: str, value: Any) -> Self:
        """Make a record from a mapping of arrays. The place stands in for a missing id."""
        try:
            graph = Graph.from_record(value, place)
        except InputError as error:
            return cls.failed(place, error)
        return cls(place, graph, id=graph.id)

    @classmethod
    def failed(cls, place: str, error: object) -> Self:
        """Make the record of a graph that could not be read."""
        return cls(place, error=str(error), id=place)
