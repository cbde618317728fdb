"""What a model takes and gives, and the check of a graph against it."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError, TooLargeError
from .graph import FEATURES, PYG_PAIRS, Graph

NODES, EDGES, PAIRS, GRAPHS = "nodes", "edges", "pairs", "graphs"
STRUCTURE = ("batch", "ptr")  # Made when graphs are merged, and never given.
NODE_INDICES = ("edge_index", "pairs", PYG_PAIRS)
Arrays = dict[str, NDArray]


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


@dataclass(frozen=True, slots=True)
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
    _allowed: dict[int, NDArray] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        allowed = {column: np.sort(values) for column, values in self.categories.items()}
        object.__setattr__(self, "_allowed", allowed)

    def to_json(self) -> dict[str, Any]:
        extras = {
            "columns": self.columns,
            "categories": self.categories,
            "role": None if self.role is Role.VALUES else self.role.value,
            "indexes": self.indexes,
            "limits": self.limits,
            "allow_nan": self.allow_nan,
            "path": self.path,
        }
        return {"dtype": self.dtype, "shape": self.shape} | {k: v for k, v in extras.items() if v}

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
        )

    def check_categories(self, name: str, array: NDArray) -> None:
        for column, allowed in self._allowed.items():
            values = array[:, column]
            unknown = allowed.take(allowed.searchsorted(values), mode="clip") != values
            if unknown.any():
                raise InputError(
                    f"{name}[{unknown.argmax()}][{column}] is {values[unknown][0]:.10g}, not one "
                    f"of the {len(allowed):,} categories that the model was trained on"
                )

    def __str__(self) -> str:
        return f"{self.dtype} [{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True, slots=True)
class Schema:
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    most_nodes: int | None = None  # In one graph, for a model whose cost is quadratic in them.

    def to_json(self) -> dict[str, Any]:
        sides = {"inputs": self.inputs, "outputs": self.outputs}
        record = {s: {name: t.to_json() for name, t in specs.items()} for s, specs in sides.items()}
        return record | ({"most_nodes": self.most_nodes} if self.most_nodes else {})

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        inputs, outputs = (
            {name: TensorSpec.from_json(spec) for name, spec in record[side].items()}
            for side in ("inputs", "outputs")
        )
        return cls(inputs, outputs, record.get("most_nodes"))

    def foreign_inputs(self) -> list[str]:
        """The inputs that a `Graph` cannot supply."""
        counted = {NODES, EDGES, PAIRS, GRAPHS}
        return [
            name
            for name, spec in self.inputs.items()
            if name not in STRUCTURE
            and (name not in FEATURES or {a for a in spec.shape if isinstance(a, str)} - counted)
        ]

    def check(self, graph: Graph) -> Arrays:
        """The arrays that the model takes from `graph`, or a `ValueError` with place and cause.

        Runtimes cannot be left to do this: they wrap an index of -1 around, and once graphs are
        merged an index that is too large reaches into the next graph.
        """
        x = as_numbers("x", graph.x)
        if x.ndim == 0 or len(x) == 0:
            raise InputError("x has no rows, but a graph needs at least one node")
        if self.most_nodes and len(x) > self.most_nodes:
            raise TooLargeError(
                f"the graph has {len(x):,} nodes, past this model's limit of {self.most_nodes:,}"
            )
        arrays = {"x": x, "edge_index": _check_ends("edge_index", graph.edge_index, len(x))}
        sizes = {NODES: len(x), EDGES: arrays["edge_index"].shape[1], GRAPHS: 1}
        for name, spec in self.inputs.items():
            if name in ("pairs", PYG_PAIRS):
                arrays[name] = arrays["pairs"] = _check_ends("pairs", graph.pairs, len(x))
            elif name not in ("edge_index", *STRUCTURE):
                arrays[name] = _conform(name, arrays.get(name, getattr(graph, name)), spec, sizes)
                spec.check_categories(name, arrays[name])
        return arrays


def _check_ends(name: str, value: Any, nodes: int) -> NDArray[np.int64]:
    ends = as_numbers(name, value)
    if ends.size == 0:
        return np.empty((2, 0), dtype=np.int64)
    if ends.ndim != 2 or len(ends) != 2:
        pairs = "; it looks like a list of pairs" if ends.shape[1:] == (2,) else ""
        raise InputError(
            f"{name} must be [sources, targets], but has the shape {list(ends.shape)}{pairs}"
        )
    if ends.dtype == bool:
        raise InputError(f"{name} holds true and false, but must hold the numbers of nodes")
    ends = cast(name, ends, "int64")
    if ends.view(np.uint64).max() >= nodes:  # Seen as unsigned, a negative index is huge.
        place = _first(name, ends, (ends < 0) | (ends >= nodes))
        raise InputError(f"{place}, but the graph has {nodes} node{'s' * (nodes != 1)}")
    return ends


def _conform(name: str, value: Any, spec: TensorSpec, sizes: dict[str, int]) -> NDArray:
    shape = tuple(sizes[axis] if isinstance(axis, str) else axis for axis in spec.shape)
    if value is None and 0 in shape:
        value = ()
    array = as_numbers(name, value)
    if array.shape != shape:
        if not ((array.size == 0 and 0 in shape) or (*array.shape, 1) == shape):
            raise InputError(
                f"{name} has the shape {list(array.shape)}, but the model takes "
                f"[{', '.join(map(str, spec.shape))}], which here is {list(shape)}"
            )
        array = array.reshape(shape)
    return cast(name, array, spec.dtype)


def from_tensor(tensor: Any) -> Any:
    """A torch tensor as an array, from any device. A sparse one is left as it is."""
    if _is_sparse(tensor):
        return tensor
    lacking = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16.
    return (tensor.float() if lacking else tensor).numpy(force=True)


def _is_sparse(value: Any) -> bool:
    return hasattr(value, "toarray") or "sparse" in str(getattr(value, "layout", ""))


def as_numbers(name: str, value: Any) -> NDArray:
    if value is None:
        raise InputError(f"{name} is missing")
    if _is_sparse(value):
        raise InputError(f"{name} is a sparse matrix, but must be a dense array")
    if hasattr(value, "is_floating_point"):
        value = from_tensor(value)
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and np.ma.is_masked(value):
        place = "".join(f"[{at}]" for at in np.argwhere(np.ma.getmaskarray(value))[0])
        raise InputError(f"{name}{place} is masked, but every value is needed")
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim:
        value = list(value)  # pandas holds a matrix as an array of arrays.
    try:
        array = np.asarray(value)
    except (TypeError, RuntimeError) as error:  # As from a list of tensors that need gradients.
        raise InputError(f"{name} cannot be read as an array: {error}") from None
    except ValueError:
        lengths = [len(row) if hasattr(row, "__len__") else 1 for row in value]
        odd = next((at for at, length in enumerate(lengths) if length != lengths[0]), None)
        if odd is None:
            raise InputError(f"{name} is not a rectangular array of numbers") from None
        raise InputError(
            f"{name}[{odd}] has {lengths[odd]} values, but {name}[0] has {lengths[0]}"
        ) from None
    if array.dtype.kind in "biuf":
        return array
    cells = np.asarray(value, dtype=object)
    odd = np.vectorize(lambda cell: not isinstance(cell, int | float | np.number), "?")(cells)
    if odd.any():
        raise InputError(f"{_first(name, cells, odd)}, which is not a number")
    return np.clip(cells, -1e300, 1e300).astype(np.float64)


def cast(name: str, array: NDArray, dtype: str) -> NDArray:
    if array.dtype == dtype:
        converted = array
    else:
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
    if converted.dtype.kind == "f":
        if not is_finite(converted):
            raise InputError(
                f"{_first(name, array, ~np.isfinite(converted))}, not a finite {dtype}"
            )
    elif converted is not array and (converted != array).any():
        raise InputError(f"{_first(name, array, converted != array)}, not a whole number ({dtype})")
    return converted


def is_finite(array: NDArray) -> bool:
    """A sum of squares is one quick pass. Only if it overflows is each value looked at."""
    return math.isfinite(np.vdot(array, array)) or bool(np.isfinite(array).all())


def _first(name: str, array: NDArray, bad: NDArray) -> str:
    """Such as "x[3][0] is nan"."""
    place = np.unravel_index(bad.argmax(), bad.shape)
    return f"{name}{''.join(f'[{at}]' for at in place)} is {array.item(place)!r:.40}"
