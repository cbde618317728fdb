"""What is traced in place of torch-sparse's compiled ops, and of its code that reads values.

A `SparseTensor` is a Python object that holds dense tensors, so the rest of it traces as it is.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from ..tracing.segment_ops import count_of
from .entries import Entries, multiply, reduce_rows
from .pointers import source_of, to_index, to_pointers

_CACHES = ("_rowptr", "_rowcount", "_colptr", "_colcount", "_csr2csc", "_csc2csr")


def _create_storage(
    storage: Any,
    row: Tensor | None = None,
    rowptr: Any = None,
    col: Any = None,
    value: Tensor | None = None,
    sparse_sizes: Any = None,
    is_sorted: bool = False,
    **_caches: Any,
) -> None:
    """Stand in for `SparseStorage.__init__`, which branches on whether the entries are sorted."""
    height, width = sparse_sizes or (None, None)
    row = to_index(rowptr, col.size(0)) if row is None else row
    if height is None:
        height = count_of(row) if rowptr is None else rowptr.size(0) - 1
    width = count_of(col) if width is None else width
    if not is_sorted:
        order = torch.argsort(row * width + col, stable=True)
        row, col = row[order], col[order]
        value = None if value is None else value[order]
    storage._row, storage._col, storage._value = row, col, value
    storage._sparse_sizes = (height, width)
    for name in _CACHES:
        setattr(storage, name, None)


def _row(storage: Any) -> Tensor:
    if storage._row is not None:
        return storage._row
    return to_index(storage._rowptr, storage._col.size(0))


def _counts(index: Tensor, count: Any) -> Tensor:
    return reduce_rows(torch.ones_like(index), index, count, "sum")


def _order_by_column(storage: Any) -> Tensor:
    return torch.argsort(storage.col(), stable=True)


def _coalesce(storage: Any, reduce: str = "add") -> Any:
    given, sizes = storage.value(), storage.sparse_sizes()
    values = torch.ones_like(storage.col()) if given is None else given
    entries = Entries(storage.row(), storage.col(), values, *sizes).coalesced("row", reduce)
    value = None if given is None else entries.values
    return type(storage)(entries.row, None, entries.column, value, sizes, is_sorted=True)


# The originals keep their results, which would leave traced tensors in the module's own matrices.
_STORAGE_METHODS: dict[str, Callable[..., Any]] = {
    "__init__": _create_storage,
    "row": _row,
    "rowptr": lambda storage: to_pointers(storage.row(), storage.sparse_size(0)),
    "rowcount": lambda storage: _counts(storage.row(), storage.sparse_size(0)),
    "colcount": lambda storage: _counts(storage.col(), storage.sparse_size(1)),
    "colptr": lambda storage: to_pointers(
        storage.col()[_order_by_column(storage)], storage.sparse_size(1)
    ),
    "csr2csc": _order_by_column,
    "csc2csr": lambda storage: torch.argsort(_order_by_column(storage)),
    "coalesce": _coalesce,
}


def _set_diagonal(src: Any, values: Tensor | None = None, k: int = 0) -> Any:
    row, column, value = src.coo()
    height, width = src.sparse_sizes()
    kept = (row != column - k).nonzero().squeeze(1)
    diagonal = torch.arange(max(-k, 0), torch.sym_min(height, width - k))
    if value is not None:
        added = value.new_ones(diagonal.size(0), *value.shape[1:])
        value = torch.cat([value[kept], added if values is None else added * values])
    row, column = torch.cat([row[kept], diagonal]), torch.cat([column[kept], diagonal + k])
    return type(src)(row=row, col=column, value=value, sparse_sizes=(height, width))


def _to_symmetric(src: Any, reduce: str = "sum") -> Any:
    row, column, value = src.coo()
    size = torch.sym_max(*src.sparse_sizes())
    both_ways = type(src)(
        row=torch.cat([row, column]),
        col=torch.cat([column, row]),
        value=None if value is None else torch.cat([value, value]),
        sparse_sizes=(size, size),
        is_sorted=True,  # Not yet, but `coalesce` sorts.
    )
    return both_ways.coalesce(reduce)


def _times_dense(src: Any, other: Tensor, reduce: str = "sum") -> Tensor:
    row, column, value = src.coo()
    value = None if value is None else value.to(other.dtype)
    return multiply(row, column, value, src.sparse_size(0), other, reduce)


def _gather_csr(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda values, pointers: (
        original(values, pointers) if (row := source_of(pointers)) is None else values[row]
    )


def _segment_csr(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def segment(values: Tensor, pointers: Tensor, out: None = None, reduce: str = "sum") -> Tensor:
        if (row := source_of(pointers)) is None:
            return original(values, pointers, out, reduce)
        return reduce_rows(values, row, pointers.size(0) - 1, reduce)

    return segment


@contextmanager
def traceable_torch_sparse() -> Iterator[None]:
    """Put the versions above in place of torch-sparse's, if it has been imported."""
    with ExitStack() as stack:
        if library := sys.modules.get("torch_sparse"):
            # Its functions hide the modules that they are named after.
            diag, matmul, mul, add, reduce = (
                sys.modules[f"torch_sparse.{name}"]
                for name in ("diag", "matmul", "mul", "add", "reduce")
            )
            replacements = [
                *((library.SparseStorage, *method) for method in _STORAGE_METHODS.items()),
                (library.SparseTensor, "to_symmetric", _to_symmetric),
                (library, "set_diag", _set_diagonal),
                (diag, "set_diag", _set_diagonal),
                (matmul, "spmm", _times_dense),
                (mul, "gather_csr", _gather_csr(mul.gather_csr)),
                (add, "gather_csr", _gather_csr(add.gather_csr)),
                (reduce, "segment_csr", _segment_csr(reduce.segment_csr)),
            ]
            for owner, name, replacement in replacements:
                stack.enter_context(patch.object(owner, name, replacement))
        yield
