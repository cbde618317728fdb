"""Rules for linear maps with constant weights: finding them, and folding their neighbours in."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from onnx_ir import Node, Value

from ..ops.builder import Builder
from ..ops.table import EPILOGUE_OPS
from .applying import Declined, add_op
from .matching import (
    both_orders,
    constant,
    has_one_use,
    inputs_of,
    made_by,
    named_inputs,
    row_constant,
)
from .shapes import row_count, row_shape, row_width, set_shape

# A bias this many times the size of its weights is there to cancel a large offset in the input.
_LARGE_BIAS = 100


@dataclass(frozen=True)
class LinearMap:
    """x · weight + bias, with weight `[k, d]` and bias `[d]`."""

    x: Value
    weight: NDArray
    bias: NDArray

    @classmethod
    def of(cls, value: Value) -> "LinearMap | None":
        """Return the map that made `value`, if a `Linear` did."""
        node = made_by(value, "Linear")
        if node is None:
            return None
        inputs = named_inputs(node)
        weight, bias = constant(inputs["weight"]), constant(inputs["bias"])
        assert weight is not None and bias is not None, "only this module makes a Linear"
        return cls(inputs["x"], weight, bias[0])

    def build(self, op: Builder) -> Value:
        """Build the `Linear` node, and return its output."""
        weight = np.ascontiguousarray(self.weight)
        (out,) = add_op(op, "Linear", x=self.x, weight=weight, bias=self.bias[None])
        return set_shape(out, self.x, len(self.bias))

    def without_bias(self, x: Value) -> "LinearMap":
        """Return the same weights, applied to `x`."""
        return LinearMap(x, self.weight, np.zeros_like(self.bias))

    def check_fits_float32(self) -> "LinearMap":
        """Return the map, or decline if any of its numbers is infinite, NaN or denormal."""
        limits = np.finfo(np.float32)
        for array in (self.weight, self.bias):
            sizes = np.abs(array)
            if not np.all((sizes == 0) | ((limits.tiny <= sizes) & (sizes <= limits.max))):
                raise Declined("a weight would be too large or too small for float32")
        return self


def linear(node: Node, op: Builder) -> Value | None:
    """Gemm or MatMul of a matrix with a constant  ->  Linear"""
    if node.op_type not in ("Gemm", "MatMul"):
        return None
    x, factor, *added = inputs_of(node)
    weight = constant(factor)
    if weight is None or weight.ndim != 2 or weight.dtype != np.float32 or weight.size == 0:
        return None
    if len(x.shape or ()) != 2:
        return None
    attributes = node.attributes
    is_scaled = any(attributes.get_float(name, 1.0) != 1 for name in ("alpha", "beta"))
    if is_scaled or attributes.get_int("transA", 0):
        raise Declined("it scales its terms or transposes its input")
    if attributes.get_int("transB", 0):
        weight = weight.T
    bias = row_constant(added[0], weight.shape[1:]) if added else None
    if bias is not None:
        return LinearMap(x, weight, bias).build(op)
    product = LinearMap(x, weight, np.zeros(weight.shape[1])).build(op)
    return op.Add(product, added[0]) if added else product


def fold_constant(node: Node, op: Builder) -> Value | None:
    """Linear * constant, or Linear + constant  ->  Linear. This folds a batch norm."""
    if node.op_type not in ("Add", "Mul"):
        return None
    for value, other in both_orders(node):
        before = LinearMap.of(value)
        row = row_constant(other, row_shape(value))
        if before is None or row is None or not has_one_use(value):
            continue
        row = row.astype(np.float64)
        if node.op_type == "Mul":
            folded = LinearMap(before.x, before.weight * row, before.bias * row)
        else:
            folded = LinearMap(before.x, before.weight, before.bias + row)
        return folded.check_fits_float32().build(op)
    return None


def compose(node: Node, op: Builder) -> Value | None:
    """Linear(Linear(x))  ->  Linear(x), where that takes fewer multiplications"""
    second = LinearMap.of(node.outputs[0])
    first = second and LinearMap.of(second.x)
    if not (first and second):
        return None
    saved = second.weight.size + (first.weight.size if has_one_use(second.x) else 0)
    if len(first.weight) * len(second.bias) >= saved:
        raise Declined("one map would take more multiplications than the two")
    if np.any(np.abs(first.bias) > _LARGE_BIAS * np.abs(first.weight).sum(axis=0)):
        raise Declined(
            "the first map's bias is large, and would cancel less exactly if it came last"
        )
    weight = second.weight.astype(np.float64)
    composed = LinearMap(first.x, first.weight @ weight, first.bias @ weight + second.bias)
    return composed.check_fits_float32().build(op)


def add_weights(add: Node, op: Builder) -> Value | None:
    """Linear(x) + ... + Linear(x)  ->  Linear(x) + ..., with the sum of their weights

    On a typed graph, each relation into a node type maps that type's own features.
    """
    result = add.outputs[0]
    is_partial_sum = has_one_use(result) and _adds_alike(result.consumers()[0])
    if not _adds_alike(add) or is_partial_sum:
        return None
    terms = list(_terms_of(add))
    maps: dict[Value, list[tuple[Value, LinearMap]]] = defaultdict(list)
    for term in terms:
        if has_one_use(term) and (found := LinearMap.of(term)):
            maps[found.x].append((term, found))
    if all(len(group) == 1 for group in maps.values()):
        return None
    for x, group in maps.items():
        if len(group) > 1:
            weight = np.array([each.weight for _, each in group], np.float64).sum(axis=0)
            bias = np.array([each.bias for _, each in group], np.float64).sum(axis=0)
            for term, _ in group:
                terms.remove(term)
            terms.append(LinearMap(x, weight, bias).check_fits_float32().build(op))
    return reduce(lambda a, b: set_shape(op.Add(a, b), result, row_width(result)), terms)


def _adds_alike(node: Node) -> bool:
    """Return whether `node` adds two matrices, neither of which is broadcast."""
    result = node.outputs[0]
    if node.op_type != "Add" or len(row_shape(result) or ()) != 1:
        return False
    return all(
        row_count(term) == row_count(result) and row_shape(term) == row_shape(result)
        for term in inputs_of(node)
    )


def _terms_of(add: Node) -> Iterator[Value]:
    """Yield the terms of a sum from left to right, with those of its partial sums."""
    waiting = inputs_of(add)[::-1]
    while waiting:
        term = waiting.pop()
        inner = term.producer()
        if inner and has_one_use(term) and _adds_alike(inner):
            waiting += inputs_of(inner)[::-1]
        else:
            yield term


def linear_relu(relu: Node, op: Builder) -> Value | None:
    """Relu(Linear)  ->  LinearRelu"""
    if relu.op_type != "Relu":
        return None
    (value,) = inputs_of(relu)
    product = made_by(value, "Linear")
    if product is None or not has_one_use(value):
        return None
    return add_op(op, "LinearRelu", **named_inputs(product))[0]


def fold_into_epilogue(node: Node, op: Builder) -> Value | None:
    """Relu(Op), or Op + constant  ->  Op, if it has an `epilogue` input to hold them"""
    if node.op_type not in ("Relu", "Add"):
        return None
    for value, *added in both_orders(node) or [inputs_of(node)]:
        summed = made_by(value, *EPILOGUE_OPS)
        if summed is None or not has_one_use(value):
            continue
        inputs = named_inputs(summed)
        bias, floor = np.array(constant(inputs["epilogue"]))
        if added:
            shift = row_constant(added[0], bias.shape)
            if shift is None or not np.isfinite(shift).all():
                continue
            if bias.any():
                raise Declined(
                    "it has a bias already, and adding two first would round differently"
                )
            epilogue = [shift, floor + shift]
        else:
            epilogue = [bias, np.maximum(floor, 0)]
        return add_op(op, summed.op_type, **inputs | {"epilogue": epilogue})[0]
    return None
