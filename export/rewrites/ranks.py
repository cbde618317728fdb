"""Our ops take matrices, so a tensor of another rank is flattened and its result restored."""

import onnx_ir as ir

from .. import ops as bodies
from ..ops.builder import Builder
from .matching import as_matrix, as_shape_of, inputs_of, insert, ours, replace, row_shape


def flatten_ranks(graph: ir.Graph) -> None:
    for node in list(graph.all_nodes()):
        if node.op_type not in bodies.SEGMENT_OPS | bodies.NEIGHBOUR_OPS:
            continue
        op, inputs, (result,) = Builder(), inputs_of(node), node.outputs
        values = inputs[0]
        for at, letter in enumerate(bodies.OPS[node.op_type].inputs):
            if letter == "f" and len((given := inputs[at]).shape or ()) != 2:
                known = row_shape(given) is not None
                inputs[at] = as_matrix(op, given) if known else op.Flatten(given, axis=1)
                node.replace_input_with(at, inputs[at])
        if inputs[0] is values:
            insert(node, op)
            continue
        (flat,) = ours(op, node.op_type, *inputs)
        if row_shape(result) is None:
            shape = op.Concat(op.Shape(flat, end=1), op.Shape(values, start=1), axis=0)
            replace(node, op, op.Reshape(flat, shape, allowzero=1))
        else:
            replace(node, op, as_shape_of(op, flat, result))
        assert node.graph is not None
        node.graph.remove(node, safe=True)
        for new in op.nodes:  # An error in the new node is traced by the old one's name.
            new.name = node.name if new is flat.producer() else new.name
