"""The one form that every scatter is brought to: rows reduced into a base, along axis 0.

float32 rows go through our own ops. All other types go through standard scatters of doubles,
because CUDA's scatter misreads integers.
"""

import math
from dataclasses import dataclass

import onnx_ir as ir
from onnx_ir import DataType, Value

from ..input_checks import zeros_unless
from ..nodes import cast, constant, op, segment, with_length
from .arithmetic import floor_divide
from .reductions import exact_integer_sum
from .table import find_ops

_OUR_OP = {"sum": "Sum", "mean": "Mean", "amax": "Max", "amin": "Min", "prod": "Product"}
_ONNX_REDUCTION = {"sum": "add", "amax": "max", "amin": "min", "prod": "mul"}
_IDENTITY = {"sum": 0.0, "amax": -math.inf, "amin": math.inf, "prod": 1.0}
_COMBINING_OP = {"sum": "Add", "amax": "Max", "amin": "Min", "prod": "Mul"}

_FILLS = {
    **dict.fromkeys(find_ops("zeros new_zeros zeros_like"), 0),
    **dict.fromkeys(find_ops("ones new_ones ones_like"), 1),
}
_FULLS = find_ops("full full_like new_full")


@dataclass(frozen=True)
class Reduction:
    """How rows are combined with each other, and with the base that they are scattered into."""

    kind: str  # torch's name for the reduction, or "replace".
    include_self: bool
    dtype: DataType
    fill: float | None  # The one value that all of the base holds, if that is known.

    def apply(self, base: Value, index: Value, rows: Value, rank: int) -> Value:
        """Reduce `rows [R, ...]` into `base [count, ...]`, both of `rank`, at `index [R]`."""
        if self.kind == "replace":
            return op.ScatterElements(base, _for_each_element(index, rows, rank), rows, axis=0)
        segments = _Segments(index, op.Shape(base, end=1), rank)
        if self.dtype == DataType.FLOAT:
            return self._combine(base, rows, segments)
        wide = DataType.DOUBLE if self.dtype.is_floating_point() else DataType.INT64
        rows = rows if self.kind == "sum" and wide == DataType.INT64 else cast(rows, wide)
        return cast(self._combine(cast(base, wide), rows, segments), self.dtype)

    def _combine(self, base: Value, rows: Value, segments: "_Segments") -> Value:
        if self.kind == "mean" and self.include_self:
            total = op.Add(base, segments.reduce("sum", rows))
            return _divide(total, op.Add(segments.sizes(), 1.0))
        result = segments.reduce(self.kind, rows)
        accumulates = self.kind in ("sum", "prod")
        if self.fill == int(self.kind == "prod") and (accumulates or not self.include_self):
            return result  # The base is what an empty segment gives anyway.
        if self.include_self:
            result = getattr(op, _COMBINING_OP[self.kind])(base, result)
            if accumulates:
                return result
        return op.Where(op.Greater(segments.sizes(), 0.0), result, base)


@dataclass(frozen=True)
class _Segments:
    """Rows that share an `index` form a segment. An empty one gives 0, or 1 as a product."""

    index: Value
    count: Value
    rank: int

    def sizes(self) -> Value:
        """Return each segment's number of rows, as a float32 column."""
        ones = op.Expand(op.Constant(value_float=1.0), op.Shape(self.index))
        ones.shape = ir.Shape([None])
        return _column(segment("Sum", ones, self.index, self.count), self.rank)

    def reduce(self, kind: str, rows: Value) -> Value:
        if rows.dtype == DataType.FLOAT:
            if rows.shape is None:
                rows.shape = ir.Shape([None] * self.rank)
            return segment(_OUR_OP[kind], rows, self.index, self.count)
        if kind == "mean":
            return _divide(self.reduce("sum", rows), op.Max(self.sizes(), 1.0))
        result = (
            self._doubles(kind, rows)
            if rows.dtype == DataType.DOUBLE
            else self._integers(kind, rows)
        )
        is_extreme = kind in ("amax", "amin")
        return op.Where(op.Greater(self.sizes(), 0.0), result, 0) if is_extreme else result

    def _doubles(self, kind: str, rows: Value) -> Value:
        start = op.Expand(
            constant(_IDENTITY[kind], DataType.DOUBLE), with_length(rows, 0, self.count)
        )
        index = _for_each_element(self.index, rows, self.rank)
        return op.ScatterElements(start, index, rows, axis=0, reduction=_ONNX_REDUCTION[kind])

    def _integers(self, kind: str, rows: Value) -> Value:
        if kind == "sum":
            if fill_of(rows) == 1:  # Counting, which is common, needs only one scatter.
                rows = cast(rows, DataType.BOOL)
            return exact_integer_sum(rows, lambda part: self._doubles("sum", part))
        if kind == "prod":
            product = self._doubles(kind, cast(rows, DataType.DOUBLE))
            is_inexact = op.Not(op.Less(op.Abs(product), 2.0**53))
            zeros = zeros_unless(is_inexact, "a scattered product of integers is past 2^53")
            return op.Add(cast(product, DataType.INT64), zeros)
        # The high halves are compared first, and then the low halves of the rows that tie.
        high = op.Div(rows, 2**32)
        low = cast(op.Sub(rows, op.Mul(high, 2**32)), DataType.DOUBLE)
        high = cast(high, DataType.DOUBLE)
        best_high = self._doubles(kind, high)
        is_tied = op.Equal(high, op.Gather(best_high, self.index))
        best_low = self._doubles(kind, op.Where(is_tied, low, _IDENTITY[kind]))
        return op.Add(
            op.Mul(cast(best_high, DataType.INT64), 2**32), cast(best_low, DataType.INT64)
        )


def fill_of(value: Value) -> float | None:
    """Return the number that torch filled `value` with, if it was made by `zeros` or its like."""
    producer = value.producer()
    call = producer.meta.get("node") if producer else None
    if call is None:
        return None
    if call.target in _FULLS:
        return call.args[-1] if isinstance(call.args[-1], int | float) else None
    return _FILLS.get(call.target)


def _divide(total: Value, count: Value) -> Value:
    """Return a mean. That of integers is rounded down, as in torch."""
    if total.dtype == DataType.INT64:
        return floor_divide(total, cast(count, DataType.INT64))
    return op.Div(total, op.CastLike(count, total))


def _column(vector: Value, rank: int) -> Value:
    return op.Unsqueeze(vector, list(range(1, rank))) if rank > 1 else vector


def _for_each_element(index: Value, rows: Value, rank: int) -> Value:
    return op.Expand(_column(index, rank), op.Shape(rows))
