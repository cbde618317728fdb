"""Takes a sparse matrix apart into plain tensors, and puts it together again."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..errors import ExportError
from ..tracing.torch_private import stored_entries

LAYOUTS = {"coo": torch.sparse_coo, "csr": torch.sparse_csr, "csc": torch.sparse_csc}
KINDS = (*LAYOUTS, "torch_sparse")


class Parts(NamedTuple):
    """A sparse matrix as plain tensors."""

    indices: Tensor  # [2, entries], int64, sorted by row and then by column.
    values: Tensor | None  # [entries, ...]. Only torch-sparse's matrices may have none.
    shape: tuple[int, int]
    kind: str  # One of KINDS.


def is_sparse(value: Any) -> bool:
    """Return whether `value` is one of torch's sparse tensors or a `torch_sparse.SparseTensor`."""
    if isinstance(value, Tensor):
        return "sparse" in str(value.layout)
    torch_sparse = sys.modules.get("torch_sparse")
    return torch_sparse is not None and isinstance(value, torch_sparse.SparseTensor)


def take_apart(matrix: Any) -> Parts:
    """Return the parts of a sparse matrix. In torch's own kinds, repeated entries are added up."""
    if not isinstance(matrix, Tensor):
        row, column, values = matrix.coo()
        height, width = matrix.sparse_sizes()
        order = torch.argsort(row * width + column, stable=True)
        values = None if values is None else values.detach()[order]
        return Parts(torch.stack([row, column])[:, order], values, (height, width), "torch_sparse")
    kind = next((name for name, layout in LAYOUTS.items() if layout == matrix.layout), None)
    if kind is None or matrix.sparse_dim() != 2 or matrix.dim() != 2 + matrix.dense_dim():
        raise ExportError(
            "a sparse tensor must be COO, CSR or CSC with two sparse axes and no batch axis, but "
            f"this one is {matrix.layout} of shape {list(matrix.shape)}"
        )
    entries = matrix.detach().to_sparse_coo()
    # A CSR matrix counts as coalesced even if it was made from entries that are not.
    entries = torch.sparse_coo_tensor(
        *stored_entries(entries), entries.shape, check_invariants=True
    ).coalesce()
    return Parts(entries.indices(), entries.values(), (matrix.shape[0], matrix.shape[1]), kind)


def put_together(kind: str, indices: Tensor, values: Tensor | None, shape: Sequence[Any]) -> Any:
    """Return the sparse matrix of `kind` with these entries. They may repeat, in any order."""
    height, width = shape[0], shape[1]
    if kind == "torch_sparse":
        return sys.modules["torch_sparse"].SparseTensor(
            row=indices[0], col=indices[1], value=values, sparse_sizes=(height, width)
        )
    assert values is not None, "torch's own sparse tensors always have values"
    sizes = (height, width, *values.shape[1:])
    matrix = torch.sparse_coo_tensor(indices, values, sizes, check_invariants=True).coalesce()
    return matrix if kind == "coo" else matrix.to_sparse(layout=LAYOUTS[kind])
