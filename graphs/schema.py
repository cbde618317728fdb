"""What a model takes and gives. Checking, merging and splitting graphs all follow from it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from .axes import Axes
from .checker import Checker, Constant
from .graph import FEATURES
from .tensor_spec import (
    EDGES,
    GRAPHS,
    NODE_INDICES,
    NODES,
    PAIRS,
    Arrays,
    Role,
    TensorSpec,
    with_default_roles,
    without_role,
)
from .values import as_numbers, cast

__all__ = [
    "EDGES",
    "GRAPHS",
    "NODES",
    "NODE_INDICES",
    "PAIRS",
    "STRUCTURE",
    "Arrays",
    "Role",
    "Schema",
    "TensorSpec",
    "as_numbers",
    "cast",
]

STRUCTURE = ("batch", "ptr")  # PyG's names for the inputs that merging makes.


@dataclass(frozen=True)
class Schema:
    """A model's inputs and outputs, by name.

    Inputs with no role get the one that PyG's names imply: `edge_index`, `pairs` and
    `edge_label_index` point into the rows of `x`, and `batch` and `ptr` delimit graphs.
    """

    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    most_nodes: int | None = None  # In one graph, for a model whose cost is quadratic in them.
    # The arguments that export built into the model, by dotted path. A graph may only repeat them.
    frozen: dict[str, Constant] = field(default_factory=dict)
    molecule_features: int | None = None  # For a model that takes SMILES, their features' version.

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", with_default_roles(self.inputs))

    @property
    def axes(self) -> Axes:
        """What the inputs' axes count."""
        return self._axes

    def to_json(self) -> dict[str, Any]:
        """Return the schema as a JSON object. Roles are left out if the names imply them all."""
        inputs = {name: without_role(spec) for name, spec in self.inputs.items()}
        if with_default_roles(inputs) != self.inputs:
            inputs = self.inputs
        record: dict[str, Any] = {
            "inputs": {name: spec.to_json() for name, spec in inputs.items()},
            "outputs": {name: spec.to_json() for name, spec in self.outputs.items()},
        }
        if self.most_nodes:
            record["most_nodes"] = self.most_nodes
        if self.frozen:
            record["frozen"] = self.frozen
        if self.molecule_features:
            record["molecule_features"] = self.molecule_features
        return record

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        inputs = {name: TensorSpec.from_json(spec) for name, spec in record["inputs"].items()}
        outputs = {name: TensorSpec.from_json(spec) for name, spec in record["outputs"].items()}
        most_nodes, frozen = record.get("most_nodes"), record.get("frozen", {})
        return cls(inputs, outputs, most_nodes, frozen, record.get("molecule_features"))

    def check(self, graph: Any) -> Arrays:
        """Return the arrays that the model takes from `graph`, by input name.

        Raises an `InputError` with the place and the cause if the graph does not fit.
        """
        return self._checker.check(self._checker.finder.as_record(graph))

    def required_inputs(self) -> dict[str, TensorSpec]:
        """Return the inputs that a graph must give. The others follow from these."""
        required = {*self.axes.data, *self.axes.stated_by.values()}
        return {name: spec for name, spec in self.inputs.items() if name in required}

    def foreign_inputs(self) -> list[str]:
        """Return the inputs that are not fields of a `Graph`, or not on PyG's usual axes."""
        usual_axes = {NODES, EDGES, PAIRS, GRAPHS}
        return [
            name
            for name, spec in self.inputs.items()
            if name not in STRUCTURE
            and (name not in FEATURES or not usual_axes.issuperset(spec.counted_axes.values()))
        ]

    def sizes(self, arrays: Arrays) -> dict[str, int]:
        """Return the length of each axis in a checked graph."""
        return self.axes.sizes(arrays)

    def rows(self, arrays: Arrays) -> int:
        """Return how many nodes, edges and so on a checked graph has, all together."""
        return self._axes.rows(arrays)

    def merge_obstacle(self) -> str | None:
        """Return why graphs cannot be merged and their outputs split again, or `None` if they can.

        This looks only at shapes. Whether the model keeps graphs apart is for export to find out.
        """
        if self.input_obstacle:
            return self.input_obstacle
        for name, spec in self.outputs.items():
            counted = [size for size in spec.shape if isinstance(size, str)]
            if len(counted) != 1:
                return f"the output {name}, {spec}, does not have exactly one counted axis"
            if counted[0] not in (GRAPHS, *self.axes.names):
                return f"the output {name}, {spec}, does not follow an axis of the inputs"
        return None

    @property
    def input_obstacle(self) -> str | None:
        """Why the inputs of several graphs cannot be merged, or `None` if they can."""
        return self._input_obstacle

    @cached_property
    def _axes(self) -> Axes:
        return Axes(self.inputs)

    @cached_property
    def _input_obstacle(self) -> str | None:
        if self.axes.unbounded:
            return f"no input tells how many {self.axes.unbounded[0]} a graph has"
        for name, spec in self.inputs.items():
            if spec.role is not Role.VALUES and spec.dtype not in ("int32", "int64"):
                return f"the input {name} is {spec.dtype}, too narrow to number a batch's rows"
            if spec.role is Role.SIZE:
                continue
            if len(spec.counted_axes) != 1:
                return f"the input {name}, {spec}, does not have exactly one counted axis"
            ((dim, axis),) = spec.counted_axes.items()
            has_extra_entry = spec.shape[dim] != axis
            if has_extra_entry != (spec.role in (Role.OFFSETS, Role.PTR)):
                return f"the input {name}, {spec}, does not have an entry for each of the {axis}"
        return None

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self.inputs, self.most_nodes, self.frozen)
