"""Matrix products, distances, attention, and the linear algebra of small matrices."""

import math
from collections.abc import Sequence
from typing import Any

import onnx_ir as ir
from onnx_ir import DataType, Value

from ..input_checks import zeros_unless
from ..nodes import Operand, cast, constant, is_float, op, rank_of, shape_of, size_of
from .arithmetic import scaled
from .reductions import vector_norm
from .table import promote, translates

_MAX_WIDTH_FOR_DIFFERENCES = 8


@translates("mm bmm mv dot matmul")
def matmul(a: Value, b: Value) -> Value:
    return op.MatMul(a, b) if is_float(a) else op.MatMul(*(cast(v, DataType.INT64) for v in (a, b)))


@translates("addmm baddbmm")
def add_product(bias: Value, a: Value, b: Value, beta: Operand = 1, alpha: Operand = 1) -> Value:
    """Return beta * bias + alpha * (a @ b). A `beta` of 0 drops even a NaN bias, as in torch."""
    if a.dtype == DataType.FLOAT and rank_of(a) == 2 and alpha == beta == 1:
        return op.Gemm(a, b, bias)
    product = scaled(promote(matmul(a, b)), alpha)
    return product if beta == 0 else op.Add(product, scaled(bias, beta))


@translates("linear")
def linear(x: Value, weight: Value, bias: Value | None = None) -> Value:
    if is_float(x) and rank_of(x) == rank_of(weight) == 2:
        return op.Gemm(x, weight, bias, transB=1)
    product = promote(
        matmul(x, op.Transpose(weight, perm=[1, 0]) if rank_of(weight) == 2 else weight)
    )
    return product if bias is None else op.Add(product, bias)


def _transposed(x: Value, rank: int) -> Value:
    return op.Transpose(x, perm=[*range(rank - 2), rank - 1, rank - 2])


@translates("cdist _cdist_forward _euclidean_dist")
def distances(a: Value, b: Value, order: float = 2, *_: Any) -> Value:
    """Return the distance from each row of `a` to each of `b`. Equal rows give exactly 0."""
    width = shape_of(a)[-1]
    is_wide = isinstance(width, int) and width > _MAX_WIDTH_FOR_DIFFERENCES
    if order == 2 and a.dtype == DataType.FLOAT and is_wide:
        return _distances_by_product(a, b, width)
    differences = op.Sub(op.Unsqueeze(a, [-2]), op.Unsqueeze(b, [-3]))
    differences.shape = ir.Shape([*[None] * max(rank_of(a), rank_of(b)), width])
    return vector_norm(differences, order, -1)


def _distances_by_product(a: Value, b: Value, width: int) -> Value:
    """Return Euclidean distances from |a|² + |b|² - 2ab, with no tensor of differences.

    The terms cancel, so they are computed in doubles.
    """
    rows, columns = cast(a, DataType.DOUBLE), _transposed(cast(b, DataType.DOUBLE), rank_of(b))
    lengths = op.Add(
        op.ReduceSum(op.Mul(rows, rows), [-1]), op.ReduceSum(op.Mul(columns, columns), [-2])
    )
    products = op.MatMul(op.Add(rows, rows), columns)
    squares = op.Sub(lengths, products)
    is_rounding = op.Less(squares, op.Mul(lengths, math.sqrt(width) * 2.0**-51))
    return op.Sqrt(op.Where(is_rounding, 0, squares))


@translates("_cdist_backward")
def distances_backward(gradient: Value, a: Value, b: Value, order: float, distance: Value) -> Value:
    differences = op.Sub(op.Unsqueeze(a, [-2]), op.Unsqueeze(b, [-3]))
    sizes, distance = op.Abs(differences), op.Unsqueeze(distance, [-1])
    if order == math.inf:
        slopes = promote(op.Equal(sizes, distance))
    else:
        slopes = op.Pow(op.Div(sizes, distance), promote(order - 1))
    terms = op.Mul(op.Mul(op.Sign(differences), slopes), op.Unsqueeze(gradient, [-1]))
    is_flat = op.Or(op.Equal(sizes, 0), constant(order == 0, DataType.BOOL))
    return op.ReduceSum(op.Where(is_flat, 0, terms), [-2], keepdims=0)


@translates("scaled_dot_product_attention")
def attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: Operand | None = None,
    enable_gqa: bool = False,
) -> Value:
    """Return scaled dot-product attention. A query whose keys are all masked gives zeros."""
    if dropout_p:
        raise NotImplementedError("its dropout is on; pass dropout_p=0 when not training")
    rank = rank_of(key)
    if enable_gqa:
        heads = shape_of(query)[-3]
        key, value = (
            op.Gather(each, [head * shape_of(each)[-3] // heads for head in range(heads)], axis=-3)
            for each in (key, value)
        )
    if scale is None:
        factor = op.Reciprocal(op.Sqrt(promote(size_of(key, rank - 1))))
    else:
        factor = promote(scale)
    scores = op.MatMul(op.Mul(query, factor), _transposed(key, rank))
    if is_causal:
        query_number = op.Unsqueeze(op.Range(0, size_of(query, rank_of(query) - 2), 1), [1])
        attn_mask = op.GreaterOrEqual(query_number, op.Range(0, size_of(key, rank - 2), 1))
    if attn_mask is None:
        return op.MatMul(op.Softmax(scores, axis=-1), value)
    if attn_mask.dtype == DataType.BOOL:
        bias = op.Where(attn_mask, promote(0), -math.inf)
    else:
        bias = promote(attn_mask)
    weights = op.Softmax(op.Add(scores, bias), axis=-1)
    sees_nothing = op.Equal(op.ReduceMax(bias, [-1]), -math.inf)
    return op.Where(sees_nothing, 0, op.MatMul(weights, value))


@translates("linalg_cross")
def cross(a: Value, b: Value, dim: int = -1) -> Value:
    def turned(x: Value, order: Sequence[int]) -> Value:
        return op.Gather(x, order, axis=dim)

    forwards = op.Mul(turned(a, [1, 2, 0]), turned(b, [2, 0, 1]))
    return op.Sub(forwards, op.Mul(turned(a, [2, 0, 1]), turned(b, [1, 2, 0])))


def _cofactors_and_determinant(matrix: Value) -> tuple[Value, Value]:
    """Return both in doubles, for matrices of up to 3 x 3.

    The determinant keeps two axes of length 1.
    """
    size, x = shape_of(matrix)[-1], cast(matrix, DataType.DOUBLE)
    if size == 1:
        cofactors = op.Expand(constant(1, DataType.DOUBLE), op.Shape(x))
    elif size == 2:
        opposite = op.Gather(op.Gather(x, [1, 0], axis=-1), [1, 0], axis=-2)
        cofactors = op.Mul(opposite, constant([[1, -1], [-1, 1]], DataType.DOUBLE))
    elif size == 3:
        cofactors = cross(op.Gather(x, [1, 2, 0], axis=-2), op.Gather(x, [2, 0, 1], axis=-2))
    else:
        raise NotImplementedError("only matrices of up to 3 x 3 are supported")
    first_row = op.Gather(op.Mul(x, cofactors), [0], axis=-2)
    return cofactors, op.ReduceSum(first_row, [-1])


@translates("_linalg_det")
def determinant(matrix: Value) -> list[Value | None]:
    """Return the determinant, and `None` for the LU factors that only a gradient needs."""
    if shape_of(matrix)[-1] not in (1, 2, 3) and matrix.dtype == DataType.FLOAT:
        return [op.Det(matrix), None, None]
    return [op.Squeeze(_cofactors_and_determinant(matrix)[1], [-2, -1]), None, None]


@translates("linalg_inv inverse")
def inverse(matrix: Value) -> Value:
    cofactors, determinant = _cofactors_and_determinant(matrix)
    is_singular = op.Equal(determinant, 0)
    zeros = cast(zeros_unless(is_singular, "a singular matrix is inverted"), DataType.DOUBLE)
    return op.Div(_transposed(cofactors, rank_of(matrix)), op.Add(determinant, zeros))
