"""Sorts the edges once, for all the ops that would otherwise each sort them."""

from collections import Counter, defaultdict

import onnx_ir as ir
from onnx_ir import Node, Value

from ..ops.builder import Builder
from ..ops.table import EPILOGUE_OPS, NEIGHBOUR_OPS, OPS
from .applying import add_op, explain, insert, set_input
from .matching import made_by, named_inputs
from .shapes import counts_rows


def sort_for_neighbours(graph: ir.Graph) -> None:
    """Put one `SortEdges` before the neighbour ops that share their edges."""
    users: dict[tuple[Value, Value, Value], list[Node]] = defaultdict(list)
    for node in graph:
        if node.op_type in NEIGHBOUR_OPS or node.op_type in EPILOGUE_OPS:
            inputs = named_inputs(node)
            if counts_rows(inputs["count"], inputs["x"]):
                users[inputs["source"], inputs["target"], inputs["count"]].append(node)

    for (source, target, count), candidates in users.items():
        # Reordering per-edge values for just one op would cost as much as its own sort.
        uses = Counter(value for node in candidates for value in _per_edge_inputs(node).values())
        nodes = [
            node
            for node in candidates
            if all(uses[value] > 1 for value in _per_edge_inputs(node).values())
        ]
        if len(nodes) < 2:
            continue
        op = Builder()
        results = add_op(op, "SortEdges", source=source, target=target, count=count)
        for value in results:
            value.shape, value.type = source.shape, source.type
        sorted_source, sorted_target, order = results
        for node in nodes:
            set_input(node, "source", sorted_source)
            set_input(node, "target", sorted_target)
            for name, value in _per_edge_inputs(node).items():
                set_input(node, name, _reordered(op, value, order))
        insert(nodes[0], op)


def sort_for_gates(graph: ir.Graph) -> None:
    """Put one `SortEdges` before a stack of GatedGCN layers. Edge states then stay sorted."""
    users: dict[Value, list[Node]] = defaultdict(list)
    for node in graph:
        if node.op_type in ("GatedNodes", "GatedLayer"):
            users[named_inputs(node)["edge_index"]].append(node)

    for edge_index, nodes in users.items():
        if len(nodes) < 2:
            continue
        states = [value for node in nodes for value in node.outputs[1:]]
        own_uses = {
            (node, OPS[node.op_type].position(name))
            for node in nodes
            for name in _per_edge_inputs(node)
        }
        if any(
            state.is_graph_output() or not own_uses.issuperset(state.uses()) for state in states
        ):
            explain("sort_for_gates", nodes[0], "edge states are read outside the stack")
            continue
        op = Builder()
        source, target, order = add_op(
            op,
            "SortEdges",
            source=op.Gather(edge_index, 0),
            target=op.Gather(edge_index, 1),
            count=op.Gather(op.Shape(named_inputs(nodes[0])["maps"]), 0),
        )
        sorted_edges = op.Concat(op.Unsqueeze(source, [0]), op.Unsqueeze(target, [0]), axis=0)
        sorted_edges.shape, sorted_edges.type = edge_index.shape, edge_index.type
        for node in nodes:
            set_input(node, "edge_index", sorted_edges)
            for name, value in _per_edge_inputs(node).items():
                if value not in states:
                    set_input(node, name, _reordered(op, value, order))
        insert(nodes[0], op)


def _per_edge_inputs(node: Node) -> dict[str, Value]:
    inputs = named_inputs(node)
    return {
        argument.name: inputs[argument.name]
        for argument in OPS[node.op_type].arguments
        if argument.is_per_edge
    }


def _reordered(op: Builder, value: Value, order: Value) -> Value:
    """Return `value[order]`. If a `Linear` embeds it, reorder that one's narrower input instead."""
    if embedding := made_by(value, "Linear"):
        inputs = named_inputs(embedding)
        (result,) = add_op(op, "Linear", **inputs | {"x": _reordered(op, inputs["x"], order)})
    else:
        result = op.Gather(value, order)
    result.shape, result.type = value.shape, value.type
    return result
