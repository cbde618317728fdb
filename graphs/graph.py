"""One graph, under PyG's names."""

from dataclasses import dataclass

from numpy.typing import ArrayLike


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    """Arrays or nested lists, as given. `Schema.check` holds them against what a model takes."""

    x: ArrayLike  # [N, features]
    edge_index: ArrayLike  # [2, E]: sources, then targets, in any order
    edge_attr: ArrayLike | None = None  # [E, features]
    id: str | int | None = None
