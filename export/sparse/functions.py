"""torch's functions and methods of sparse tensors, written for stand-ins.

Both tables go by the function's name, which a method shares with its `torch.` form.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..tracing.segment_ops import count_of
from .entries import Entries, reduce_rows
from .pointers import to_index, to_pointers
from .stand_in import SparseSum, StandIn

_TRANSPOSED_LAYOUT = {torch.sparse_csr: torch.sparse_csc, torch.sparse_csc: torch.sparse_csr}


def coo_tensor(
    indices: Any, values: Any, size: Sequence[Any] | None = None, **options: Any
) -> StandIn:
    if not isinstance(indices, Tensor):
        indices = torch.stack([torch.as_tensor(each) for each in indices])
    if indices.size(0) != 2:
        raise NotImplementedError("a sparse tensor must have 2 sparse axes")
    row, column = indices.long()[0], indices.long()[1]
    size = (count_of(row), count_of(column)) if size is None else size
    is_coalesced = bool(options.get("is_coalesced"))
    values = _values(values, options)
    entries = Entries(row, column, values, size[0], size[1], "row" if is_coalesced else None)
    return StandIn.of(entries, torch.sparse_coo, is_coalesced)


def _csr_tensor(
    crow_indices: Tensor, col_indices: Tensor, values: Any, size: Any = None, **options: Any
) -> StandIn:
    row, column = to_index(crow_indices, col_indices.size(0)), col_indices.long()
    size = (crow_indices.size(0) - 1, count_of(column)) if size is None else size
    entries = Entries(row, column, _values(values, options), size[0], size[1], "row")
    return StandIn.of(entries, torch.sparse_csr)


def _csc_tensor(
    ccol_indices: Tensor, row_indices: Tensor, values: Any, size: Any = None, **options: Any
) -> StandIn:
    size = None if size is None else (size[1], size[0])
    return _transpose(_csr_tensor(ccol_indices, row_indices, values, size, **options))


def _values(values: Any, options: dict[str, Any]) -> Tensor:
    values = values if isinstance(values, Tensor) else torch.tensor(values)
    return values if options.get("dtype") is None else values.to(options["dtype"])


def _to_sparse(matrix: Tensor, *_: Any, layout: torch.layout | None = None, **__: Any) -> StandIn:
    layout = layout or torch.sparse_coo
    if not isinstance(matrix, StandIn):
        if matrix.dim() != 2:
            raise NotImplementedError("a sparse tensor must have 2 sparse axes")
        return StandIn.of(Entries.of_dense(matrix), layout)
    if matrix.sparse_layout == torch.sparse_csc and layout == torch.sparse_coo:
        return StandIn.of(matrix.stored(), layout, is_coalesced=False)
    return StandIn.of(matrix.entries, layout, matrix.acts_coalesced)


def _transpose(matrix: StandIn, first: int = 0, second: int = 1) -> StandIn:
    if first % 2 == second % 2:
        return matrix
    layout = _TRANSPOSED_LAYOUT.get(matrix.sparse_layout, torch.sparse_coo)
    return StandIn.of(matrix.entries.transposed(), layout, is_coalesced=False)


def _mark_coalesced(matrix: StandIn, is_coalesced: bool) -> StandIn:
    """Set the flag that says a matrix is coalesced. As in torch, the entries are not checked."""
    if is_coalesced and not matrix.acts_coalesced:
        matrix.entries = replace(matrix.entries, sorted_by="row")
    matrix.acts_coalesced = is_coalesced
    return matrix


def _indices(matrix: StandIn) -> Tensor:
    return torch.stack([matrix.stored().row, matrix.stored().column])


def _matmul(left: Tensor, right: Tensor, reduce: str = "sum") -> Tensor:
    if not isinstance(left, StandIn):
        assert isinstance(right, StandIn)
        transposed = right.entries.transposed()
        return (
            transposed.times_dense(left) if left.dim() == 1 else transposed.times_dense(left.mT).mT
        )
    if isinstance(right, StandIn):
        return StandIn.of(left.entries.times_sparse(right.entries), left.sparse_layout)
    return (left.entries if reduce == "sum" else left.stored()).times_dense(right, reduce)


def _index_select(matrix: StandIn, dim: int, index: Tensor) -> StandIn:
    """Pick rows or columns, by multiplying with a matrix that has a 1 for each pick."""
    is_rows = dim % 2 == 0
    entries = matrix.entries.transposed() if is_rows else matrix.entries
    count = index.size(0)
    ones = entries.values.new_ones(count)
    picked = entries.times_sparse(Entries(index, torch.arange(count), ones, entries.width, count))
    return StandIn.of(picked.transposed() if is_rows else picked, torch.sparse_coo, False)


def _addmm(bias: Tensor, left: Tensor, right: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    product = _matmul(left, right)
    if isinstance(bias, StandIn) or isinstance(product, StandIn):
        raise NotImplementedError("addmm with a sparse result is not supported")
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else torch.add(product, bias, alpha=beta)


def _multiply(left: Any, right: Any) -> StandIn:
    matrix, factor = (left, right) if isinstance(left, StandIn) else (right, left)
    entries = matrix.entries
    if isinstance(factor, StandIn):
        raise NotImplementedError("the element-wise product of two sparse tensors is not supported")
    if isinstance(factor, Tensor) and factor.dim() > 0:
        factor = _at_entries(factor, entries)
    return matrix.like(entries.with_values(entries.values * factor))


def _at_entries(dense: Tensor, entries: Entries) -> Tensor:
    """Return the elements of `dense`, once broadcast to the matrix, at the entries."""
    if entries.values.dim() > 1:
        raise NotImplementedError("scaling a sparse tensor with dense axes is not supported")
    dense = dense if dense.dim() == 2 else dense.unsqueeze(0)
    row, column = (
        torch.zeros_like(index) if isinstance(size, int) and size == 1 else index
        for index, size in zip((entries.row, entries.column), dense.shape, strict=True)
    )
    return dense[row, column]


def _add(left: Tensor, right: Tensor, alpha: float = 1) -> Tensor:
    if alpha != 1:
        right = _multiply(right, alpha) if isinstance(right, StandIn) else right * alpha
    if isinstance(left, StandIn) and isinstance(right, StandIn):
        is_coalesced = left.acts_coalesced and right.acts_coalesced
        return StandIn.of(left.entries.plus(right.entries), left.sparse_layout, is_coalesced)
    first, second = (e.entries.to_dense() if isinstance(e, StandIn) else e for e in (left, right))
    return first + second


def _sum(matrix: StandIn, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    entries = matrix.entries
    values = entries.values if dtype is None else entries.values.to(dtype)
    dims = [dim] if isinstance(dim, int) else dim
    axes = {each % len(matrix.sizes()) for each in dims or range(len(matrix.sizes()))}
    if len(axes) == len(matrix.sizes()) and not keepdim:
        return values.sum()
    if axes not in ({0}, {1}):
        raise NotImplementedError("a sparse sum must be along one sparse axis, or of everything")
    if axes == {0}:
        entries = entries.transposed()
    sums = reduce_rows(values, entries.row, entries.height, "sum")
    return SparseSum.of(sums.unsqueeze(min(axes)) if keepdim else sums)


def _softmax(matrix: StandIn, dim: int, dtype: Any = None) -> StandIn:
    entries = matrix.entries.coalesced()
    index, count = (entries.row, entries.height) if dim % 2 else (entries.column, entries.width)
    weights = (entries.values - reduce_rows(entries.values, index, count, "max")[index]).exp()
    weights = weights / reduce_rows(weights, index, count, "sum")[index]
    return StandIn.of(entries.with_values(weights), matrix.sparse_layout)


def _on_values(name: str, is_linear: bool) -> Callable[..., StandIn]:
    """Return a method that acts on each value. Unless it is linear, repeats are added up first."""

    def method(matrix: StandIn, *args: Any, **kwargs: Any) -> StandIn:
        if is_linear:
            entries, is_coalesced = matrix.entries, matrix.acts_coalesced
        else:
            entries, is_coalesced = matrix.entries.coalesced(), True
        values = getattr(entries.values, name)(*args, **kwargs)
        return StandIn.of(entries.with_values(values), matrix.sparse_layout, is_coalesced)

    return method


def _of_values(name: str) -> Callable[..., Any]:
    """Return a property or method for which the values answer as the matrix would."""

    def member(matrix: StandIn, *args: Any, **kwargs: Any) -> Any:
        found = getattr(matrix.entries.values, name)
        return found(*args, **kwargs) if callable(found) else found

    return member


def _each(names: str, make: Callable[[str], Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    return {name: make(name) for name in names.split()}


def _all(names: str, function: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return dict.fromkeys(names.split(), function)


# These make a sparse tensor, whatever they are given.
CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "sparse_coo_tensor": coo_tensor,
    "sparse_csr_tensor": _csr_tensor,
    "sparse_csc_tensor": _csc_tensor,
    "to_sparse_csr": partial(_to_sparse, layout=torch.sparse_csr),
    "to_sparse_csc": partial(_to_sparse, layout=torch.sparse_csc),
    **_all("to_sparse to_sparse_coo", _to_sparse),
    "_convert_indices_from_coo_to_csr": to_pointers,
}

# These are used where an argument is sparse.
METHODS: dict[str, Callable[..., Any]] = {
    "shape": StandIn.sizes,
    "size": lambda matrix, dim=None: matrix.sizes() if dim is None else matrix.sizes()[dim],
    "__len__": lambda matrix: matrix.entries.height,
    **_all("dim ndim", lambda matrix: len(matrix.sizes())),
    "sparse_dim": lambda matrix: 2,
    "dense_dim": lambda matrix: len(matrix.sizes()) - 2,
    "layout": lambda matrix: matrix.sparse_layout,
    "is_sparse": lambda matrix: matrix.sparse_layout == torch.sparse_coo,
    "is_sparse_csr": lambda matrix: matrix.sparse_layout == torch.sparse_csr,
    "is_coalesced": lambda matrix: matrix.acts_coalesced,
    **_each("dtype device is_cuda is_cpu requires_grad is_floating_point", _of_values),
    **_each("new_zeros new_ones new_full new_empty new_tensor", _of_values),
    "_nnz": lambda matrix: matrix.stored().row.size(0),
    **_all("indices _indices", _indices),
    **_all("values _values", lambda matrix: matrix.stored().values),
    "row_indices": lambda matrix: matrix.stored().row,
    "col_indices": lambda matrix: matrix.stored().column,
    "crow_indices": lambda matrix: to_pointers(matrix.stored().row, matrix.entries.height),
    "ccol_indices": lambda matrix: to_pointers(matrix.stored().column, matrix.entries.width),
    "coalesce": lambda matrix: StandIn.of(matrix.entries, matrix.sparse_layout),
    "_coalesced_": _mark_coalesced,
    "to_dense": lambda matrix: matrix.entries.to_dense(),
    **_all("t T mT transpose", _transpose),
    **_all("mm spmm dsmm mv matmul __matmul__ _sparse_mm", _matmul),
    "__rmatmul__": lambda right, left: _matmul(left, right),
    **_all("addmm _sparse_addmm", _addmm),
    **_all("mul __mul__ __rmul__ multiply", _multiply),
    **_all("add __add__ __radd__", _add),
    **_all("sub __sub__", lambda left, right, alpha=1: _add(left, right, -alpha)),
    **_all("sum _sparse_sum", _sum),
    "index_select": _index_select,
    "_sparse_softmax": _softmax,
    **_each("to type type_as float double cpu detach clone", partial(_on_values, is_linear=True)),
    **_each("neg __neg__ div __truediv__", partial(_on_values, is_linear=True)),
    **_each("abs pow __pow__ sqrt relu tanh log1p sign", partial(_on_values, is_linear=False)),
}
