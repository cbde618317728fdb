"""The rule for PyG's `remove_self_loops` and `add_self_loops`, which start most of its layers."""

from onnx_ir import DataType, Node, Value

from ..ops.builder import Builder
from .applying import add_op
from .matching import constant_list, fill_value, inputs_of, made_by, row_number, strip_views
from .shapes import row_count


def self_loops(gather: Node, op: Builder) -> Value | None:
    """Concat(edges[:, source != target], Range(n) twice)[row]  ->  WithSelfLoops(edges, n)"""
    result = gather.outputs[0]
    row = row_number(result)
    if row is None:
        return None
    joined = made_by(inputs_of(gather)[0], "Concat")
    if not joined or joined.attributes.get_int("axis") != 1 or len(joined.inputs) != 2:
        return None
    kept, loops = inputs_of(joined)
    edge_index, count = _before_loops_were_removed(kept), _loop_count(loops)
    if not (edge_index and count):
        return None
    source_and_target = add_op(op, "WithSelfLoops", edge_index=edge_index, count=count)
    for nodes in source_and_target:
        nodes.shape, nodes.type = result.shape, result.type
    return source_and_target[row]


def _before_loops_were_removed(value: Value) -> Value | None:
    """Return edge_index, if `value` is edge_index[:, edge_index[0] != edge_index[1]]."""
    selection = made_by(value, "Gather")
    if selection is None or selection.attributes.get_int("axis", 0) != 1:
        return None
    edge_index, earlier = inputs_of(selection)
    for op_type in ("Gather", "NonZero", "Not"):
        if not (node := made_by(earlier, op_type)):
            return None
        earlier = inputs_of(node)[0]
    equal = made_by(earlier, "Equal")
    if equal is None or {row_number(row) for row in inputs_of(equal)} != {0, 1}:
        return None
    compares_own_rows = all(inputs_of(row)[0] is edge_index for row in equal.predecessors())
    is_two_rows = row_count(edge_index) == 2 and len(edge_index.shape or ()) == 2
    return (
        edge_index
        if compares_own_rows and is_two_rows and edge_index.dtype == DataType.INT64
        else None
    )


def _loop_count(value: Value) -> Value | None:
    """Return n, if `value` is two rows of Range(n)."""
    tile = made_by(value, "Tile")
    if tile is None or constant_list(inputs_of(tile)[1]) != [2, 1]:
        return None
    numbers = inputs_of(tile)[0]
    expand = made_by(numbers, "Expand")
    if expand and set(constant_list(inputs_of(expand)[1]) or ()) == {1}:
        numbers = inputs_of(expand)[0]
    counting = made_by(strip_views(numbers), "Range")
    if counting is None or row_count(numbers) != 1:
        return None
    start, count, step = inputs_of(counting)
    return count if (fill_value(start), fill_value(step)) == (0, 1) else None
