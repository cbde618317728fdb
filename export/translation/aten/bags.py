"""`embedding_bag` as a gather and a segment reduction. torch's translation loops over the bags."""

import onnx_ir as ir
from onnx_ir import DataType, Value

from ..input_checks import checked_category
from ..nodes import cast, constant, dtype_of, op, size_of, vector, with_length
from .row_reduction import Reduction
from .table import promote, translates
from .views import cut

_MODES = ["sum", "mean", "amax"]


@translates("embedding_bag embedding_bag.padding_idx")
def embedding_bag(
    table: Value,
    index: Value,
    offsets: Value,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    weights: Value | None = None,
    include_last_offset: bool = False,
    padding_index: int | None = None,
) -> list[Value | None]:
    """Return each bag's embedding, and `None` for the three outputs that only a gradient needs."""
    index = cast(index, DataType.INT64)
    entry_count, offset_count = size_of(index, 0), size_of(offsets, 0)
    rows = op.Gather(table, checked_category(index, size_of(table, 0), "an embedding"))
    if weights is not None:
        rows = op.Mul(rows, op.Unsqueeze(weights, [1]))

    # Bags are numbered from 1, by how many offsets an entry has reached. Padding goes to bag 0.
    marks = Reduction("sum", True, DataType.INT64, fill=0).apply(
        op.Expand(constant(0), vector([op.Add(entry_count, 1)])),
        cast(offsets, DataType.INT64),
        op.Expand(constant(True, DataType.BOOL), op.Shape(offsets)),
        rank=1,
    )
    bag = cut(op.CumSum(marks, constant(0)), 0, 0, entry_count)
    if padding_index is not None:
        bag = op.Where(op.Equal(index, op.Mod(padding_index, size_of(table, 0))), 0, bag)
    bag.shape = ir.Shape([None])

    zeros = op.Expand(promote(0), with_length(table, 0, op.Add(offset_count, 1)))
    bags = Reduction(_MODES[mode], False, dtype_of(table), fill=0).apply(zeros, bag, rows, rank=2)
    return [cut(bags, 0, 1, -1 if include_last_offset else None), None, None, None]
