"""Chooses which nodes to fuse together."""

from dataclasses import dataclass, field

import onnx_ir as ir
from onnx_ir import Node, Value

from ..applying import Declined, explain
from ..matching import both_orders
from ..shapes import row_shape
from .lowering import REDUCTIONS, is_candidate, lower, lower_reduction, segments_of
from .program import Program


@dataclass(eq=False)
class _Group:
    """Nodes that become one. Sets of nodes are integers, with a bit for each node of the graph."""

    nodes: list[Node]
    members: int
    descendants: int = 0  # Every node of every group that needs this one's results.
    segments: tuple[Value, Value] | None = None  # The index and count of its reductions.
    # Nodes that need a result of this group complete, so they cannot join it.
    barred: int = 0
    successors: set[Node] = field(default_factory=set)


def groups_to_fuse(graph: ir.Graph) -> list[list[Node]]:
    """Return groups of row-wise nodes, each in graph order. A group comes before those it reads.

    A node joins its earliest reader's group if it can. So a value is computed just before it is
    needed, and is stored only if something outside the group needs it too. Afterwards each
    residual moves back to the group that computes its change.
    """
    nodes = list(graph)
    position = {node: number for number, node in enumerate(nodes)}
    operands = _row_operands_of_fusable_nodes(graph)
    outer_node = _outer_nodes(graph)
    group_of: dict[Node, _Group] = {}
    groups: set[_Group] = set()

    for node in reversed(nodes):
        group = group_of[node] = _Group([node], 1 << position[node])
        groups.add(group)
        is_reduction = node.op_type in REDUCTIONS
        if node in operands and is_reduction:
            group.segments = segments_of(node)
        readers = []
        for value in node.outputs:
            for user in value.consumers():
                reader = outer_node.get(user, user)
                group.successors.add(reader)
                group.descendants |= group_of[reader].members | group_of[reader].descendants
                # It must be read row by row at each of its uses, and not as a table, say.
                by_rows = operands.get(reader, []).count(value) == reader.inputs.count(value)
                if node in operands and not is_reduction and reader is user and by_rows:
                    readers.append(reader)
                else:
                    group.barred |= 1 << position[reader]
        for reader in sorted(readers, key=position.__getitem__):
            other = group_of[reader]
            if other is not group and _can_merge(group, other, group_of):
                groups.remove(group)
                _merge(group, other, group_of, groups)
                group = other

    fusable = [group for group in groups if group.nodes[0] in operands]
    fusable.sort(key=lambda group: (group.descendants.bit_count(), group.members))
    for node in nodes:
        if node in operands and (earlier := _group_with_operands(node, operands, group_of)):
            group_of[node].nodes.remove(node)
            earlier.nodes.append(node)
            group_of[node] = earlier
    return [sorted(group.nodes, key=position.__getitem__) for group in fusable if group.nodes]


def _group_with_operands(
    node: Node, operands: dict[Node, list[Value]], group_of: dict[Node, _Group]
) -> _Group | None:
    """Return an earlier group that has both operands of `node`, and would store one just for it.

    That is a residual, `state + change`. Done there, only the new state leaves the cache.
    """
    if node.op_type not in ("Add", "Sub", "Mul") or len(set(operands[node])) != 2:
        return None
    for change, state in both_orders(node):
        producer = change.producer()
        if producer is None or producer not in operands:
            continue
        if producer.op_type in REDUCTIONS or change.is_graph_output():
            continue
        group = group_of[producer]
        if group is group_of[node] or row_shape(change) != row_shape(node.outputs[0]):
            continue
        is_only_for_node = all(
            reader is node or group_of.get(reader) is group for reader in change.consumers()
        )
        has_state = any(
            group_of.get(reader) is group and state in operands[reader]
            for reader in state.consumers()
        )
        if is_only_for_node and has_state:
            return group
    return None


def _can_merge(first: _Group, second: _Group, group_of: dict[Node, _Group]) -> bool:
    """Return whether two groups can be one node, given that `second` reads rows of `first`."""
    if first.barred & second.members:
        return False
    if first.segments and second.segments and first.segments != second.segments:
        return False
    between = {group_of[node] for node in first.successors} - {first, second}
    return not any(group.descendants & second.members for group in between)


def _merge(
    first: _Group, second: _Group, group_of: dict[Node, _Group], groups: set[_Group]
) -> None:
    """Move the nodes of `first` into `second`."""
    second.nodes += first.nodes
    second.members |= first.members
    second.descendants = (first.descendants | second.descendants) & ~second.members
    second.barred |= first.barred
    second.successors |= first.successors
    second.segments = first.segments or second.segments
    group_of.update(dict.fromkeys(first.nodes, second))
    reached = second.members | second.descendants
    for group in groups:
        if group.descendants & second.members:
            group.descendants |= reached


def _row_operands_of_fusable_nodes(graph: ir.Graph) -> dict[Node, list[Value]]:
    """Try each node in a program of its own, and return the inputs that it reads row by row."""
    operands = {}
    varying = set(graph.inputs)  # onnxruntime computes all other values once, as it loads the file.
    for node in graph:
        if varying.isdisjoint(node.inputs):
            continue
        varying.update(node.outputs)
        if not is_candidate(node):
            continue
        program = Program()
        try:
            if node.op_type in REDUCTIONS:
                lower_reduction(program, node)
            elif not lower(program, node):
                continue
        except Declined as reason:
            explain("fuse_rows", node, reason)
            continue
        finally:
            program.op.discard()
        if program.row_operands:
            operands[node] = program.row_operands
    return operands


def _outer_nodes(graph: ir.Graph) -> dict[Node, Node]:
    """Return, for each node inside an If or a Loop, the node of `graph` that holds it."""
    return {
        inner: node
        for node in graph
        for attribute in node.attributes.values()
        if attribute.type == ir.AttributeType.GRAPH
        for inner in attribute.as_graph().all_nodes()
    }
