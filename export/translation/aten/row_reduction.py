"""The one form that every scatter is brought to: rows reduced into a base, along axis 0."""

from dataclasses import dataclass

import onnx_ir as ir
import torch
from onnx_ir import DataType, Value

from ..nodes import op, segment

_OURS = {"sum": "Sum", "mean": "Mean", "amax": "Max", "amin": "Min", "prod": "Product"}
_STANDARD = {"sum": "add", "mean": "add", "amax": "max", "amin": "min", "prod": "mul"}
_IDENTITY = {"sum": 0.0, "mean": 0.0, "amax": -torch.inf, "amin": torch.inf, "prod": 1.0}
_COMBINE = {"sum": "Add", "mean": "Add", "amax": "Max", "amin": "Min", "prod": "Mul"}

_aten = torch.ops.aten
_FILLS: dict[object, float] = {
    **dict.fromkeys((_aten.zeros, _aten.new_zeros, _aten.zeros_like), 0),
    **dict.fromkeys((_aten.ones, _aten.new_ones, _aten.ones_like), 1),
}


@dataclass(frozen=True)
class Reduction:
    """`kind` is torch's name for it, or "replace". `fill` is the base's one value, if known."""

    kind: str
    include_self: bool
    dtype: DataType
    fill: float | None

    def apply(self, base: Value, index: Value, rows: Value, rank: int) -> Value:
        """Reduce `rows [R, ...]` into `base [count, ...]`, both of `rank`, at `index [R]`."""
        if self.kind == "replace":
            return op.ScatterElements(base, _spread(index, rows, rank), rows, axis=0)
        if self.dtype == DataType.FLOAT:
            return self._with_our_nodes(base, index, rows, rank)
        # CUDA's scatter misreads integers, and a double holds them exactly up to 2^53.
        base, rows = (op.Cast(value, to=DataType.DOUBLE) for value in (base, rows))
        result = self._with_standard_ops(base, index, rows, rank)
        if self.kind == "mean" and not self.dtype.is_floating_point():
            result = op.Floor(result)
        return op.Cast(result, to=self.dtype)

    def _with_our_nodes(self, base: Value, index: Value, rows: Value, rank: int) -> Value:
        count = op.Shape(base, end=1)
        if rows.shape is None:
            rows.shape, rows.dtype = ir.Shape([None] * rank), DataType.FLOAT
        if self.kind == "mean" and self.include_self:
            total = op.Add(base, segment("Sum", rows, index, count))
            return op.Div(total, op.Add(_sizes(index, count, rank), 1.0))
        result = segment(_OURS[self.kind], rows, index, count)
        is_neutral = not self.include_self or self.kind in ("sum", "prod")
        if is_neutral and self.fill == int(self.kind == "prod"):
            return result  # The base is what an empty segment gives anyway.
        if self.include_self:
            result = getattr(op, _COMBINE[self.kind])(base, result)
            if self.kind in ("sum", "prod"):
                return result
        return op.Where(op.Greater(_sizes(index, count, rank), 0.0), result, base)

    def _with_standard_ops(self, base: Value, index: Value, rows: Value, rank: int) -> Value:
        sizes = _sizes(index, op.Shape(base, end=1), rank)
        start = base
        if not self.include_self:
            start = op.Where(op.Greater(sizes, 0.0), op.CastLike(_IDENTITY[self.kind], base), base)
        spread = _spread(index, rows, rank)
        result = op.ScatterElements(start, spread, rows, axis=0, reduction=_STANDARD[self.kind])
        if self.kind != "mean":
            return result
        terms = op.Add(sizes, 1.0) if self.include_self else op.Max(sizes, 1.0)
        return op.Div(result, op.Cast(terms, to=DataType.DOUBLE))


def fill_of(value: Value) -> float | None:
    """0 or 1, if torch made `value` as all zeros or all ones."""
    producer = value.producer()
    origin = producer.meta.get("node") if producer else None
    maker = getattr(getattr(origin, "target", None), "overloadpacket", None)
    if origin is not None and maker in (_aten.full, _aten.full_like, _aten.new_full):
        return origin.args[-1] if isinstance(origin.args[-1], int | float) else None
    return _FILLS.get(maker)


def _column(vector: Value, rank: int) -> Value:
    return op.Unsqueeze(vector, list(range(1, rank))) if rank > 1 else vector


def _spread(index: Value, rows: Value, rank: int) -> Value:
    return op.Expand(_column(index, rank), op.Shape(rows))


def _sizes(index: Value, count: Value, rank: int) -> Value:
    ones = op.Expand(op.Constant(value_float=1.0), op.Shape(index))
    ones.shape, ones.dtype = ir.Shape([None]), DataType.FLOAT
    return _column(segment("Sum", ones, index, count), rank)
