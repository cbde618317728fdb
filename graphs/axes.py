"""Works out from a model's inputs what its axes count, and where their lengths can be read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from numpy.typing import NDArray

from .tensor_spec import EDGES, GRAPHS, NODES, PAIRS, Arrays, Role, TensorSpec, split_axis

# The roles that state the length of an axis. An earlier one is preferred, as it is shorter.
LENGTH_ROLES = (Role.SIZE, Role.COUNTS, Role.PTR, Role.BATCH)


class Axes:
    """The counted axes of a model's inputs, apart from "graphs".

    Attributes:
        data: The inputs that hold a graph's data, in the order in which they are checked.
        measured_by: For each axis that a data input lies along, the first such input, the
            dimension, and how many entries more than the axis it has.
        stated_by: For each other axis, the input that states its length, if there is one.
        unbounded: The axes that are only pointed into. They end at the largest index.
        nodes: The axes that count nodes of some type.
        edges: The axes that count edges, or the like: pairs, triplets, a matrix's entries.
    """

    def __init__(self, inputs: Mapping[str, TensorSpec]) -> None:
        self._inputs = inputs
        data = [name for name, spec in inputs.items() if spec.role not in LENGTH_ROLES]
        self.data = sorted(data, key=self._checking_order)

        self.measured_by: dict[str, tuple[str, int, int]] = {}
        for name in self.data:
            for dim, size in enumerate(inputs[name].shape):
                if isinstance(size, str):
                    axis, extra = split_axis(size)
                    self.measured_by.setdefault(axis, (name, dim, extra))
        self.measured_by.pop(GRAPHS, None)

        self.stated_by: dict[str, str] = {}
        for role in LENGTH_ROLES:
            for name, spec in inputs.items():
                if spec.role is role and self._is_new(axis := stated_axis(spec)):
                    self.stated_by.setdefault(str(axis), name)

        targets = dict.fromkeys(target for name in self.data for target in inputs[name].indexes)
        self.unbounded = tuple(str(target) for target in targets if self._is_new(target))
        self._unmeasured = (*self.stated_by, *self.unbounded)
        self.names = (*self.measured_by, *self._unmeasured)
        self.edges = self._find_edge_axes()
        self.nodes = tuple(axis for axis in self.names if axis not in self.edges)

    def lengths(self, graphs: Sequence[Arrays], axis: str) -> list[int]:
        """Return each checked graph's length on `axis`."""
        if axis in self.measured_by:
            name, dim, extra = self.measured_by[axis]
            return [graph[name].shape[dim] - extra for graph in graphs]
        if axis in self.stated_by:
            name = self.stated_by[axis]
            if self._inputs[name].role is Role.BATCH:
                return [len(graph[name]) for graph in graphs]
            return [graph[name].item(-1) for graph in graphs]
        if axis == GRAPHS:
            return [1] * len(graphs)
        return [self._reach(graph, axis) for graph in graphs]

    def sizes(self, graph: Arrays) -> dict[str, int]:
        """Return one checked graph's length on each axis."""
        return {axis: self.lengths([graph], axis)[0] for axis in (*self.names, GRAPHS)}

    def rows(self, graph: Arrays) -> int:
        """Return one checked graph's length on all axes together."""
        rows = 0
        for name, dim, extra in self.measured_by.values():
            rows += graph[name].shape[dim] - extra
        for axis in self._unmeasured:
            rows += self.lengths([graph], axis)[0]
        return rows

    def _checking_order(self, name: str) -> tuple[bool, bool, bool]:
        """Sort `x` and then indices first, so that other arrays are held against their lengths.

        Arrays with several counted axes come last: written as `[]`, they tell only one length.
        """
        spec = self._inputs[name]
        keys = spec.key_path(name)
        is_features = keys[-1] == "x" or keys[0] == "x_dict"
        return len(spec.counted_axes) > 1, not is_features, spec.role is not Role.INDEX

    def _is_new(self, axis: str | int) -> bool:
        known = (GRAPHS, *self.measured_by, *self.stated_by)
        return isinstance(axis, str) and axis not in known

    def _find_edge_axes(self) -> tuple[str, ...]:
        """Return the axes that count edges: each row points to two others, or to one as in CSR.

        A node may point to one other row as well, such as its cluster, but is pointed to in turn.
        """
        pointers: Counter[str] = Counter()
        pointed_to: set[str | int] = set()
        for spec in self._inputs.values():
            if spec.role is Role.INDEX:
                pointed_to.update(spec.indexes)
                for axis in set(spec.counted_axes.values()) - set(spec.indexes):
                    pointers[axis] += 2 if 2 in spec.shape or len(spec.indexes) > 1 else 1

        def counts_edges(axis: str) -> bool:
            if axis in (NODES, EDGES, PAIRS):
                return axis != NODES
            return pointers[axis] >= (2 if axis in pointed_to else 1)

        return tuple(filter(counts_edges, self.names))

    def _reach(self, graph: Arrays, axis: str) -> int:
        """Return the shortest length of `axis` that holds all that points into it."""
        length = 0
        for name in self.data:
            spec = self._inputs[name]
            for target, values in by_target(spec, graph[name]):
                if target == axis and values.size:
                    length = max(length, int(values.max()) + (spec.role is Role.INDEX))
        return length


def stated_axis(spec: TensorSpec) -> str | int:
    """Return the axis whose length an input with one of the `LENGTH_ROLES` states."""
    return spec.shape[0] if spec.role is Role.BATCH else spec.indexes[0]


def by_target(spec: TensorSpec, array: NDArray) -> Iterable[tuple[str | int, NDArray]]:
    """Pair each axis that an input points into with a view of the values that point into it."""
    if len(spec.indexes) == 1:
        return [(spec.indexes[0], array)]
    return [(target, array[row, ...]) for row, target in enumerate(spec.indexes)]
