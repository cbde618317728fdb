"""Statistics over the rows that share an index, on which the other bodies build."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from onnx_ir import Value

from .builder import Builder

Body = Callable[..., Value | tuple[Value, ...]]


@dataclass(frozen=True)
class Op:
    """Types are a letter each: f for float32, i for int64."""

    inputs: str
    outputs: str
    body: Body


def width_of(op: Builder, values: Value) -> Value:
    """`[width]`, read off none of the rows: onnxruntime folds only a wholly fixed shape."""
    return op.Shape(op.Gather(values, op.Range(0, 0, 1)), start=1)


def scatter(
    op: Builder, values: Value, index: Value, count: Value, reduction: str, start: float
) -> Value:
    """Into one long row, which onnxruntime's CPU scatter walks up to three times as fast."""
    width, count = width_of(op, values), op.Reshape(count, [1])
    places = op.Add(op.Unsqueeze(op.Mul(index, width), [1]), op.Range(0, op.Squeeze(width), 1))
    flat = [op.Reshape(part, [-1]) for part in (places, values)]
    out = op.ScatterElements(op.Expand(start, op.Mul(count, width)), *flat, reduction=reduction)
    return op.Reshape(out, op.Concat(count, width, axis=0), allowzero=1)


def column_sum(op: Builder, values: Value, index: Value, count: Value) -> Value:
    """`segment_sum` of `[rows, 1]` or `[rows]`, as `[count, 1]`."""
    zeros, flat = op.Expand(0.0, op.Reshape(count, [1])), op.Reshape(values, [-1])
    return op.Unsqueeze(op.ScatterElements(zeros, index, flat, reduction="add"), [1])


def sizes(op: Builder, index: Value, count: Value) -> Value:
    """`[count, 1]`, as floats: CUDA's scatter misreads integers."""
    return column_sum(op, op.Expand(1.0, op.Shape(index)), index, count)


def rows(op: Builder, values: Value) -> Value:
    return op.Gather(op.Shape(values), 0)


def square(op: Builder, values: Value) -> Value:
    return op.Mul(values, values)


def segment_sum(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return scatter(op, values, index, count, "add", 0.0)


def segment_mean(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return op.Div(segment_sum(op, values, index, count), op.Max(sizes(op, index, count), 1.0))


def _extreme(reduction: str, start: float) -> Body:
    def body(op: Builder, values: Value, index: Value, count: Value) -> Value:
        extreme = scatter(op, values, index, count, reduction, start)
        return op.Where(op.Greater(sizes(op, index, count), 0.0), extreme, 0.0)

    return body


def segment_product(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return scatter(op, values, index, count, "mul", 1.0)


def segment_variance(op: Builder, values: Value, index: Value, count: Value) -> Value:
    centred = op.Sub(values, op.Gather(segment_mean(op, values, index, count), index))
    return segment_mean(op, square(op, centred), index, count)


def segment_softmax(op: Builder, values: Value, index: Value, count: Value) -> Value:
    largest = scatter(op, values, index, count, "max", -math.inf)
    weights = op.Exp(op.Sub(values, op.Gather(largest, index)))
    return op.Div(weights, op.Gather(segment_sum(op, weights, index, count), index))


SEGMENT_OPS = {
    "SegmentSum": Op("fii", "f", segment_sum),
    "SegmentMean": Op("fii", "f", segment_mean),
    "SegmentMax": Op("fii", "f", _extreme("max", -math.inf)),
    "SegmentMin": Op("fii", "f", _extreme("min", math.inf)),
    "SegmentProduct": Op("fii", "f", segment_product),
    "SegmentVariance": Op("fii", "f", segment_variance),
    "SegmentSoftmax": Op("fii", "f", segment_softmax),
}
