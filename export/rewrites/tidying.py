"""Rules that take away what tracing leaves behind, so that the others see their patterns."""

import numpy as np
import onnx_ir as ir
from onnx_ir import Node, Value

from ..ops.builder import Builder
from .applying import Rule, add_op
from .matching import (
    VIEWS,
    both_orders,
    constant,
    constant_list,
    fill_value,
    inputs_of,
    made_by,
    named_inputs,
    row_constant,
    strip_views,
    view_chain,
)
from .shapes import as_matrix, as_shape_of, row_count, row_shape, row_width, set_shape


def measure_earliest(graph: ir.Graph) -> Rule:
    """Return the rule Shape(v)  ->  Shape(the first value in `graph` that has an axis as long).

    Then equal counts become one value, and v need not be written out just to be measured.
    """
    earliest: dict[ir.SymbolicDim, tuple[Value, int]] = {}
    for value in (*graph.inputs, *(output for node in graph for output in node.outputs)):
        for axis, size in enumerate(value.shape or ()):
            if isinstance(size, ir.SymbolicDim) and size.value is not None:
                earliest.setdefault(size, (value, axis))

    def measure(op: Builder, size: int | ir.SymbolicDim) -> Value | list[int]:
        if isinstance(size, int):
            return [size]
        value, axis = earliest[size]
        return op.Shape(value, start=axis, end=axis + 1)

    def known_size(shape: Node, op: Builder) -> Value | None:
        measured = inputs_of(shape)[0] if shape.op_type == "Shape" else None
        if measured is None or measured.shape is None:
            return None
        start, end = shape.attributes.get_int("start", 0), shape.attributes.get_int("end")
        sizes = measured.shape[start:end]
        symbols = [size for size in sizes if not isinstance(size, int)]
        if not symbols or any(symbol not in earliest for symbol in symbols):
            return None
        parts = [measure(op, size) for size in sizes]
        return op.nodes[0].outputs[0] if len(parts) == 1 else op.Concat(*parts, axis=0)

    return known_size


def round_trip(view: Node, op: Builder) -> Value | None:
    """Reshape(Flatten(... v))  ->  v, where both have the same shape"""
    result = view.outputs[0]
    if view.op_type not in VIEWS or result.shape is None:
        return None
    _, *earlier_views = view_chain(result)
    for earlier in reversed(earlier_views):
        both_are_scalars = earlier.shape == () and result.shape == ()
        if both_are_scalars or (
            row_shape(result) is not None and row_shape(earlier) == row_shape(result)
        ):
            return earlier
    return None


def only_item(gather: Node, op: Builder) -> Value | None:
    """Reshape(scalar)[0]  ->  scalar"""
    if gather.op_type != "Gather" or gather.outputs[0].shape != ():
        return None
    source = strip_views(inputs_of(gather)[0])
    return source if source.shape == () else None


def neutral(node: Node, op: Builder) -> Value | None:
    """v + 0 and v * 1  ->  v, unless the constant broadcasts v"""
    identity = {"Add": 0, "Mul": 1}.get(node.op_type)
    result = node.outputs[0]
    if identity is None or row_shape(result) is None:
        return None
    for kept, other in both_orders(node):
        same_shape = row_count(kept) == row_count(result) and row_shape(kept) == row_shape(result)
        if same_shape and fill_value(other) == identity:
            return kept
    return None


def implicit_broadcast(node: Node, op: Builder) -> Value | None:
    """a / Expand(b)  ->  a / b, if a has the result's shape; also Add, Sub and Mul"""
    result = node.outputs[0]
    if node.op_type not in ("Add", "Sub", "Mul", "Div") or row_shape(result) is None:
        return None
    for kept, expanded in both_orders(node):
        expand = made_by(expanded, "Expand")
        if expand and row_count(kept) == row_count(result) and row_shape(kept) == row_shape(result):
            operands = [v if v is kept else inputs_of(expand)[0] for v in inputs_of(node)]
            return op.node(node.op_type, *operands).outputs[0] if kept is not expanded else None
    return None


def sum_of_stack(reduce: Node, op: Builder) -> Value | None:
    """ReduceSum(stack(a, b, c), the new axis)  ->  a + b + c. `HeteroConv` adds relations so.

    The stack may first be multiplied by a weight for each part, as in attention over relations.
    """
    if reduce.op_type != "ReduceSum" or reduce.attributes.get_int("keepdims", 1):
        return None
    summed, *given = inputs_of(reduce)
    axes = constant_list(given[0]) if given else None
    if axes is None or len(axes) != 1 or summed.dtype != ir.DataType.FLOAT:
        return None
    terms = _stacked_parts(summed, axes[0]) or _weighted_parts(op, summed, axes[0])
    if not terms:
        return None
    total = terms[0]
    for term in terms[1:]:
        total = op.Add(total, term)
        total.shape, total.type = reduce.outputs[0].shape, summed.type
    return total


def _stacked_parts(value: Value, axis: int) -> list[Value]:
    """Return the values that `value` stacks along the new axis `axis`, or else none."""
    concat = made_by(value, "Concat")
    if concat is None or concat.attributes.get_int("axis") != axis:
        return []
    parts = []
    for part in inputs_of(concat):
        unsqueeze = made_by(part, "Unsqueeze")
        if unsqueeze is None or constant_list(inputs_of(unsqueeze)[1]) != [axis]:
            return []
        parts.append(inputs_of(unsqueeze)[0])
    return parts


def _weighted_parts(op: Builder, product: Value, axis: int) -> list[Value]:
    """Build each part times its weight, if `product` is a stack times a weight for each part."""
    for stacked, weights in both_orders(made_by(product, "Mul")):
        parts = _stacked_parts(stacked, axis)
        if not (parts and product.shape and weights.shape):
            continue
        if len(weights.shape) != len(product.shape) or len(stacked.shape or ()) != len(
            product.shape
        ):
            continue
        if weights.shape[axis] != len(parts):
            continue
        terms = []
        for number, part in enumerate(parts):
            weight = op.Gather(weights, number, axis=axis)
            terms.append(op.Mul(part, weight))
            for value, shape in ((weight, weights.shape), (terms[-1], product.shape)):
                sizes = list(shape)
                del sizes[axis]
                value.shape, value.type = ir.Shape(sizes), product.type
        return terms
    return []


def count_by_rows(reduce: Node, op: Builder) -> Value | None:
    """ReduceSum(Cast(mask), all axes)  ->  the sum of each row's count, which can be fused

    This is `mask.any()`, as in a check that a model makes of its input.
    """
    if reduce.op_type != "ReduceSum" or reduce.outputs[0].shape != ():
        return None
    counted = inputs_of(reduce)[0]
    cast, row = made_by(counted, "Cast"), row_shape(counted)
    if not (cast and row and counted.dtype == ir.DataType.FLOAT):
        return None
    if inputs_of(cast)[0].dtype != ir.DataType.BOOL:
        return None
    by_row = op.ReduceSum(counted, list(range(1, len(row) + 1)), keepdims=0)
    return op.ReduceSum(set_shape(by_row, counted), [0], keepdims=0)


def flat_bias(add: Node, op: Builder) -> Value | None:
    """View(matrix) + constant  ->  View(matrix + constant), where later rules can fold it"""
    if add.op_type != "Add":
        return None
    for value, other in both_orders(add):
        row = row_shape(value)
        is_view = row and len(row) > 1 and row_shape(strip_views(value)) == (row_width(value),)
        if is_view and (bias := row_constant(other, row)) is not None:
            return as_shape_of(op, op.Add(as_matrix(op, value), bias), value)
    return None


def batch_norm_of_view(norm: Node, op: Builder) -> Value | None:
    """BatchNormalization(Reshape(v, [-1, channels]))  ->  Reshape((v - mean) * gain + shift)

    A model reshapes `[nodes, neighbours, channels]` just for the norm, which would cut a fused run.
    """
    if norm.op_type != "BatchNormalization" or norm.attributes.get_int("training_mode", 0):
        return None
    x, *weights = inputs_of(norm)
    source = strip_views(x)
    row = row_shape(source) or ()
    arrays = [array for array in map(constant, weights) if array is not None]
    if len(row) < 2 or row_shape(x) != row[-1:] or x.dtype != ir.DataType.FLOAT or len(arrays) < 4:
        return None
    scale, shift, mean, variance = (array.astype(float) for array in arrays)
    gain = scale / np.sqrt(variance + norm.attributes.get_float("epsilon", 1e-5))
    result = source
    for op_type, numbers in (("Sub", mean), ("Mul", gain), ("Add", shift)):
        result = set_shape(op.node(op_type, result, numbers).outputs[0], source, *row)
    return op.Reshape(result, [-1, row[-1]])


def counted_ones(reduce: Node, op: Builder) -> Value | None:
    """SegmentSum(ones, index)  ->  the same, with ones that take their length from the index"""
    if reduce.op_type != "SegmentSum":
        return None
    inputs = named_inputs(reduce)
    ones = inputs["values"]
    if fill_value(ones) != 1 or row_shape(ones) != (1,) or constant(ones) is not None:
        return None
    return segment_sizes(op, inputs["index"], inputs["count"])


def segment_sizes(op: Builder, index: Value, count: Value) -> Value:
    """Build the number of rows in each segment, as floats `[count, 1]`."""
    ones = set_shape(op.Expand(1.0, op.Concat(op.Shape(index), [1], axis=0)), None, 1)
    return add_op(op, "SegmentSum", values=ones, index=index, count=count)[0]
