"""What the rules share: looking at the graph, and putting a rule's nodes in."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir import Node, Value
from onnx_ir.passes import common as passes

from ..ops import OPS
from ..ops.builder import DOMAIN, Builder

# Given a node, a rule returns what replaces its result, or None to decline.
Rule = Callable[[Node, Builder], Value | None]

VIEWS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity")


def apply(model: ir.Model, *rules: Rule) -> None:
    """Each rule in turn, over the whole graph. Rules count uses, so dead nodes go in between."""
    for rule in rules:
        changed = False
        for node in list(model.graph):
            if (result := rule(node, op := Builder())) is not None:
                changed |= replace(node, op, result)
        if changed:
            model.graph.sort()
            passes.RemoveUnusedNodesPass()(model)
            passes.CommonSubexpressionEliminationPass()(model)


def replace(node: Node, op: Builder, result: Value) -> bool:
    """A new value takes the old one's name, by which a mismatch is traced to the user's line."""
    old, graph = node.outputs[0], node.graph
    assert graph is not None
    if result.producer() in op.nodes:
        insert(node, op)
        result.name, old.name = old.name, f"{old.name}_replaced"
        result.shape = result.shape if old.shape is None else old.shape
        result.type = old.type or result.type
    elif old.is_graph_output():
        return False
    ir.convenience.replace_all_uses_with(old, result, replace_graph_outputs=True)
    return True


def insert(node: Node, op: Builder) -> None:
    for new in op.nodes:
        new.meta["node"] = node.meta.get("node")
    if op.nodes:
        node.prepend(op.nodes)


def ours(op: Builder, name: str, *inputs: Any) -> Sequence[Value]:
    return op.node(name, *inputs, domain=DOMAIN, outputs=len(OPS[name].outputs)).outputs


def inputs_of(node: Node) -> list[Value]:
    return [value for value in node.inputs if value is not None]


def either_way(node: Node | None) -> Iterator[list[Value]]:
    """The two inputs of a commutative node, in both orders."""
    if node is not None:
        yield from (inputs_of(node), inputs_of(node)[::-1])


def made_by(value: Value, *op_types: str) -> Node | None:
    producer = value.producer()
    return producer if producer and producer.op_type in op_types else None


def only_from(value: Value, *op_types: str) -> Node | None:
    """`made_by`, if nothing else needs the value."""
    return made_by(value, *op_types) if has_one_use(value) else None


def has_one_use(value: Value) -> bool:
    return len(value.uses()) == 1 and not value.is_graph_output()


def rows_of(value: Value) -> tuple[Value, Value] | None:
    """x and i, if `value` is x[i] for a vector i."""
    gather = made_by(value, "Gather")
    if gather is None or gather.attributes.get_int("axis", 0) != 0:
        return None
    x, index = inputs_of(gather)
    is_vector = index.dtype == ir.DataType.INT64 and len(index.shape or ()) == 1
    return (x, index) if is_vector and x.shape is not None else None


def rows_at(value: Value, index: Value) -> Value | None:
    """x, if `value` is x[index]."""
    found = rows_of(value)
    return found[0] if found and found[1] is index else None


def views_behind(value: Value) -> Iterator[Value]:
    """`value`, and then each value that it is a reshaped view of."""
    yield value
    while view := made_by(value, *VIEWS):
        yield (value := inputs_of(view)[0])


def unviewed(value: Value) -> Value:
    return [*views_behind(value)][-1]


def constant(value: Value) -> NDArray | None:
    tensor = None if value.is_graph_input() else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def filling(value: Value) -> float | None:
    """The one number that all of `value` holds, whatever its shape."""
    value = unviewed(value)
    if expand := made_by(value, "Expand"):
        return filling(inputs_of(expand)[0])
    array = constant(value)
    return float(array.flat[0]) if array is not None and array.size == 1 else None


def row_shape(value: Value) -> tuple[int, ...] | None:
    """The sizes after the first, if they are fixed and none is 0."""
    sizes = tuple(size for size in (value.shape or ())[1:] if isinstance(size, int) and size)
    return sizes if value.shape and len(sizes) == len(value.shape) - 1 else None


def row_count(value: Value) -> Any:
    """The first size, where it has a name. Two unknown ones are never equal."""
    size = value.shape[0] if value.shape else None
    return size if isinstance(size, int) or (size is not None and size.value) else object()


def counts_rows(count: Value, value: Value) -> bool:
    """Whether the scalar `count` is known to be the number of rows of `value`."""
    if (fixed := filling(count)) is not None:
        return row_count(value) == fixed
    shape = made_by(unviewed(count), "Shape")
    measured = shape and inputs_of(shape)[0].shape
    if not (shape and measured):
        return False
    return row_count(value) == measured[shape.attributes.get_int("start", 0)]


def row_constant(value: Value, row: tuple[int, ...] | None) -> NDArray[np.float32] | None:
    """As a flat row, a float constant that is the same for each row of that shape."""
    array = constant(value)
    if array is None or row is None or array.dtype != np.float32 or array.ndim > len(row) + 1:
        return None
    try:
        return np.broadcast_to(array, (1, *row)).ravel()
    except ValueError:
        return None


def shaped(value: Value, rows: Any, *row: int) -> Value:
    value.shape, value.dtype = ir.Shape([rows, *row]), ir.DataType.FLOAT
    return value


def as_matrix(op: Builder, value: Value) -> Value:
    """`value` must have a `row_shape`."""
    assert value.shape is not None
    width = math.prod(row_shape(value) or ())
    flat = (view for view in views_behind(value) if row_shape(view) == (width,))
    return next(flat, None) or shaped(op.Flatten(value, axis=1), value.shape[0], width)


def as_shape_of(op: Builder, matrix: Value, like: Value) -> Value:
    """`like` must have a `row_shape`."""
    assert like.shape is not None
    row = row_shape(like) or ()
    shaped(matrix, like.shape[0], math.prod(row))
    return matrix if len(row) == 1 else op.Reshape(matrix, [0, *row])
