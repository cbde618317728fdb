"""Finds the inputs that hold the source and the target of each edge or pair."""

from typing import NamedTuple

from numpy.typing import NDArray

from ..schema import Arrays, Role, Schema

# The usual names of two index vectors that together are an edge list.
_VECTOR_NAMES = (
    ("source", "target"),
    ("sources", "targets"),
    ("src", "dst"),
    ("src", "tgt"),
    ("senders", "receivers"),
    ("row", "col"),
)


class Endpoint(NamedTuple):
    """Where the sources, or the targets, are."""

    input_name: str
    position: int | None  # The row of a 2 x n index or the column of an n x 2 one. A vector: None.
    is_column: bool
    axis: str | int  # What the values point into.

    def take(self, arrays: Arrays) -> NDArray:
        """Return this end of every edge, from a graph's checked arrays."""
        array = arrays[self.input_name]
        if self.position is None:
            return array
        return array[:, self.position] if self.is_column else array[self.position]


def find_endpoints(schema: Schema, axis: object) -> tuple[Endpoint, Endpoint] | None:
    """Return the source and the target of what `axis` counts, if that is edges or pairs.

    A sparse matrix has sources as rows and targets as columns, but PyG's `adj_t` is its transpose.
    """
    indexes = {name: spec for name, spec in schema.inputs.items() if spec.role is Role.INDEX}
    for name, spec in indexes.items():
        if spec.shape in ((2, axis), (axis, 2)):
            is_column = spec.shape[1] == 2
            first = Endpoint(name, 0, is_column, spec.indexes[0])
            second = Endpoint(name, 1, is_column, spec.indexes[-1])
            is_transposed = name.endswith(".indices") and "adj_t" in name
            return (second, first) if is_transposed else (first, second)
    vectors = {
        name.rpartition(".")[2].casefold(): Endpoint(name, None, False, spec.indexes[0])
        for name, spec in indexes.items()
        if spec.shape == (axis,)
    }
    for source, target in _VECTOR_NAMES:
        if source in vectors and target in vectors:
            return vectors[source], vectors[target]
    return None
