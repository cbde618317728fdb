"""Rules for linear maps with constant weights: finding them, and folding their neighbours in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from onnx_ir import DataType, Node, Value

from ..ops import FINISHED_OPS
from ..ops.builder import Builder
from .attention import summed_product
from .matching import (
    as_matrix,
    as_shape_of,
    constant,
    either_way,
    has_one_use,
    inputs_of,
    made_by,
    only_from,
    ours,
    row_constant,
    row_shape,
)

_MOST_WEIGHTS = 2**16  # Past this they leave the cache, and onnxruntime's blocked product wins.
_MOST_HEADS = 16


@dataclass(frozen=True)
class Map:
    """x · weight + bias, in doubles while weights are being combined."""

    x: Value
    weight: NDArray
    bias: NDArray

    @classmethod
    def of(cls, value: Value) -> "Map | None":
        if not (node := made_by(value, "Linear")):
            return None
        x, weight, bias = inputs_of(node)
        return cls(x, np.array(constant(weight), float), np.array(constant(bias), float)[0])

    def emit(self, op: Builder) -> Value:
        return ours(op, "Linear", self.x, self.weight, self.bias[None])[0]


def linear(node: Node, op: Builder) -> Value | None:
    """Gemm or MatMul of a matrix with small constants  ->  Linear"""
    if node.op_type not in ("Gemm", "MatMul"):
        return None
    x, factor, *added = inputs_of(node)
    weight, given = constant(factor), node.attributes
    plain = given.get_float("alpha", 1.0) == given.get_float("beta", 1.0) == 1
    if weight is None or weight.ndim != 2 or weight.dtype != np.float32 or not plain:
        return None
    weight = weight.T if given.get_int("transB", 0) else weight
    bias = row_constant(added[0], weight.shape[1:]) if added else np.zeros(weight.shape[1])
    fits = 0 < weight.size <= _MOST_WEIGHTS and len(x.shape or ()) == 2
    return (
        Map(x, weight, bias).emit(op)
        if fits and bias is not None and not given.get_int("transA", 0)
        else None
    )


def by_head(reduce: Node, op: Builder) -> Value | None:
    """ReduceSum(x [rows, heads, d] * constant), or x's mean over its heads  ->  Linear

    onnxruntime is slow to reduce short rows, and a product with a sparse constant is quick.
    """
    found = None
    for value, other in either_way(summed_product(reduce.outputs[0])):
        row, factors = row_shape(value), row_constant(other, row_shape(value))
        if row and len(row) == 2 and factors is not None:
            found = value, row[0], np.eye(row[0]).repeat(row[1], axis=0) * factors[:, None]
    if reduce.op_type == "ReduceMean" and len(inputs_of(reduce)) == 2:
        value, axes = inputs_of(reduce)
        row = row_shape(value)
        if row and len(row) == 2 and np.ravel(np.array(constant(axes))).tolist() == [1]:
            found = value, row[1], np.tile(np.eye(min(row[1], _MOST_HEADS)), (row[0], 1)) / row[0]
    if found is None or found[1] > _MOST_HEADS or found[0].dtype != DataType.FLOAT:
        return None
    if row_shape(reduce.outputs[0]) is None:
        return None
    product = Map(as_matrix(op, found[0]), found[2], np.zeros(found[1])).emit(op)
    return as_shape_of(op, product, reduce.outputs[0])


def affine(node: Node, op: Builder) -> Value | None:
    """Linear * constant, or Linear + constant  ->  Linear. This folds a batch norm."""
    for value, other in either_way(node if node.op_type in ("Add", "Mul") else None):
        before, row = Map.of(value), row_constant(other, row_shape(value))
        if before and row is not None and has_one_use(value) and np.isfinite(row).all():
            scale, shift = (row, 0) if node.op_type == "Mul" else (1, row)
            return Map(before.x, before.weight * scale, before.bias * scale + shift).emit(op)
    return None


def composed(node: Node, op: Builder) -> Value | None:
    """Linear(Linear(x))  ->  Linear(x), where that takes fewer multiplications"""
    second = Map.of(node.outputs[0])
    first = second and Map.of(second.x)
    if not (first and second):
        return None
    spared = second.weight.size + first.weight.size * has_one_use(second.x)
    if len(first.weight) * len(second.bias) >= min(spared, _MOST_WEIGHTS):
        return None
    return Map(
        first.x, first.weight @ second.weight, first.bias @ second.weight + second.bias
    ).emit(op)


def finish(node: Node, op: Builder) -> Value | None:
    """Relu(Linear)  ->  LinearRelu. A bias and a Relu also go into an op that has a `finish`."""
    if node.op_type == "Relu" and (product := only_from(inputs_of(node)[0], "Linear")):
        return ours(op, "LinearRelu", *inputs_of(product))[0]
    pairs = [(inputs_of(node)[0], None)] if node.op_type == "Relu" else []
    for value, added in either_way(node) if node.op_type == "Add" else pairs:
        if not (summed := only_from(value, *FINISHED_OPS)):
            continue
        *inputs, old = inputs_of(summed)
        bias, floor = np.array(constant(old))
        if added is None:
            return ours(op, summed.op_type, *inputs, [bias, np.maximum(floor, 0)])[0]
        if (more := row_constant(added, bias.shape)) is not None and np.isfinite(more).all():
            return ours(op, summed.op_type, *inputs, [bias + more, floor + more])[0]
    return None
