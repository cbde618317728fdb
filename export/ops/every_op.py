"""Writes the file that `gnnserve doctor` runs: a node of every op, with its body and its inputs.

python -m gnnserve.export.ops.every_op runtime/every_op.onnx
"""

import sys

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from . import functions_for, fused
from .builder import DOMAIN
from .signature import Parameter
from .table import OPS

_OPSET = 18
_NODES, _EDGES, _WIDTH, _HEADS = 3, 400, 4, 2  # Few nodes, so that segments are long.
_SIZES = {
    **dict.fromkeys(("nodes", "count"), _NODES),
    **dict.fromkeys(("rows", "edges"), _EDGES),
    **dict.fromkeys(("points", "queries"), 12),
    **{"d": _WIDTH, "4d": 4 * _WIDTH, "heads": _HEADS, "d / heads": _WIDTH // _HEADS, "k": 3},
}
_INTEGERS = {"count": _NODES, "limit": 3, "skip_self": 1, "batch_x": 0, "batch_y": 0}
# The sum by target of LayerNorm(Linear(tanh(x[source]) + edge)).
_PROGRAM = [
    fused.Step("gather", _WIDTH, inputs=(0, 1)),
    fused.Step("tanh", _WIDTH, (0,)),
    fused.Step("input", _WIDTH, inputs=(2,)),
    fused.Step("add", _WIDTH, (1, 2)),
    fused.Step("linear", _WIDTH, (3,), (3, 4)),
    fused.Step("layer_norm", _WIDTH, (4,), (4, 4, 5), (_WIDTH,)),
    fused.Step("segment_sum", _WIDTH, (5,), (6, 7)),
]


def every_op_model() -> ir.Model:
    """Return a model whose outputs are named "Op.result". Every input has a default value.

    As inputs, those values are not folded away when a session opens.
    """
    graph = ir.Graph([], [], nodes=[], opset_imports={"": _OPSET, DOMAIN: 1}, name="every_op")
    random = np.random.default_rng(0)

    def argument(parameter: Parameter) -> ir.Value:
        shape = [_SIZES.get(str(axis), axis) for axis in parameter.axes]
        # Ops share what they can.
        name = "_".join(map(str, [parameter.name, parameter.dtype.name.lower(), *shape]))
        if name not in graph.initializers:
            graph.inputs.append(_stored(graph, name, _random_array(parameter, shape, random)))
        return graph.initializers[name]

    for name, op in OPS.items():
        outputs = [ir.val(f"{name}.{result.name}", result.dtype) for result in op.results]
        graph.append(ir.node(name, [*map(argument, op.arguments)], domain=DOMAIN, outputs=outputs))
        if name != "SortEdges":
            graph.outputs.extend(outputs)
            continue
        # Each runtime has its own order, so a sum over the sorted edges stands for the result.
        x, _, _, count = map(argument, OPS["NeighbourSum"].arguments)
        total = ir.val("SortEdges.sum", ir.DataType.FLOAT)
        inputs = [x, *outputs[:2], count]
        graph.append(ir.node("NeighbourSum", inputs, domain=DOMAIN, outputs=[total]))
        graph.outputs.append(total)

    x, source, target, count = map(argument, OPS["NeighbourSum"].arguments)
    edge = argument(OPS["SegmentSum"].arguments[0])
    weight, bias, epsilon = (
        _stored(graph, f"constant_{at}", random.uniform(0.1, 1, shape).astype(np.float32))
        for at, shape in enumerate([(_WIDTH, _WIDTH), (1, _WIDTH), (1, 1)])
    )
    total = ir.val(f"{fused.NAME}.out", ir.DataType.FLOAT)
    inputs = [x, source, edge, weight, bias, epsilon, target, count]
    program = {"program": fused.text_of(_PROGRAM)}
    graph.append(ir.node(fused.NAME, inputs, program, domain=DOMAIN, outputs=[total]))
    graph.outputs.append(total)
    return ir.Model(graph, ir_version=10, functions=functions_for(graph, _OPSET))


def _random_array(parameter: Parameter, shape: list, random: np.random.Generator) -> NDArray:
    if parameter.dtype == ir.DataType.FLOAT:
        is_one_number = np.prod(shape) == 1  # A slope or a squared radius.
        values = np.full(shape, 0.9) if is_one_number else random.uniform(-1, 1, shape)
        return values.astype(np.float32)
    if parameter.name in _INTEGERS:
        return np.full(shape, _INTEGERS[parameter.name], np.int64)
    return random.integers(_NODES, size=shape)


def _stored(graph: ir.Graph, name: str, array: NDArray) -> ir.Value:
    tensor = ir.tensor(array)
    value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
    graph.register_initializer(value)
    return value


if __name__ == "__main__":
    ir.save(every_op_model(), sys.argv[1])
