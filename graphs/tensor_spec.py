"""Describes one input or output of a model: its type, its axes and what its values mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from .graph import PYG_PAIRS
from .values import describe_first

NODES, EDGES, PAIRS, GRAPHS = "nodes", "edges", "pairs", "graphs"
NODE_INDICES = ("edge_index", "pairs", PYG_PAIRS)  # PyG's names for 2 x n indices into the nodes.
Arrays = dict[str, NDArray]

_NO_REAL_LIMIT = 2**31 - 1  # A limit this high only says that a value may not be negative.


class Role(StrEnum):
    """What the values of an input mean. It decides how the input is checked and merged.

    Every role but `VALUES` refers to the axes that `TensorSpec.indexes` names.
    """

    VALUES = "values"  # Features, categories or flags, which are passed on as they are.
    INDEX = "index"  # Positions on an axis, as `edge_index` holds positions of nodes.
    OFFSETS = "offsets"  # CSR offsets, which rise from 0 to the length of an axis.
    SIZE = "size"  # A scalar: the length of an axis that no array lies along.
    # These three say where each graph lies in a batch. Merging makes them.
    BATCH = "batch"  # The number of each row's graph.
    PTR = "ptr"  # Where each graph starts on an axis, and where the last one ends.
    COUNTS = "counts"  # How many rows each graph has on an axis.


@dataclass(frozen=True)
class TensorSpec:
    """The type and shape of one input or output, and the values that an input may hold.

    Attributes:
        shape: For each axis, a fixed size or the name of what it counts, such as "nodes".
            Offsets have one entry more than an axis has rows, written as "nodes + 1".
        columns: The names of a matrix's columns, if it was trained from a table.
        categories: The values that each categorical column may hold.
        role: What the values mean.
        indexes: The axis that the values refer to. A 2 x n index may have one for each row, and
            a row that refers to a fixed number of items has that number in place of a name.
        limits: For each column that selects from a table of fixed size, as an embedding's input
            does, that size. Columns lie along the last axis, and a vector is one column.
        allow_nan: Whether the model takes NaN for a missing value.
        path: The keys that lead to a nested input, if its name split at the dots is not them.
        allow_unknown: Whether a categorical column may also hold any other integer, for which the
            model has a slot of its own.
        allow_infinity: Whether the model takes infinity, as in a mask that is added to logits.
        counted_axes: The axis that each dimension of no fixed size counts. It follows from `shape`.
    """

    dtype: str
    shape: tuple[int | str, ...]
    columns: tuple[str, ...] | None = None
    categories: dict[int, list[int]] = field(default_factory=dict)
    role: Role = Role.VALUES
    indexes: tuple[str | int, ...] = ()
    limits: dict[int, int] = field(default_factory=dict)
    allow_nan: bool = False
    path: tuple[str, ...] | None = None
    allow_unknown: bool = False
    allow_infinity: bool = False
    counted_axes: dict[int, str] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        counted = {
            dim: split_axis(size)[0] for dim, size in enumerate(self.shape) if isinstance(size, str)
        }
        object.__setattr__(self, "counted_axes", counted)

    @property
    def is_structure(self) -> bool:
        """Whether the input only says where each graph lies in a batch."""
        return self.role in (Role.BATCH, Role.PTR, Role.COUNTS)

    @property
    def has_columns(self) -> bool:
        """Whether the last dimension holds columns. If not, all values form column 0."""
        return len(self.shape) > 1 and isinstance(self.shape[-1], int)

    def key_path(self, name: str) -> tuple[str, ...]:
        """Return the keys that lead to the input `name` in a graph."""
        return self.path or tuple(name.split("."))

    def contradiction(self) -> str | None:
        """Return what is inconsistent about this as the spec of an input, or `None`."""
        columns = int(self.shape[-1]) if self.has_columns else 1
        for column in (*self.categories, *self.limits):
            if not 0 <= column < columns:
                return f"has no column {column}"
        if self.role in (Role.VALUES, Role.BATCH):
            targets_fit = True
        elif self.role is Role.INDEX and len(self.indexes) > 1:
            targets_fit = self.shape[:1] == (len(self.indexes),)
        else:
            targets_fit = len(self.indexes) == 1
        if not targets_fit:
            return f"cannot refer to the axes {list(self.indexes)}"
        rank = 0 if self.role is Role.SIZE else 1
        if self.role not in (Role.VALUES, Role.INDEX) and len(self.shape) != rank:
            return f"must have {rank} dimensions in the role {self.role.value}"
        return None

    def to_json(self) -> dict[str, Any]:
        extras = {
            "columns": self.columns,
            "categories": self.categories,
            "role": None if self.role is Role.VALUES else self.role.value,
            "indexes": self.indexes,
            "limits": self.limits,
            "allow_nan": self.allow_nan,
            "path": self.path,
            "allow_unknown": self.allow_unknown,
            "allow_infinity": self.allow_infinity,
        }
        in_use = {key: value for key, value in extras.items() if value}
        return {"dtype": self.dtype, "shape": self.shape} | in_use

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        return cls(
            dtype=record["dtype"],
            shape=tuple(record["shape"]),
            columns=tuple(record["columns"]) if "columns" in record else None,
            categories={int(at): values for at, values in record.get("categories", {}).items()},
            role=Role(record.get("role", Role.VALUES)),
            indexes=tuple(record.get("indexes", ())),
            limits={int(column): size for column, size in record.get("limits", {}).items()},
            allow_nan=record.get("allow_nan", False),
            path=tuple(record["path"]) if "path" in record else None,
            allow_unknown=record.get("allow_unknown", False),
            allow_infinity=record.get("allow_infinity", False),
        )

    def check_categories(self, name: str, array: NDArray) -> None:
        """Raise an `InputError` if a categorical column holds a value that is not a category."""
        for column, allowed in self._sorted_categories.items():
            values = self._column(array, column)
            if self.allow_unknown:
                is_bad = values % 1 != 0
                rule = "but a category is a whole number"
            else:
                is_bad = allowed.take(allowed.searchsorted(values), mode="clip") != values
                rule = f"not one of the {len(allowed):,} categories that the model was trained on"
            if is_bad.any():
                raise InputError(f"{self._describe_first(name, array, column, is_bad)}, {rule}")

    def check_limits(self, name: str, array: NDArray) -> None:
        """Raise an `InputError` if a column selects a row that its table does not have."""
        for column, size in self.limits.items():
            values = self._column(array, column)
            outside = (values < 0) | (values >= size)
            if outside.any():
                rule = f"must be from 0 to {size - 1:,}"
                if size >= _NO_REAL_LIMIT and values[outside][0] < 0:
                    rule = "must not be negative"
                raise InputError(
                    f"{self._describe_first(name, array, column, outside)}, but {rule}"
                )

    def __str__(self) -> str:
        return f"{self.dtype} [{', '.join(map(str, self.shape))}]"

    @cached_property
    def _sorted_categories(self) -> dict[int, NDArray]:
        return {column: np.sort(values) for column, values in self.categories.items()}

    def _column(self, array: NDArray, column: int) -> NDArray:
        return array[..., column] if self.has_columns else array

    def _describe_first(self, name: str, array: NDArray, column: int, is_bad: NDArray) -> str:
        mask = np.zeros(array.shape, bool)
        self._column(mask, column)[...] = is_bad
        return describe_first(name, array, mask, ".10g" if array.dtype.kind == "f" else "")


def split_axis(size: str) -> tuple[str, int]:
    """Split an entry of a shape into its axis and its extra length: "nodes + 1" is ("nodes", 1)."""
    axis = size.removesuffix(" + 1")
    return axis, int(axis != size)


def with_default_roles(inputs: Mapping[str, TensorSpec]) -> dict[str, TensorSpec]:
    """Return `inputs` with the roles that PyG's names imply.

    Inputs that state any other role are taken to be complete, and are returned as they are.
    """
    by_name = {name: _with_pyg_role(name, spec, inputs) for name, spec in inputs.items()}
    is_complete = any(
        spec.role is not Role.VALUES and spec != by_name[name] for name, spec in inputs.items()
    )
    return dict(inputs) if is_complete else by_name


def without_role(spec: TensorSpec) -> TensorSpec:
    """Return `spec` as that of plain values."""
    return replace(spec, role=Role.VALUES, indexes=())


def _with_pyg_role(name: str, spec: TensorSpec, inputs: Mapping[str, TensorSpec]) -> TensorSpec:
    if "int" not in spec.dtype or spec.limits or spec.categories:
        return without_role(spec)
    nodes = inputs["x"].shape[0] if "x" in inputs and inputs["x"].shape else NODES
    if name in NODE_INDICES and len(spec.shape) == 2 and spec.shape[0] == 2:
        return replace(spec, role=Role.INDEX, indexes=(nodes,))
    if name == "batch" and len(spec.shape) == 1:
        return replace(spec, role=Role.BATCH, indexes=(GRAPHS,))
    if name == "ptr" and spec.shape == (f"{GRAPHS} + 1",):
        return replace(spec, role=Role.PTR, indexes=(nodes,))
    return without_role(spec)
