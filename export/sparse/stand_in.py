"""What a traced module holds in place of one of torch's sparse tensors."""

from typing import Any

import torch
from torch import Tensor

from ..errors import ExportError
from ..tracing.torch_private import outside_the_trace, stored_entries
from .entries import Entries


class StandIn(Tensor):
    """An empty tensor that carries a matrix's entries. `SparseMode` answers every call on it.

    It is a `Tensor` because PyG asks `isinstance` before it looks at the layout. Sorting is put off
    until code looks at the entries, as a product does not need it.
    """

    entries: Entries
    sparse_layout: torch.layout
    acts_coalesced: bool  # Whether the real tensor would be sorted, with no repeats.

    @staticmethod
    def of(entries: Entries, layout: torch.layout, is_coalesced: bool = True) -> "StandIn":
        with outside_the_trace():
            matrix: Any = torch.empty(0).as_subclass(StandIn)
        matrix.entries, matrix.sparse_layout = entries, layout
        matrix.acts_coalesced = is_coalesced or layout != torch.sparse_coo
        return matrix

    @staticmethod
    def of_real(real: Tensor) -> "StandIn":
        """Return a stand-in for a constant matrix, such as one that the module holds."""
        with outside_the_trace():
            layout, coo = real.layout, real.detach().to_sparse_coo()
            if coo.sparse_dim() != 2:
                raise ExportError(
                    f"a sparse tensor must have 2 sparse axes, not {coo.sparse_dim()}"
                )
            indices, values = stored_entries(coo)
            order = "row" if coo.is_coalesced() and layout != torch.sparse_csc else None
            row, column = indices[0].clone(), indices[1].clone()
            entries = Entries(row, column, values.clone(), real.size(0), real.size(1), order)
        return StandIn.of(entries, layout, order is not None)

    def like(self, entries: Entries) -> "StandIn":
        return StandIn.of(entries, self.sparse_layout, self.acts_coalesced)

    def stored(self) -> Entries:
        """Return the entries as the real tensor would store them."""
        if self.acts_coalesced:
            by_column = self.sparse_layout == torch.sparse_csc
            self.entries = self.entries.coalesced("column" if by_column else "row")
        return self.entries

    def sizes(self) -> torch.Size:
        return torch.Size([self.entries.height, self.entries.width, *self.entries.values.shape[1:]])


class SparseSum(Tensor):
    """Stands in for the sparse result of a sum along one axis. It can only be made dense."""

    dense: Tensor

    @staticmethod
    def of(dense: Tensor) -> "SparseSum":
        with outside_the_trace():
            result: Any = torch.empty(0).as_subclass(SparseSum)
        result.dense = dense
        return result
