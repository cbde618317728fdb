"""Rules that take away what tracing leaves behind, so that the others see their patterns."""

import numpy as np
from onnx_ir import DataType, Node, Value

from ..ops.builder import Builder
from .matching import (
    VIEWS,
    as_matrix,
    as_shape_of,
    constant,
    either_way,
    filling,
    inputs_of,
    made_by,
    ours,
    row_constant,
    row_count,
    row_shape,
    shaped,
    unviewed,
    views_behind,
)


def known_size(shape: Node, op: Builder) -> Value | None:
    """Shape(v) for one axis as long as an input's  ->  Shape(that input)

    Often v is a tensor of zeros that nothing else needs. And equal counts become one value.
    """
    measured = inputs_of(shape)[0] if shape.op_type == "Shape" else None
    if measured is None or measured.shape is None or shape.graph is None:
        return None
    sizes = measured.shape[shape.attributes.get_int("start", 0) : shape.attributes.get_int("end")]
    if len(sizes) != 1 or isinstance(sizes[0], int) or not sizes[0].value:
        return None
    for given in shape.graph.inputs:
        for axis, size in enumerate(given.shape or ()):
            if size == sizes[0]:
                return op.Shape(given, start=axis, end=axis + 1)
    return None


def round_trip(view: Node, op: Builder) -> Value | None:
    """Reshape(Flatten(... v))  ->  v, where both have one shape"""
    if view.op_type not in VIEWS or (wanted := view.outputs[0]).shape is None:
        return None

    def same(earlier: Value) -> bool:
        if earlier.shape is not None and len(earlier.shape) == len(wanted.shape or ()) == 0:
            return True
        return row_shape(wanted) is not None and row_shape(earlier) == row_shape(wanted)

    return next(filter(same, [*views_behind(wanted)][:0:-1]), None)


def only_item(gather: Node, op: Builder) -> Value | None:
    """Reshape(scalar)[0]  ->  scalar"""
    if gather.op_type != "Gather" or gather.outputs[0].shape != ():
        return None
    source = unviewed(inputs_of(gather)[0])
    return source if source.shape == () else None


def neutral(node: Node, op: Builder) -> Value | None:
    """v + 0 and v * 1  ->  v, unless the constant broadcasts v"""
    identity = {"Add": 0, "Mul": 1}.get(node.op_type)
    for kept, other in either_way(node if identity is not None else None):
        result = node.outputs[0]
        fits = row_count(kept) == row_count(result) and row_shape(kept) == row_shape(result)
        if filling(other) == identity and fits and row_shape(kept) is not None:
            return kept
    return None


def flat_bias(add: Node, op: Builder) -> Value | None:
    """View(matrix) + constant  ->  View(matrix + constant), where later rules can fold it"""
    for value, other in either_way(add if add.op_type == "Add" else None):
        row = row_shape(value)
        is_view = row and len(row) > 1 and row_shape(unviewed(value)) == (np.prod(row),)
        if is_view and (bias := row_constant(other, row)) is not None:
            return as_shape_of(op, op.Add(as_matrix(op, value), bias), value)
    return None


def counted_ones(reduce: Node, op: Builder) -> Value | None:
    """SegmentSum(ones, index): the ones take their length from the index, and from nothing else"""
    if reduce.op_type != "SegmentSum":
        return None
    ones, index, count = inputs_of(reduce)
    if filling(ones) != 1 or row_shape(ones) != (1,) or constant(ones) is not None:
        return None
    fresh = shaped(op.Expand(1.0, op.Concat(op.Shape(index), [1], axis=0)), None, 1)
    return ours(op, "SegmentSum", fresh, index, count)[0]


def self_loops(gather: Node, op: Builder) -> Value | None:
    """Concat(edges[:, source != target], Range(n) twice)[row]  ->  WithSelfLoops(edges, n)

    This is PyG's `remove_self_loops` and `add_self_loops`, which most of its layers start with.
    """
    row = _row_number(gather.outputs[0])
    joined = made_by(inputs_of(gather)[0], "Concat") if row is not None else None
    if not joined or joined.attributes.get_int("axis") != 1 or len(joined.inputs) != 2:
        return None
    edges, count = _without_loops(inputs_of(joined)[0]), _loop_count(inputs_of(joined)[1])
    if not (edges and count):
        return None
    ends = ours(op, "WithSelfLoops", edges, count)
    for end in ends:
        end.shape, end.type = gather.outputs[0].shape, gather.outputs[0].type
    return ends[row or 0]


def _row_number(value: Value) -> int | None:
    """0 or 1, if `value` is that row of a matrix."""
    gather = made_by(value, "Gather")
    if gather is None or gather.attributes.get_int("axis", 0) != 0:
        return None
    index = constant(inputs_of(gather)[1])
    return int(index) if index is not None and index.ndim == 0 and index in (0, 1) else None


def _without_loops(value: Value) -> Value | None:
    chosen = made_by(value, "Gather")
    if chosen is None or chosen.attributes.get_int("axis", 0) != 1:
        return None
    edges, step = inputs_of(chosen)
    for op_type in ("Gather", "NonZero", "Not"):
        if not (node := made_by(step, op_type)):
            return None
        step = inputs_of(node)[0]
    ends = inputs_of(equal) if (equal := made_by(step, "Equal")) else []
    if {_row_number(end) for end in ends} != {0, 1} or edges.dtype != DataType.INT64:
        return None
    own = all(inputs_of(row)[0] is edges for end in ends if (row := end.producer()))
    return edges if own and row_count(edges) == 2 and len(edges.shape or ()) == 2 else None


def _loop_count(value: Value) -> Value | None:
    tile = made_by(value, "Tile")
    if tile is None or np.array(constant(inputs_of(tile)[1])).tolist() != [2, 1]:
        return None
    numbers = inputs_of(tile)[0]
    if (expand := made_by(numbers, "Expand")) and np.all(constant(inputs_of(expand)[1]) == 1):
        numbers = inputs_of(expand)[0]
    counting = made_by(unviewed(numbers), "Range") if row_count(numbers) == 1 else None
    if counting is None:
        return None
    start, count, step = inputs_of(counting)
    return count if (filling(start), filling(step)) == (0, 1) else None
