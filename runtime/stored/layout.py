"""Sorts a model's inputs and outputs by the type of node, edge or pair that they belong to."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...graphs.checking import stating
from ...graphs.readers.endpoints import Endpoint, find_endpoints
from ...graphs.schema import GRAPHS, NODES, PAIRS, Arrays, Role, Schema, TensorSpec
from ..metadata import Metadata

Axis = str | int  # A number stands for the nodes of a model that has an embedding for each.
IN, OUT = "in", "out"


class Column(NamedTuple):
    """An input or an output with a row for each node, edge or pair, along the dimension `dim`."""

    name: str
    spec: TensorSpec
    dim: int

    @property
    def row_shape(self) -> tuple[Any, ...]:
        return self.spec.shape[: self.dim] + self.spec.shape[self.dim + 1 :]

    def to_rows(self, array: NDArray) -> NDArray:
        """Return an array of the model's shape with its rows first, as it is stored."""
        return np.moveaxis(array, self.dim, 0) if self.dim else array

    def from_rows(self, rows: NDArray) -> NDArray:
        return np.ascontiguousarray(np.moveaxis(rows, 0, self.dim)) if self.dim else rows


@dataclass(frozen=True, eq=False)
class NodeType:
    """One type of node.

    Attributes:
        features: Its inputs, by the key that a request has for each, such as "x".
    """

    name: str
    axis: Axis
    features: dict[str, Column]
    outputs: list[Column]


@dataclass(frozen=True, eq=False)
class EdgeType:
    """One type of edge, or of pair to be scored."""

    name: str
    source: NodeType
    target: NodeType
    endpoints: tuple[Endpoint, Endpoint]
    features: dict[str, Column]
    outputs: list[Column]

    def index_inputs(self, sources: NDArray, targets: NDArray) -> Arrays:
        """Return the input, or the two, that hold these edges."""
        source, target = self.endpoints
        if source.position is None:
            return {source.input_name: sources, target.input_name: targets}
        ends = [targets, sources] if source.position else [sources, targets]
        return {source.input_name: np.stack(ends, axis=int(source.is_column), dtype=np.int64)}


class Layout:
    """The types of a model's graph, each by name. A graph with no types has "nodes" and "edges".

    Attributes:
        other_inputs: The inputs that belong to no type. They are stored and passed on whole.
        obstacle: Why nodes and edges cannot be added, or `None` if they can.
        hops: How far the model sees, or `None` if it sees the whole graph.

    Raises:
        InputError: The model has no answer for single nodes or pairs.
    """

    def __init__(self, metadata: Metadata, outputs: list[str]) -> None:
        self.schema = schema = metadata.schema
        self._outputs = {name: schema.outputs[name] for name in outputs}
        linked = {axis: find_endpoints(schema, axis) for axis in schema.axes.edges}
        endpoints = {axis: ends for axis, ends in linked.items() if ends}
        pointed_to = [end.axis for ends in endpoints.values() for end in ends]
        fixed = [axis for axis in pointed_to if isinstance(axis, int)]
        by_axis = {axis: self._node_type(axis) for axis in (*schema.axes.nodes, *fixed)}

        self.nodes = {node_type.name: node_type for node_type in by_axis.values()}
        self.edges: dict[str, EdgeType] = {}
        self.pairs: dict[str, EdgeType] = {}
        for axis, ends in endpoints.items():
            if ends[0].axis in by_axis and ends[1].axis in by_axis:
                name = axis.removesuffix(f" {PAIRS}")
                source, target = by_axis[ends[0].axis], by_axis[ends[1].axis]
                types = self.pairs if axis.endswith(PAIRS) else self.edges
                columns = self._features(axis), self._outputs_along(axis)
                types[name] = EdgeType(name, source, target, ends, *columns)
        self._check_answers()

        self._stated_by = {a: name for a, name in schema.axes.stated_by.items() if a in by_axis}
        self.other_inputs = self._find_other_inputs()
        self.obstacle = self._find_obstacle()
        self._field = None if self.obstacle else metadata.receptive_field
        self.hops = self._field.hops if self._field else None

    def directions(self, edge_type: EdgeType) -> tuple[str, ...]:
        """Return which of its edges of this type a node depends on: `IN`, `OUT`, both or none."""
        if self._field is None:
            return ()
        if self._field.direction == "both":
            return IN, OUT
        # Export takes row 0 for the source, but in PyG's `adj_t` that is the target.
        is_transposed = edge_type.endpoints[0].position == 1
        return (IN,) if (self._field.direction == IN) != is_transposed else (OUT,)

    def length_inputs(self, counts: dict[str, int]) -> Arrays:
        """Return the inputs that state the number of nodes of a type that has no features."""
        return {
            name: stating(name, self.schema.inputs[name], counts[axis])
            for axis, name in self._stated_by.items()
        }

    def pair_inputs(self, pairs: dict[str, NDArray]) -> Arrays:
        """Return the inputs that hold these [2, n] pairs, and none of any other type."""
        inputs = {}
        for name, pair_type in self.pairs.items():
            inputs |= pair_type.index_inputs(*pairs.get(name, np.empty((2, 0), np.int64)))
        return inputs

    def _node_type(self, axis: Axis) -> NodeType:
        if isinstance(axis, str):
            return NodeType(axis, axis, self._features(axis), self._outputs_along(axis))
        outputs = [
            Column(name, spec, 0)
            for name, spec in self._outputs.items()
            if spec.shape[:1] == (axis,) and not spec.counted_axes
        ]
        return NodeType(f"{axis} {NODES}", axis, {}, outputs)

    def _outputs_along(self, axis: str) -> list[Column]:
        return _columns_along(axis, self._outputs)

    def _features(self, axis: str) -> dict[str, Column]:
        values = {name: spec for name, spec in self.schema.inputs.items() if _holds_values(spec)}
        columns = _columns_along(axis, values)
        keys = [_short_name(column, axis) for column in columns]
        uses = Counter(keys)
        return {
            key if uses[key] == 1 else column.name: column
            for key, column in zip(keys, columns, strict=True)
        }

    def _check_answers(self) -> None:
        if not any(each.outputs for each in (*self.nodes.values(), *self.pairs.values())):
            outputs = "; ".join(f"{name} is {spec}" for name, spec in self._outputs.items())
            raise InputError(
                f"the model has no output with a row for each node or each pair ({outputs}), "
                "so it cannot answer for a part of a graph"
            )
        for pair_type in self.pairs.values():
            for column in pair_type.features.values():
                raise InputError(
                    f"the model takes {column.name} for each pair, but a query has only their ids"
                )

    def _find_other_inputs(self) -> list[str]:
        placed = set(self._stated_by.values())
        for each in (*self.nodes.values(), *self.edges.values()):
            placed.update(column.name for column in each.features.values())
        for each in (*self.edges.values(), *self.pairs.values()):
            placed.update(end.input_name for end in each.endpoints)
        return [name for name in self.schema.required_inputs() if name not in placed]

    def _find_obstacle(self) -> str | None:
        for name in self.other_inputs:
            spec = self.schema.inputs[name]
            if not _holds_values(spec) or set(spec.counted_axes.values()) - {GRAPHS}:
                return f"the model's input {name}, {spec}, is neither features nor a list of edges"
        return None


def _holds_values(spec: TensorSpec) -> bool:
    """Whether an input's values stay as they are when nodes are numbered anew."""
    selects_from_table = spec.role is Role.INDEX and all(isinstance(t, int) for t in spec.indexes)
    return spec.role is Role.VALUES or (selects_from_table and 2 not in spec.shape)


def _columns_along(axis: str, specs: dict[str, TensorSpec]) -> list[Column]:
    return [
        Column(name, spec, spec.shape.index(axis))
        for name, spec in specs.items()
        if axis in spec.shape and len(spec.counted_axes) == 1
    ]


def _short_name(column: Column, axis: str) -> str:
    """Return an input's name without its type: `x` for both `user.x` and `x_dict.user`."""
    keys = [key for key in column.spec.key_path(column.name) if key != axis]
    if not keys or keys[-1].isdigit() or keys[-1] in ("id", "source", "target"):
        return column.name
    return keys[-1].removesuffix("_dict")


def is_typed(schema: Schema) -> bool:
    """Whether the graph's nodes or edges are of several types, or of one that has a name."""
    edge_axes = [axis for axis in schema.axes.edges if not axis.endswith(PAIRS)]
    return len(schema.axes.nodes) > 1 or len(edge_axes) > 1 or any("__" in a for a in edge_axes)
