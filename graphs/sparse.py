"""Sparse matrices as inputs. A matrix `adj` is the arrays `adj.indices` and `adj.values`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from ..base.quoting import quote
from .tensor_spec import Arrays, Role, TensorSpec
from .values import as_numbers, cast, is_tensor


@dataclass(frozen=True, slots=True)
class SparseInput:
    """One sparse matrix among a model's inputs."""

    path: tuple[str, ...]
    indices: str  # The name of the input that holds its rows and columns.
    values: str | None  # The name of the input that holds its values, if the model takes them.
    axes: tuple[str | int, str | int]  # What its rows and its columns count.

    @property
    def name(self) -> str:
        return ".".join(self.path)

    def given_shape(self, given: Mapping[str, Any]) -> list[int] | None:
        """Return the numbers of rows and columns that the caller's matrix has, if it says."""
        name = f"{self.name}.shape"
        if given.get(name) is None:
            return None
        shape = cast(name, as_numbers(name, given[name]), "int64")
        if shape.shape != (2,) or shape.min() < 0:
            raise InputError(f"{name} must be [rows, columns], but is {quote(shape.tolist())}")
        return shape.tolist()

    def sort(self, arrays: Arrays) -> None:
        """Sort the entries by row and then column, and add up the values of repeated ones."""
        indices = arrays[self.indices]
        if _comes_later(indices).all():
            return
        rows, columns = indices.astype(np.int64, copy=False)  # Both are below 2**31.
        # A stable sort is quick on runs that are in order already, such as edges and then loops.
        order = np.argsort(rows << 32 | columns, kind="stable")
        indices = indices.take(order, axis=1)
        if self.values is not None:
            values = arrays[self.values][order]
            firsts = np.flatnonzero(np.append(True, _comes_later(indices)))
            arrays[self.values] = np.add.reduceat(values, firsts, dtype=values.dtype)
            indices = indices.take(firsts, axis=1)
        arrays[self.indices] = indices


def sparse_inputs(inputs: Mapping[str, TensorSpec]) -> list[SparseInput]:
    """Return the sparse matrices among `inputs`: each 2 x n `indices`, alone or with `values`."""
    names = {spec.key_path(name): name for name, spec in inputs.items()}
    matrices = []
    for (*parent, key), name in names.items():
        spec, path = inputs[name], tuple(parent)
        if not path or key != "indices" or spec.role is not Role.INDEX:
            continue
        siblings = {other[len(path) :] for other in names if other[: len(path)] == path}
        if len(spec.shape) == 2 and spec.shape[0] == 2 and siblings <= {("indices",), ("values",)}:
            axes = (spec.indexes[0], spec.indexes[-1])
            matrices.append(SparseInput(path, name, names.get((*path, "values")), axes))
    return matrices


def take_apart(matrix: Any, wanted: SparseInput) -> dict[str, Any]:
    """Return the `indices`, `values` and `shape` of a SciPy, torch or torch-sparse matrix."""
    if is_tensor(matrix):
        matrix = matrix.detach().to_sparse_coo()
        # Unlike `indices`, `_indices` does not need the entries to be sorted first.
        indices, values = matrix._indices(), matrix._values()
        shape = matrix.shape[: matrix.sparse_dim()]
    elif hasattr(matrix, "tocoo"):
        matrix = matrix.tocoo()
        indices = np.stack([matrix.row, matrix.col])
        values, shape = matrix.data, matrix.shape
    else:
        rows, columns, values = matrix.coo()
        indices = np.stack([rows.numpy(force=True), columns.numpy(force=True)])
        values = np.ones(len(rows), np.float32) if values is None else values
        shape = matrix.sparse_sizes()
    if len(shape) != 2:
        raise InputError(f"{wanted.name} has {len(shape)} sparse dimensions, but must have 2")
    if wanted.values is None and (values == 1).all():
        values = None  # Other values are kept, so that the caller is told that they are unused.
    return {"indices": indices, "values": values, "shape": tuple(shape)}


def _comes_later(indices: NDArray) -> NDArray:
    """Return, for each entry but the first, whether it lies strictly after the one before it."""
    rises = indices[:, 1:] > indices[:, :-1]
    return rises[0] | (rises[1] & (indices[0, 1:] == indices[0, :-1]))
