"""Checks that a file makes while it runs, for inputs on which torch would raise.

ONNX has no assertion, but onnxruntime's CPU `Gather` fails on an index that is out of range, and
reports the node's name and that index. So a check is a `Gather` whose name holds the message.
`runtime.model` turns the failure into an `InputError`.
"""

from typing import Any

import onnx_ir as ir
from onnx_ir import DataType, Value
from torch.fx import Node

from ..ops.builder import Builder
from .aten.table import find_ops
from .nodes import cast, constant, op

ASSERTIONS = find_ops(
    "_assert_async _assert_async.msg _assert_scalar _assert_tensor_metadata"
    " sym_constrain_range sym_constrain_range_for_size"
)
_PREFIX = "InputError"
# torch writes this for what it assumed of a size while it traced. Those are not the user's.
_TORCHS_OWN = "Runtime assertion failed for expression"


def _named(value: Value, message: str) -> Value:
    check: Any = value.producer()
    one_line = " ".join(message.replace("'", '"').split())
    check.name = f"{_PREFIX}: {one_line}"
    return value


def checked_category(index: Value, size: Value | int, owner: str) -> Value:
    """Return the int64 `index`. The run fails if any of it is negative, or is `size` or more."""
    # Gather would count a small negative index from the end, so it is moved out of range.
    shifted = op.Where(op.Less(index, 0), op.Sub(index, size), index)
    checked = _named(
        op.Gather(op.Range(0, size, 1), shifted),
        f"category {{value}} is not among the {{size}} of {owner}",
    )
    checked.shape = index.shape
    return checked


def zeros_unless(is_bad: Value, message: str) -> Value:
    """Return int64 zeros in the shape of `is_bad`. The run fails if any of it is true."""
    return _named(op.Gather(constant([0]), cast(is_bad, DataType.INT64)), message)


def translate_assertion(node: Node, condition: Any, *rest: Any) -> list[Value]:
    """Return the scalar that checks an assertion of the user's, and nothing for one of torch's."""
    name = str(node.target)
    if not isinstance(condition, Value) or not ("_async" in name or "_scalar" in name):
        return []
    message = rest[0] if rest else "an assertion in the model does not hold"
    if message.startswith(_TORCHS_OWN):
        return []
    holds = op.Reshape(cast(condition, DataType.BOOL), constant([]))
    check = zeros_unless(op.Not(holds), message)
    check.name, check.shape = f"{node.name}_check", ir.Shape([])
    return [check]


def attach_assertions(model: ir.Model, output_count: int) -> None:
    """Make the first output depend on the assertions, which follow the real outputs until now."""
    graph = model.graph
    if len(graph.outputs) == output_count:
        return
    build, first = Builder(), graph.outputs[0]
    shape = build.Shape(first)
    while len(graph.outputs) > output_count:
        shape = build.Add(shape, graph.outputs.pop())
    checked = build.Reshape(first, shape, allowzero=1)
    checked.shape, checked.type = first.shape, first.type
    name, first.name = first.name, f"{first.name}_unchecked"
    checked.name = name
    graph.extend(build.nodes)
    graph.outputs[0] = checked


def number_checks(model: ir.Model) -> None:
    """Give each check a number, as no two nodes may have the same name."""
    checks = [node for node in model.graph.all_nodes() if (node.name or "").startswith(_PREFIX)]
    for number, check in enumerate(checks):
        check.name = f"{_PREFIX} {number}:{str(check.name).partition(':')[2]}"
