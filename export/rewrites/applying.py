"""What a rewrite rule is, and how its result is put into the graph."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import onnx_ir as ir
from onnx_ir import Node, Value
from onnx_ir.passes import common as passes

from ..ops import OPS
from ..ops.builder import DOMAIN, Builder

# A rule takes a node, builds new nodes, and returns the replacement for the node's first output.
# To replace every output, it returns a tuple of values that it has built.
# It returns None if its pattern is not there, and raises `Declined` if it is there but must stay.
Rule = Callable[[Node, Builder], Value | tuple[Value, ...] | None]


class Declined(Exception):
    """A rule found its pattern but cannot rewrite it. The message says why."""


def explain(rule: str, node: Node, reason: object) -> None:
    """Print why a rule left a node as it was, if `GNNSERVE_DEBUG` is set."""
    if os.environ.get("GNNSERVE_DEBUG", "0") not in ("", "0"):
        # Not a log record, because export switches logging off to silence torch's exporter.
        print(f"{rule} declined {node.op_type} {node.outputs[0].name}: {reason}", file=sys.stderr)


def apply(model: ir.Model, *rules: Rule) -> None:
    """Apply each rule in turn to every node of the graph."""
    for rule in rules:
        changed = False
        for node in list(model.graph):
            op = Builder()
            try:
                result = rule(node, op)
            except Declined as reason:
                explain(rule.__name__, node, reason)
                result = None
            if result is None:
                op.discard()
            elif isinstance(result, tuple):
                insert(node, op)
                for old, new in zip(node.outputs, result, strict=True):
                    take_over(old, new)
                changed = True
            else:
                changed |= replace(node, op, result)
        if changed:
            clean_up(model)


def clean_up(model: ir.Model) -> None:
    """Remove dead and repeated nodes. Rules count a value's uses, so those would mislead them."""
    model.graph.sort()
    passes.RemoveUnusedNodesPass()(model)
    passes.CommonSubexpressionEliminationPass()(model)


def replace(node: Node, op: Builder, result: Value) -> bool:
    """Use `result` in place of the node's first output. Return whether that was possible."""
    old = node.outputs[0]
    if result.producer() in op.nodes:
        insert(node, op)
        take_over(old, result)
    elif old.is_graph_output():
        return False  # It would lose its name.
    else:
        ir.convenience.replace_all_uses_with(old, result)
    return True


def take_over(old: Value, new: Value) -> None:
    """Give `new` the uses of `old`, and its name, which traces a mismatch to a user's line."""
    new.name, old.name = old.name, f"{old.name}_replaced"
    if old.shape is not None:
        new.shape = old.shape
    new.type = old.type or new.type
    ir.convenience.replace_all_uses_with(old, new, replace_graph_outputs=True)


def insert(node: Node, op: Builder) -> None:
    """Put the built nodes before `node`, as coming from the same line of the user's code."""
    for new in op.nodes:
        new.meta["node"] = node.meta.get("node")
    if op.nodes:
        node.prepend(op.nodes)


def add_op(op: Builder, name: str, /, **inputs: Any) -> Sequence[Value]:
    """Build one of our ops from inputs named as in the table of ops, and return its outputs."""
    names = [argument.name for argument in OPS[name].arguments]
    assert set(names) == set(inputs), f"{name} takes {names}, not {list(inputs)}"
    ordered = [inputs[argument] for argument in names]
    return op.node(name, *ordered, domain=DOMAIN, outputs=len(OPS[name].results)).outputs


def set_input(node: Node, name: str, value: Value) -> None:
    """Replace the input called `name` of one of our ops."""
    node.replace_input_with(OPS[node.op_type].position(name), value)
