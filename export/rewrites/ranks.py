"""Our ops take matrices, so a tensor of another rank is flattened and its result restored."""

import onnx_ir as ir

from ..ops.builder import Builder
from ..ops.table import NEIGHBOUR_OPS, OPS, SEGMENT_OPS
from .applying import add_op, insert, replace, set_input
from .matching import inputs_of, named_inputs
from .shapes import as_matrix, as_shape_of, row_shape


def flatten_ranks(graph: ir.Graph) -> None:
    for node in list(graph.all_nodes()):
        if node.op_type in SEGMENT_OPS or node.op_type in NEIGHBOUR_OPS:
            _flatten(node)


def _flatten(node: ir.Node) -> None:
    op = Builder()
    values = inputs_of(node)[0]
    for argument, given in zip(OPS[node.op_type].arguments, inputs_of(node), strict=True):
        if argument.dtype == ir.DataType.FLOAT and len(given.shape or ()) != 2:
            is_known = row_shape(given) is not None
            matrix = as_matrix(op, given) if is_known else op.Flatten(given, axis=1)
            set_input(node, argument.name, matrix)
    if inputs_of(node)[0] is values:  # The result is a matrix already.
        insert(node, op)
        return

    (flat,) = add_op(op, node.op_type, **named_inputs(node))
    flat_node = op.nodes[-1]
    if row_shape(node.outputs[0]) is None:
        shape = op.Concat(op.Shape(flat, end=1), op.Shape(values, start=1), axis=0)
        replace(node, op, op.Reshape(flat, shape, allowzero=1))
    else:
        replace(node, op, as_shape_of(op, flat, node.outputs[0]))
    assert node.graph is not None
    node.graph.remove(node, safe=True)
    flat_node.name = node.name  # An error in the new node is traced by the old one's name.
