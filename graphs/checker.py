"""Takes a caller's graph to the arrays that a model runs on: find, check, and sort."""

import math
from collections.abc import Mapping, Sized
from typing import Any

from ..base.errors import InputError, ModelError
from ..base.quoting import quote
from .axes import Axes
from .checking import GraphCheck, SizeLimits, length_hints
from .graph import PYG_PAIRS
from .lookup import InputFinder
from .quick import quick_check
from .sparse import sparse_inputs
from .tensor_spec import GRAPHS, Arrays, TensorSpec
from .unused import UnusedArrays
from .values import is_sparse

Constant = int | float | bool | str


class Checker:
    """Checks graphs against a model's inputs. It may be used from several threads at once.

    Args:
        inputs: The model's inputs, with their roles.
        model_max_nodes: The model's limit on the nodes of one graph.
        frozen: The arguments that are built into the model, by dotted path.
        warn_of_unused: Whether to log a warning for each array that the model does not take.
    """

    def __init__(
        self,
        inputs: Mapping[str, TensorSpec],
        model_max_nodes: int | None,
        frozen: Mapping[str, Constant],
        warn_of_unused: bool = False,
    ) -> None:
        for name, spec in inputs.items():
            if contradiction := spec.contradiction():
                raise ModelError(f"the model's input {name}, {spec}, {contradiction}")
        self._inputs, self._frozen = inputs, frozen
        self._model_max_nodes = model_max_nodes or None
        self._warns = warn_of_unused
        self._axes = axes = Axes(inputs)
        self._matrices = sparse_inputs(inputs)
        self._quick_check = quick_check(inputs, axes, self._model_max_nodes)
        self._has_pyg_pairs = PYG_PAIRS in axes.data and "pairs" not in inputs

        hints = [path for axis in (*axes.stated_by, *axes.unbounded) for path in length_hints(axis)]
        paths = {".".join(path): path for path in hints if path[0] not in inputs}
        paths |= {name: tuple(name.split(".")) for name in frozen}
        paths |= {name: spec.key_path(name) for name, spec in inputs.items()}
        required = [*axes.data, *axes.stated_by.values()]
        unused = UnusedArrays() if warn_of_unused else None
        self.finder = InputFinder(paths, required, self._matrices, unused)

    def check(
        self, record: Mapping[Any, Any], max_nodes: int | None = None, max_edges: int | None = None
    ) -> Arrays:
        """Return the model's arrays from a record that `finder.as_record` gave."""
        given = self.finder.find(record)
        if self._frozen:
            self._check_frozen(given)
        has_limits = max_nodes is not None or max_edges is not None
        if has_limits:  # An oversize graph is refused before any of it is converted.
            SizeLimits(None, max_nodes, max_edges).check(self._axes, self._written_sizes(given))
        arrays = self._quick_check(given) if self._quick_check else None
        if arrays is None or (self._matrices and not self._matrix_shapes_fit(given, arrays)):
            limits = SizeLimits(self._model_max_nodes, max_nodes, max_edges)
            arrays = GraphCheck(self._inputs, self._axes, self._matrices, limits).run(given)
        elif has_limits:
            SizeLimits(None, max_nodes, max_edges).check(self._axes, self._axes.sizes(arrays))
        for matrix in self._matrices:
            matrix.sort(arrays)
        if self._has_pyg_pairs:
            arrays["pairs"] = arrays[PYG_PAIRS]
        return arrays

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the arguments, as the compiled check cannot be pickled."""
        return Checker, (self._inputs, self._model_max_nodes, self._frozen, self._warns)

    def _check_frozen(self, given: Mapping[str, Any]) -> None:
        for name, constant in self._frozen.items():
            value = given.get(name)
            if value is None:
                continue
            if getattr(value, "shape", None) in ((), (1,)):
                value = value.item()
            if isinstance(value, float) and isinstance(constant, float):
                is_same = math.isclose(value, constant, rel_tol=1e-7)  # It may be a float32.
            else:
                is_same = isinstance(value, Constant) and value == constant
            if not is_same and repr(value) != repr(constant):  # NaN equals only its own text.
                raise InputError(
                    f"{name} is {quote(value)}, but the model was exported with {constant!r}"
                )

    def _written_sizes(self, given: Mapping[str, Any]) -> dict[str, int]:
        """Return the lengths of axes as far as `len` tells them from values not yet converted."""
        sizes = {}
        for axis, (name, dim, extra) in self._axes.measured_by.items():
            value: Any = given.get(name)
            if GRAPHS in self._inputs[name].shape[:dim]:
                continue  # That dimension may be left out.
            for _ in range(dim):
                value = value[0] if _length(value) else None
            sizes[axis] = max(_length(value) - extra, 0)
        return sizes

    def _matrix_shapes_fit(self, given: Mapping[str, Any], arrays: Arrays) -> bool:
        sizes = self._axes.sizes(arrays)
        for matrix in self._matrices:
            shape = given.get(f"{matrix.name}.shape")
            expected = tuple(axis if isinstance(axis, int) else sizes[axis] for axis in matrix.axes)
            if shape is not None and not (type(shape) is tuple and shape == expected):
                return False
        return True


def _length(value: Any) -> int:
    """Return the length of a dense array or a list, and 0 for anything else."""
    if type(value) is list:
        return len(value)
    if not isinstance(value, Sized) or isinstance(value, str | Mapping) or is_sparse(value):
        return 0
    return len(value) if hasattr(value, "__getitem__") and getattr(value, "ndim", 1) else 0
