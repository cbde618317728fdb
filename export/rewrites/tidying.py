"""Rules that take away what tracing leaves behind, so that the others see their patterns."""

import onnx_ir as ir
from onnx_ir import Node, Value

from ..ops.builder import Builder
from .applying import Rule, add_op
from .matching import (
    VIEWS,
    both_orders,
    constant,
    fill_value,
    inputs_of,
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
