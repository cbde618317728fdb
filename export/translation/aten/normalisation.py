"""Layer and batch normalisation.

ONNX's ops take `eps` as a float32 attribute, so in float64 they are written out.
"""

from collections.abc import Sequence
from typing import Any

from onnx_ir import DataType, Value

from ..nodes import op, rank_of
from .reductions import variance_and_mean
from .table import promote, translates


def _scale_and_shift(x: Value, weight: Value | None, bias: Value | None) -> Value:
    if weight is not None:
        x = op.Mul(x, weight)
    return x if bias is None else op.Add(x, bias)


def _standardised(x: Value, axes: Sequence[int], eps: float) -> tuple[Value, Value, Value]:
    """Return `x` standardised along `axes`, the mean, and the reciprocal standard deviation."""
    variance, mean = variance_and_mean(x, axes, correction=0, keepdim=True)
    mean, factor = promote(mean), promote(op.Reciprocal(op.Sqrt(op.Add(variance, eps))))
    return op.Mul(op.Sub(x, mean), factor), mean, factor


@translates("native_layer_norm")
def layer_norm_with_statistics(
    x: Value, sizes: Sequence[Any], weight: Value | None, bias: Value | None, eps: float
) -> tuple[Value, Value, Value]:
    axis = -len(sizes)
    if x.dtype == DataType.DOUBLE:
        standard, mean, factor = _standardised(x, range(axis, 0), eps)
        return _scale_and_shift(standard, weight, bias), mean, factor
    if weight is None:
        weight = op.Expand(promote(1), op.Shape(x, start=axis))
    return op.LayerNormalization(x, weight, bias, axis=axis, epsilon=eps)


@translates("layer_norm")
def layer_norm(
    x: Value,
    sizes: Sequence[Any],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
    *_: Any,
) -> Value:
    return layer_norm_with_statistics(x, sizes, weight, bias, eps)[0]


def _by_channel(x: Value, *vectors: Value | None) -> list[Any]:
    """Return each of `vectors` in a shape that broadcasts along axis 1 of `x`."""
    shape = [-1, *[1] * (rank_of(x) - 2)]
    return [None if each is None else op.Reshape(each, shape) for each in vectors]


@translates("_native_batch_norm_legit_no_training")
def batch_norm_with_stored_statistics(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    momentum: float,
    eps: float,
) -> list[Value]:
    nothing = op.Expand(promote(0), [0])  # In place of the batch's own statistics.
    if x.dtype == DataType.DOUBLE:
        weight, bias, centre, spread = _by_channel(x, weight, bias, mean, variance)
        standard = op.Div(op.Sub(x, centre), op.Sqrt(op.Add(spread, eps)))
        return [_scale_and_shift(standard, weight, bias), nothing, nothing]
    weight = op.Expand(promote(1), op.Shape(mean)) if weight is None else weight
    bias = op.Expand(promote(0), op.Shape(mean)) if bias is None else bias
    return [op.BatchNormalization(x, weight, bias, mean, variance, epsilon=eps), nothing, nothing]


@translates("_native_batch_norm_legit.no_stats")
def batch_norm_with_own_statistics(
    x: Value, weight: Value | None, bias: Value | None, training: bool, momentum: float, eps: float
) -> list[Value]:
    standard, mean, factor = _standardised(x, [0, *range(2, rank_of(x))], eps)
    result = _scale_and_shift(standard, *_by_channel(x, weight, bias))
    return [result, op.Reshape(mean, [-1]), op.Reshape(factor, [-1])]
