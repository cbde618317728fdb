"""General fusion: each run of row-wise ops becomes one `FusedRows` node.

`grouping` chooses the runs, `lowering` turns their nodes into steps, and `program` collects those.
A gather joins no group. Every program that needs its rows reads them from the table itself.
"""

from functools import partial

import onnx_ir as ir
from onnx_ir import DataType, Node, Value

from ...ops import fused
from ...ops.builder import DOMAIN, Builder
from ..applying import Declined, apply, clean_up, explain, insert, take_over
from ..matching import VIEWS, as_gather, constant
from ..shapes import as_shape_of, row_shape, row_width
from .grouping import groups_to_fuse
from .lowering import REDUCTIONS, is_candidate, lower, lower_reduction
from .program import Program

# onnxruntime's own kernels for these are slow or inexact, so even one alone is replaced.
_WORTH_FUSING_ALONE = {
    *("Sigmoid", "Elu", "Softplus", "Mish", "Gelu", "Erf", "Log", "Sin", "Cos"),
    *("ReduceSum", "ReduceMean", "ReduceL2", "LayerNormalization", "MatMul"),
}
_CHEAP_TO_REPEAT = ("Expand", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
_NARROW_COLUMNS = 8


def fuse_rows(model: ir.Model) -> None:
    """Replace the runs of row-wise ops in the model's graph."""
    overloads: dict[str, str] = {}
    _copy_cheap_nodes(model.graph)
    for nodes in groups_to_fuse(model.graph):
        program = Program()
        try:
            replaced = _fuse(nodes, program, overloads)
        except Declined as reason:
            explain("fuse_rows", nodes[-1], reason)
            replaced = False
        if not replaced:
            program.op.discard()
    clean_up(model)
    apply(model, partial(_narrow_gather, overloads))


def _copy_cheap_nodes(graph: ir.Graph) -> None:
    """Give each reader of a cheap node its own copy. Repeating it beats storing its result."""
    for node in list(graph):
        result = node.outputs[0]
        if node.op_type not in _CHEAP_TO_REPEAT or not is_candidate(node):
            continue
        for reader, position in list(result.uses())[1:]:
            if reader.graph is graph:
                op = Builder()
                copy = op.node(node.op_type, *node.inputs).outputs[0]
                copy.shape, copy.type = result.shape, result.type
                insert(node, op)
                reader.replace_input_with(position, copy)


def _fuse(nodes: list[Node], program: Program, overloads: dict[str, str]) -> bool:
    """Replace `nodes` with one. Return False if that would save nothing."""
    output_steps: dict[Value, int] = {}
    for node in nodes:
        if node.op_type in REDUCTIONS:
            output_steps[node.outputs[0]] = lower_reduction(program, node)
        else:
            lower(program, node)
    passes = sum(node.op_type not in VIEWS for node in nodes) + program.gathers
    # A mask that enters or leaves is cast, which is a pass of its own.
    entering = set(program.row_operands).difference(*(node.outputs for node in nodes))
    passes -= sum(value.dtype == DataType.BOOL for value in {*entering, *_needed_outside(nodes)})
    if passes < 2 and _WORTH_FUSING_ALONE.isdisjoint(node.op_type for node in nodes):
        return False
    for value in _needed_outside(nodes):
        if value not in output_steps:
            step = program.step_for(program.labels[value])
            output_steps[value] = program.add("store", program.steps[step].width, step)

    ordered_steps = sorted(set(output_steps.values()), key=program.position)
    steps, inputs = program.finish(ordered_steps)
    if not any(step.opcode in ("input", "gather") for step in steps):
        raise Declined("its results do not depend on its rows")
    op = program.op
    new = _add_node(op, steps, inputs, overloads)

    matrices = dict(zip(ordered_steps, new.outputs, strict=True))
    replacements: dict[Value, Value] = {}
    for value, step in output_steps.items():
        result = matrices[step]
        if row_shape(value) is not None:
            result = as_shape_of(op, result, value)
        if value.dtype == DataType.BOOL:
            result = op.Cast(result, to=DataType.BOOL)
        if result in replacements.values():  # Each value keeps a name of its own.
            result = op.Identity(result)
        replacements[value] = result
    insert(nodes[-1], op)
    for value, result in replacements.items():
        take_over(value, result)
    assert nodes[0].graph is not None
    nodes[0].graph.remove(nodes, safe=True)
    return True


def _add_node(
    op: Builder, steps: list[fused.Step], inputs: list, overloads: dict[str, str]
) -> Node:
    text = fused.text_of(steps)
    outputs = sum(step.is_output for step in steps)
    node = op.node(fused.NAME, *inputs, domain=DOMAIN, outputs=outputs, program=text)
    # Nodes with the same program, such as the layers of one stack, share one body.
    node.overload = overloads.setdefault(text, f"program_{len(overloads)}")
    return node


def _narrow_gather(overloads: dict[str, str], node: Node, op: Builder) -> Value | None:
    """Gather of a few float columns  ->  FusedRows. onnxruntime's is slow on short rows."""
    result = node.outputs[0]
    gathered = as_gather(result)
    if gathered is None or result.dtype != DataType.FLOAT or constant(gathered.rows) is not None:
        return None
    if len(row_shape(gathered.table) or ()) != 1:
        return None
    width = row_width(gathered.table)
    if width > _NARROW_COLUMNS:
        return None
    steps = [fused.Step("gather", width, inputs=(0, 1)), fused.Step("store", width, (0,))]
    return _add_node(op, steps, list(gathered), overloads).outputs[0]


def _needed_outside(nodes: list[Node]) -> list[Value]:
    inside = set(nodes)
    return [
        value
        for node in nodes
        for value in node.outputs
        if value.is_graph_output() or not inside.issuperset(value.consumers())
    ]
