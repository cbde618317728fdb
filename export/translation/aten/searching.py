"""Finding values: in a sorted sequence, in a set, and where a tensor is not zero."""

import onnx_ir as ir
from onnx_ir import DataType, Value

from ..nodes import Operand, cast, constant, op, prepend, rank_of, shape_of, size_of
from .scans import doubling_steps
from .sorting import sort
from .table import common_dtype, translates


def _bisect(sequence: Value, sizes: list[object], values: Value, right: bool) -> Value:
    """Return how many elements of `sequence`, along its last axis, come before each value."""
    axis = len(sizes) - 1
    length = size_of(sequence, axis)
    padded = prepend(sequence, axis, 0)  # Element n of this is the last of the first n.
    count = op.Expand(constant(0), op.Shape(values))
    for step in reversed(doubling_steps(sizes[axis])):
        trial = op.Min(op.Add(count, step), length)
        last = op.GatherElements(padded, trial, axis=axis) if axis else op.Gather(padded, trial)
        is_too_far = op.Greater(last, values) if right else op.GreaterOrEqual(last, values)
        count = op.Where(is_too_far, count, trial)
    return count


@translates("searchsorted.Tensor searchsorted.Scalar")
def search_sorted(
    sequence: Value,
    values: Operand,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Value | None = None,
) -> Value:
    sizes, dtype = shape_of(sequence), common_dtype()
    if sorter is not None:
        sequence = op.GatherElements(sequence, sorter, axis=-1)
    return _bisect(cast(sequence, dtype), sizes, cast(values, dtype), right or side == "right")


@translates("bucketize.Tensor bucketize.Scalar")
def bucketize(
    values: Operand, boundaries: Value, out_int32: bool = False, right: bool = False
) -> Value:
    return search_sorted(boundaries, values, right=right)


@translates("isin.Tensor_Tensor")
def is_in(
    values: Value, members: Value, assume_unique: bool = False, invert: bool = False
) -> Value:
    """Return which values are members, by sorting and bisection. torch's way compares all pairs."""
    values, flat = cast(values, common_dtype()), op.Reshape(cast(members, common_dtype()), [-1])
    flat.shape = members.shape if rank_of(members) == 1 else ir.Shape([None])
    ordered, _ = sort(flat)
    before = _bisect(ordered, shape_of(flat), values, right=False)
    # A value past the last member is compared with the padding, and then masked.
    is_inside = op.Less(before, size_of(flat, 0))
    match = op.Gather(prepend(ordered, 0, 0), op.Where(is_inside, op.Add(before, 1), 0))
    found = op.And(is_inside, op.Equal(match, values))
    return op.Not(found) if invert else found


@translates("nonzero")
def nonzero(x: Value) -> Value:
    return op.Transpose(op.NonZero(cast(x, DataType.BOOL)), perm=[1, 0])
