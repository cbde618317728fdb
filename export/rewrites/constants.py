"""Computes at export some of the values that no input of the model affects."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx_ir as ir
from onnx_ir import Node, Value

from ...runtime.session import open_session
from .. import ops
from ..ops.builder import DOMAIN, Builder
from .applying import clean_up, explain, insert, take_over
from .matching import constant, inputs_of

# The results may take this many times the bytes of the constants that they are computed from.
_MAX_GROWTH = 2


def fold_constant_messages(model: ir.Model) -> None:
    """Replace with constants the results of our ops that depend only on the file's constants.

    onnxruntime folds constants as it loads a file, but stops at each of our ops. So a model that
    holds its graph, as LightGCN does, would pass the same messages again in every run.
    """
    fixed = _fixed_nodes(model.graph)
    _fold(model, fixed, _results_of_our_ops(fixed))


def fold_weights(model: ir.Model) -> None:
    """Replace with constants the weights that a model derives from its own, as in `weight[i]`.

    The rules for linear maps need to see the numbers, and large tensors are not folded before this.
    """
    fixed = _fixed_nodes(model.graph)
    inside = set(fixed)
    weights = [
        value
        for node in model.graph
        if node.op_type in ("MatMul", "Gemm") and node not in inside
        for value in inputs_of(node)[1:]
        if value.producer() in inside and constant(value) is None
    ]
    _fold(model, fixed, list(dict.fromkeys(weights)))


def _fold(model: ir.Model, fixed: list[Node], results: list[Value]) -> None:
    """Replace `results`, which the nodes `fixed` compute, unless the file would grow too much."""
    if not results:
        return
    part = _as_model(model, fixed, results)
    with TemporaryDirectory() as folder:
        path = Path(folder, "constant.onnx")
        ir.save(part, path)
        arrays = open_session(path, "cpu", 1).run(None, {})
    tensors = [ir.tensor(array) for array in arrays]  # pyright: ignore
    if sum(tensor.nbytes for tensor in tensors) > _MAX_GROWTH * _constant_bytes(part.graph):
        explain("fold", fixed[-1], "the constants would make the file much larger")
        return
    for value, tensor in zip(results, tensors, strict=True):
        op = Builder()
        folded = op.Constant(value=tensor)
        folded.shape, folded.dtype = ir.Shape(tensor.shape.numpy()), tensor.dtype
        producer = value.producer()
        assert producer is not None
        insert(producer, op)
        take_over(value, folded)
    clean_up(model)


def _constant_bytes(graph: ir.Graph) -> int:
    values = {value for node in graph for value in inputs_of(node)}
    return sum(tensor.nbytes for tensor in map(ir.convenience.get_const_tensor, values) if tensor)


def _fixed_nodes(graph: ir.Graph) -> list[Node]:
    """Return the nodes that no input affects. One with a subgraph may read any value, so is not."""
    varying, fixed = set(graph.inputs), []
    for node in graph:
        has_subgraph = any(each.type == ir.AttributeType.GRAPH for each in node.attributes.values())
        if has_subgraph or not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
        else:
            fixed.append(node)
    return fixed


def _results_of_our_ops(fixed: list[Node]) -> list[Value]:
    """Return the values that come from one of our ops among `fixed`, and that other nodes read."""
    after_our_ops: dict[Value, None] = {}
    for node in fixed:
        if node.domain == DOMAIN or any(value in after_our_ops for value in node.inputs):
            after_our_ops.update(dict.fromkeys(node.outputs))
    inside = set(fixed)
    return [
        value
        for value in after_our_ops
        if value.is_graph_output() or not inside.issuperset(value.consumers())
    ]


def _as_model(model: ir.Model, fixed: list[Node], results: list[Value]) -> ir.Model:
    """Return a model with no inputs that computes `results`, out of copies of the nodes."""
    needed = set(results)
    nodes = []
    for node in reversed(fixed):
        if not needed.isdisjoint(node.outputs):
            needed.update(inputs_of(node))
            nodes.append(node)
    copies = {value: Value(name=f"value_{number}") for number, value in enumerate(needed)}
    constants = [value for value in needed if value.is_initializer()]
    for value in constants:
        copies[value].const_value = value.const_value
    copied_nodes = [
        ir.node(
            node.op_type,
            [value and copies[value] for value in node.inputs],
            node.attributes,
            domain=node.domain,
            outputs=[copies.get(value) or Value() for value in node.outputs],
        )
        for node in reversed(nodes)
    ]
    for value in results:
        copies[value].type = value.type
    opsets = {**model.opset_imports, DOMAIN: 1}
    graph = ir.Graph(
        [],
        [copies[value] for value in results],
        nodes=copied_nodes,
        initializers=[copies[value] for value in constants],
        opset_imports=opsets,
        name="constant",
    )
    return ir.Model(graph, ir_version=10, functions=ops.functions_for(graph, opsets[""]))
