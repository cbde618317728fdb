"""Reductions along axes: sums, extremes, variances and norms."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx_ir import DataType, Value

from ..nodes import Operand, cast, constant, dtype_of, is_float, op, prepend, rank_of, shape_of
from .table import promote, result_dtype, translates

Dims = Sequence[int] | int | None

# onnxruntime adds float32 terms one by one, and is 1.5% off after two million of them.
_MAX_FLOAT32_TERMS = 2048
# A double holds the exact sum of 2³¹ integers that have this many bits.
_BITS_PER_PART = 22


def axes_of(x: Value, dims: Dims) -> list[int]:
    """Return the axes that `dims` names, none of them negative. Naming none means all."""
    rank = rank_of(x)
    dims = [dims] if isinstance(dims, int) else dims
    return sorted(dim % rank for dim in dims) if dims and rank else list(range(rank))


def _reduce(op_type: str, x: Value, axes: list[int], keepdim: bool) -> Value:
    return getattr(op, op_type)(x, axes, keepdims=int(keepdim)) if axes else x


def _term_count(x: Value, axes: list[int]) -> Value:
    count = constant(1)
    for axis in axes:
        count = op.Mul(count, op.Gather(op.Shape(x), axis))
    return cast(count, DataType.DOUBLE)


def _has_few_terms(x: Value, axes: list[int]) -> bool:
    sizes = [shape_of(x)[axis] for axis in axes]
    is_fixed = all(isinstance(size, int) for size in sizes)
    return is_fixed and 0 < math.prod(sizes) <= _MAX_FLOAT32_TERMS


def exact_integer_sum(x: Value, add_up: Callable[[Value], Value]) -> Value:
    """Return the int64 sums of `x`, given a function that adds up doubles.

    The integers are cut into parts that are small enough for the sums of doubles to be exact.
    """
    part_count = math.ceil(dtype_of(x).bitwidth / _BITS_PER_PART)
    sums = []
    for _ in range(part_count - 1):
        higher = op.Div(x, 2**_BITS_PER_PART)
        sums.append(add_up(cast(op.Sub(x, op.Mul(higher, 2**_BITS_PER_PART)), DataType.DOUBLE)))
        x = higher
    total = cast(add_up(cast(x, DataType.DOUBLE)), DataType.INT64)
    for lower in reversed(sums):
        total = op.Add(op.Mul(total, 2**_BITS_PER_PART), cast(lower, DataType.INT64))
    return total


def _float_sum(terms: Value, like: Value, axes: list[int], keepdim: bool) -> Value:
    """Add up `terms`, which have the shape of `like`. The result may be in doubles."""
    if not _has_few_terms(like, axes):
        terms = cast(terms, DataType.DOUBLE)
    return _reduce("ReduceSum", terms, axes, keepdim)


@translates("sum sum.dim_IntList")
def total(x: Value, dims: Dims = None, keepdim: bool = False) -> Value:
    axes = axes_of(x, dims)
    if result_dtype().is_floating_point():
        return _float_sum(promote(x), x, axes, keepdim)
    if is_float(x):
        x = promote(x)
    return exact_integer_sum(x, lambda part: _reduce("ReduceSum", part, axes, keepdim))


@translates("prims:sum")
def _primitive_sum(x: Value, dims: Sequence[int], output_dtype: Any = None) -> Value:
    return total(x, dims) if dims else x


@translates("mean mean.dim")
def mean(x: Value, dims: Dims = None, keepdim: bool = False) -> Value:
    """Return the mean. That of no elements is NaN, as in torch, where onnxruntime gives 0."""
    axes = axes_of(x, dims)
    if _has_few_terms(x, axes):
        return _reduce("ReduceMean", promote(x), axes, keepdim)
    sums = _reduce("ReduceSum", cast(x, DataType.DOUBLE), axes, keepdim)
    return op.Div(sums, _term_count(x, axes))


@translates("any any.dim any.dims")
def any_true(x: Value, dims: Dims = None, keepdim: bool = False) -> Value:
    axes = [] if dims == [] else axes_of(x, dims)
    flags = cast(cast(x, DataType.BOOL), DataType.FLOAT)
    return op.Greater(_reduce("ReduceSum", flags, axes, keepdim), 0)


@translates("all all.dim all.dims")
def all_true(x: Value, dims: Dims = None, keepdim: bool = False) -> Value:
    is_false = op.Not(cast(x, DataType.BOOL))
    is_false.shape = x.shape
    return op.Not(any_true(is_false, dims, keepdim))


def _has_nan(x: Value, axes: list[int], keepdim: bool) -> Value:
    return op.Greater(_reduce("ReduceSum", cast(op.IsNaN(x), DataType.FLOAT), axes, keepdim), 0)


def extreme(kind: str, x: Value, axes: list[int], keepdim: bool) -> Value:
    """Return the "Max" or "Min" along `axes`. onnxruntime's own would skip NaN."""
    if is_float(x):
        result = _reduce(f"Reduce{kind}", x, axes, keepdim)
        return op.Where(_has_nan(x, axes, keepdim), math.nan, result)
    if x.dtype != DataType.INT64:
        return _reduce(f"Reduce{kind}", cast(x, DataType.INT32), axes, keepdim)
    # onnxruntime's int64 ReduceMax is wrong past 2³¹, and its int64 ArgMax does not run on CUDA.
    limits, sizes = np.iinfo(np.int64), shape_of(x)
    for axis in axes:
        if not isinstance(sizes[axis], int):  # TopK fails on an empty axis.
            x = prepend(x, axis, limits.min if kind == "Max" else limits.max)
        x, _ = op.TopK(x, constant([1]), axis=axis, largest=int(kind == "Max"))
    return x if keepdim or not axes else op.Squeeze(x, axes)


def _position_of_extreme(kind: str, x: Value, dim: int | None, keepdim: bool) -> Value:
    """Return the position of the first extreme, or of the first NaN if there is one."""
    rank = rank_of(x)
    if dim is None or rank == 0:
        x, axis = op.Reshape(x, [-1]), 0
    else:
        axis = dim % rank
    keepdims = int(keepdim and dim is not None and rank > 0)
    ordered = x if is_float(x) else cast(x, DataType.INT64)
    position = getattr(op, f"Arg{kind}")(ordered, axis=axis, keepdims=keepdims)
    if is_float(x):
        first_nan = op.ArgMax(cast(op.IsNaN(x), DataType.FLOAT), axis=axis, keepdims=keepdims)
        position = op.Where(_has_nan(x, [axis], bool(keepdims)), first_nan, position)
    return op.Reshape(position, constant([1] * rank)) if keepdim and dim is None else position


def _register_extreme(kind: str) -> None:
    name = kind.lower()

    @translates(f"arg{name}")
    def position(x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
        return _position_of_extreme(kind, x, dim, keepdim)

    @translates(f"{name}.dim")
    def both(x: Value, dim: int, keepdim: bool = False) -> tuple[Value, Value]:
        return extreme(kind, x, axes_of(x, dim), keepdim), position(x, dim, keepdim)


_register_extreme("Max")
_register_extreme("Min")


@translates("max amax")
def largest(x: Value, dims: Dims = None, keepdim: bool = False) -> Value:
    """Return the maximum. That of no indices is -1, so that `index.max() + 1` is 0 segments."""
    result = extreme("Max", x, axes_of(x, dims), keepdim)
    return op.Where(op.Equal(op.Size(x), 0), -1, result) if x.dtype == DataType.INT64 else result


@translates("min amin")
def smallest(x: Value, dims: Dims = None, keepdim: bool = False) -> Value:
    return extreme("Min", x, axes_of(x, dims), keepdim)


@translates("logsumexp")
def log_sum_exp(x: Value, dims: Dims, keepdim: bool = False) -> Value:
    x, axes = promote(x), axes_of(x, dims)
    shift = _reduce("ReduceMax", x, axes, True)
    shift = op.Where(op.Equal(op.Abs(shift), math.inf), 0, shift)
    sums = promote(_float_sum(op.Exp(op.Sub(x, shift)), x, axes, True))
    result = op.Add(op.Log(sums), shift)
    return result if keepdim or not axes else op.Squeeze(result, axes)


@translates("var_mean.correction")
def variance_and_mean(
    x: Value, dims: Dims = None, correction: Operand | None = None, keepdim: bool = False
) -> tuple[Value, Value]:
    """Return the variance and the mean.

    As in torch, the values are centred first and in doubles, so equal values have a variance of 0.
    """
    axes = axes_of(x, dims)
    count, x = _term_count(x, axes), cast(x, DataType.DOUBLE)
    centre = op.Div(_reduce("ReduceSum", x, axes, True), count)
    deviations = op.Sub(x, centre)
    squares = _reduce("ReduceSum", op.Mul(deviations, deviations), axes, keepdim)
    lost = cast(1 if correction is None else correction, DataType.DOUBLE)
    variance = op.Div(squares, op.Max(op.Sub(count, lost), 0))
    return variance, centre if keepdim or not axes else op.Squeeze(centre, axes)


@translates("var.correction")
def variance(*arguments: Any, **options: Any) -> Value:
    return variance_and_mean(*arguments, **options)[0]


@translates("std.correction")
def standard_deviation(*arguments: Any, **options: Any) -> Value:
    return op.Sqrt(variance(*arguments, **options))


@translates("std_mean.correction")
def standard_deviation_and_mean(*arguments: Any, **options: Any) -> tuple[Value, Value]:
    squared, centre = variance_and_mean(*arguments, **options)
    return op.Sqrt(squared), centre


@translates("linalg_vector_norm")
def vector_norm(x: Value, order: float = 2, dims: Dims = None, keepdim: bool = False) -> Value:
    x, axes = promote(x), axes_of(x, dims)
    if abs(order) == math.inf:
        return extreme("Max" if order > 0 else "Min", op.Abs(x), axes, keepdim)
    if order == 0:
        return _float_sum(cast(op.Not(op.Equal(x, 0)), dtype_of(x)), x, axes, keepdim)
    if order == 1:
        return _float_sum(op.Abs(x), x, axes, keepdim)
    if order == 2:
        return op.Sqrt(_float_sum(op.Mul(x, x), x, axes, keepdim))
    sums = _float_sum(op.Pow(op.Abs(x), promote(order)), x, axes, keepdim)
    return op.Pow(sums, constant(1 / order, dtype_of(sums)))
