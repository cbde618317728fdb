"""Makes it plain in the graph where a slice such as `x[:1]` is broadcast.

The rewrites take two free lengths that meet in an element-wise op to be equal. That is untrue only
of such a slice, whose length is `min(1, len(x))`: free in name, and 1 unless x is empty.
"""

from typing import Any

import onnx_ir as ir
import sympy
import torch
from onnx_ir import Value

from ..tracing.conditions import usual_value
from ..tracing.torch_private import expression_of
from .nodes import op


def with_plain_broadcast(operand: Value, example: Any, result: Any) -> Value:
    """Return `operand`, with a fixed length of 1 on each axis on which it is such a slice.

    `example` and `result` are the traced values of the operand and of the element-wise op.
    """
    if not isinstance(example, torch.Tensor) or example.dtype == torch.bool:
        return operand
    axes = [
        axis
        for axis in range(-example.dim(), 0)
        if _is_one_unless_empty(example.shape[axis])
        and not _is_one_unless_empty(result.shape[axis])
    ]
    if not axes or operand.shape is None:
        return operand
    shape = list(operand.shape)
    for axis in axes:
        shape[axis] = 1
    # The sum of one row is that row. If there is none, the result has no rows either.
    single = op.ReduceSum(operand, [axis % example.dim() for axis in axes])
    single.shape, single.type = ir.Shape(shape), operand.type
    return single


def _is_one_unless_empty(size: Any) -> bool:
    if not isinstance(size, torch.SymInt) or (length := expression_of(size)).is_Atom:
        return False
    return usual_value(sympy.Eq(length, 1)) is True
