"""Questions that rules ask about the graph: what made a value, and what it holds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir import Node, Value

from ..ops import OPS

# Ops that change only the shape.
VIEWS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity")


def inputs_of(node: Node) -> list[Value]:
    """Return a node's inputs, without the optional ones that it leaves out."""
    return [value for value in node.inputs if value is not None]


def named_inputs(node: Node) -> dict[str, Value]:
    """Return the inputs of one of our ops, by their names in the table of ops."""
    names = (argument.name for argument in OPS[node.op_type].arguments)
    return dict(zip(names, inputs_of(node), strict=True))


def both_orders(node: Node | None) -> list[list[Value]]:
    """Return the two inputs of a commutative node in both orders, or nothing without a node."""
    if node is None or len(node.inputs) != 2:
        return []
    return [inputs_of(node), inputs_of(node)[::-1]]


def made_by(value: Value, *op_types: str) -> Node | None:
    """Return the node that made `value`, if it is of one of these types."""
    producer = value.producer()
    return producer if producer and producer.op_type in op_types else None


def has_one_use(value: Value) -> bool:
    return len(value.uses()) == 1 and not value.is_graph_output()


class Gathered(NamedTuple):
    """The parts of `table[index]`."""

    table: Value
    rows: Value  # The index.


def as_gather(value: Value) -> Gathered | None:
    """Return the table and the index, if `value` is `table[index]` for a vector of indices."""
    gather = made_by(value, "Gather")
    if gather is None or gather.attributes.get_int("axis", 0) != 0:
        return None
    table, index = inputs_of(gather)
    is_vector = index.dtype == ir.DataType.INT64 and len(index.shape or ()) == 1
    return Gathered(table, index) if is_vector and table.shape is not None else None


def gathered_from(value: Value, index: Value) -> Value | None:
    """Return the table, if `value` is `table[index]` for this very index."""
    gathered = as_gather(value)
    return gathered.table if gathered and gathered.rows is index else None


def row_number(value: Value) -> int | None:
    """Return 0 or 1, if `value` is that row of a matrix such as `edge_index`."""
    gather = made_by(value, "Gather")
    if gather is None or gather.attributes.get_int("axis", 0) != 0:
        return None
    index = constant(inputs_of(gather)[1])
    return int(index) if index is not None and index.ndim == 0 and index in (0, 1) else None


def view_chain(value: Value) -> Iterator[Value]:
    """Yield `value`, and then each earlier value that it is a reshaped view of."""
    yield value
    while view := made_by(value, *VIEWS):
        value = inputs_of(view)[0]
        yield value


def strip_views(value: Value) -> Value:
    """Return the value that `value` is a reshaped view of, or else `value` itself."""
    return list(view_chain(value))[-1]


def constant(value: Value) -> NDArray | None:
    """Return the array that `value` holds, if it is known at export."""
    if transpose := made_by(value, "Transpose"):  # Large weights are not folded before this.
        array = constant(inputs_of(transpose)[0])
        return None if array is None else array.transpose(transpose.attributes.get_ints("perm"))
    tensor = None if value.is_graph_input() else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def constant_list(value: Value) -> list[int] | None:
    """Return the entries of a constant, such as a list of axes."""
    array = constant(value)
    return None if array is None else array.ravel().tolist()


def fill_value(value: Value) -> float | None:
    """Return the one number that all of `value` is known to hold, whatever its shape."""
    value = strip_views(value)
    if expand := made_by(value, "Expand"):
        return fill_value(inputs_of(expand)[0])
    array = constant(value)
    return float(array.flat[0]) if array is not None and array.size == 1 else None


def row_constant(value: Value, row: tuple[int, ...] | None) -> NDArray[np.float32] | None:
    """Return a float constant as one flat row, if it is the same for every row of shape `row`."""
    array = constant(value)
    if array is None or row is None or array.dtype != np.float32 or array.ndim > len(row) + 1:
        return None
    try:
        return np.broadcast_to(array, (1, *row)).ravel()
    except ValueError:
        return None
