"""Sorts the edges once for all the ops that would otherwise each sort them."""

from collections import Counter, defaultdict

import onnx_ir as ir
from onnx_ir import Node, Value

from ..ops import FINISHED_OPS, NEIGHBOUR_OPS
from ..ops.builder import Builder
from .matching import counts_rows, inputs_of, insert, made_by, ours

# Which inputs have a row for each edge.
_BY_EDGE = {
    "WeightedNeighbourSum": [4],
    "AttentionSum": [4],
    "SourceAttentionSum": [5],
    "GatedNodes": [1],
    "GatedLayer": [1, 7],
}


def sort_for_neighbours(graph: ir.Graph) -> None:
    """Leaves out an op with its own values for each edge: to reorder them costs what is saved."""
    groups = defaultdict(list)
    for node in graph:
        if node.op_type in (*NEIGHBOUR_OPS, *FINISHED_OPS):
            x, source, target, count, *_ = inputs_of(node)
            if counts_rows(count, x):
                groups[source, target, count].append(node)
    for edges, nodes in groups.items():
        uses = Counter(value for node in nodes for _, value in _by_edge(node))
        nodes = [node for node in nodes if all(uses[value] > 1 for _, value in _by_edge(node))]
        if len(nodes) > 1:
            source, target, order = ours(op := Builder(), "SortEdges", *edges)
            for value in (source, target, order):
                value.shape, value.type = edges[0].shape, edges[0].type
            for node in nodes:
                node.replace_input_with(1, source)
                node.replace_input_with(2, target)
                for at, value in _by_edge(node):
                    node.replace_input_with(at, _reordered(op, value, order))
            insert(nodes[0], op)


def sort_for_gates(graph: ir.Graph) -> None:
    """Edge states stay sorted from layer to layer, so this declines if anything else reads them."""
    groups = defaultdict(list)
    for node in graph:
        if node.op_type in ("GatedNodes", "GatedLayer"):
            groups[inputs_of(node)[3]].append(node)
    for edge_index, nodes in groups.items():
        states = [value for node in nodes for value in node.outputs[1:]]
        places = {(node, at) for node in nodes for at, _ in _by_edge(node)}
        shown = any(
            state.is_graph_output() or not places.issuperset(state.uses()) for state in states
        )
        if shown or len(nodes) < 2:
            continue
        op = Builder()
        count = op.Gather(op.Shape(inputs_of(nodes[0])[0]), 0)
        *ends, order = ours(
            op, "SortEdges", op.Gather(edge_index, 0), op.Gather(edge_index, 1), count
        )
        in_order = op.Concat(*(op.Unsqueeze(end, [0]) for end in ends), axis=0)
        in_order.shape, in_order.type = edge_index.shape, edge_index.type
        for node in nodes:
            node.replace_input_with(3, in_order)
            for at, value in _by_edge(node):
                if value not in states:
                    node.replace_input_with(at, _reordered(op, value, order))
        insert(nodes[0], op)


def _by_edge(node: Node) -> list[tuple[int, Value]]:
    return [(at, inputs_of(node)[at]) for at in _BY_EDGE.get(node.op_type, ())]


def _reordered(op: Builder, value: Value, order: Value) -> Value:
    """An embedding's input is narrower than its output, and so quicker to reorder."""
    if embedding := made_by(value, "Linear"):
        raw, *weights = inputs_of(embedding)
        (result,) = ours(op, "Linear", _reordered(op, raw, order), *weights)
    else:
        result = op.Gather(value, order)
    result.shape, result.type = value.shape, value.type
    return result
