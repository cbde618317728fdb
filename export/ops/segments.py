"""Bodies of the segment ops, which reduce the rows that share an index. Other bodies use them."""

import math

from onnx_ir import Value

from .builder import Builder


def width_of(op: Builder, values: Value) -> Value:
    """Return `[width]` of a matrix, in a way that onnxruntime can fold to a constant.

    It folds only a wholly fixed shape, so the width is read from a selection of no rows.
    """
    return op.Shape(op.Gather(values, op.Range(0, 0, 1)), start=1)


def as_shape(op: Builder, count: Value) -> Value:
    """Return `[count]`, in a way that keeps arithmetic on it off the GPU.

    A count may come from the GPU, as `batch.max() + 1` does. Each shape that is computed from it
    there would be copied to the host. `Range` reads it on the host, and all bodies share that copy.
    """
    return op.Shape(op.Range(0, count, 1))


def scatter(
    op: Builder, values: Value, index: Value, count: Value, reduction: str, start: float
) -> Value:
    """Reduce rows by `index` into `[count, width]`, with every result starting at `start`.

    The result is built as one long vector, which onnxruntime's CPU scatter fills up to three
    times as fast as a matrix.
    """
    width = width_of(op, values)
    count = as_shape(op, count)
    positions = op.Add(op.Unsqueeze(op.Mul(index, width), [1]), op.Range(0, op.Squeeze(width), 1))
    flat = [op.Reshape(part, [-1]) for part in (positions, values)]
    out = op.ScatterElements(op.Expand(start, op.Mul(count, width)), *flat, reduction=reduction)
    return op.Reshape(out, op.Concat(count, width, axis=0), allowzero=1)


def column_sum(op: Builder, values: Value, index: Value, count: Value) -> Value:
    """Return `segment_sum` of `[rows, 1]` or `[rows]`, as `[count, 1]`."""
    zeros = op.Expand(0.0, as_shape(op, count))
    flat = op.Reshape(values, [-1])
    return op.Unsqueeze(op.ScatterElements(zeros, index, flat, reduction="add"), [1])


def sizes(op: Builder, index: Value, count: Value) -> Value:
    """Return each segment's size as floats `[count, 1]`. CUDA's scatter misreads integers."""
    return column_sum(op, op.Expand(1.0, op.Shape(index)), index, count)


def rows(op: Builder, values: Value) -> Value:
    return op.Gather(op.Shape(values), 0)


def square(op: Builder, values: Value) -> Value:
    return op.Mul(values, values)


def segment_sum(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return scatter(op, values, index, count, "add", 0.0)


def segment_mean(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return op.Div(segment_sum(op, values, index, count), op.Max(sizes(op, index, count), 1.0))


def _extreme(
    op: Builder, values: Value, index: Value, count: Value, reduction: str, start: float
) -> Value:
    extreme = scatter(op, values, index, count, reduction, start)
    # A scatter's max and min may drop a NaN, and its sum never does.
    nans = segment_sum(op, op.Where(op.IsNaN(values), values, 0.0), index, count)
    return op.Where(op.Greater(sizes(op, index, count), 0.0), op.Sub(extreme, nans), 0.0)


def segment_max(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return _extreme(op, values, index, count, "max", -math.inf)


def segment_min(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return _extreme(op, values, index, count, "min", math.inf)


def segment_product(op: Builder, values: Value, index: Value, count: Value) -> Value:
    return scatter(op, values, index, count, "mul", 1.0)


def segment_variance(op: Builder, values: Value, index: Value, count: Value) -> Value:
    centred = op.Sub(values, op.Gather(segment_mean(op, values, index, count), index))
    return segment_mean(op, square(op, centred), index, count)


def segment_softmax(op: Builder, values: Value, index: Value, count: Value) -> Value:
    largest = scatter(op, values, index, count, "max", -math.inf)
    weights = op.Exp(op.Sub(values, op.Gather(largest, index)))
    return op.Div(weights, op.Gather(segment_sum(op, weights, index, count), index))
