"""Tells whether a branch only skips work that would change nothing.

Such a branch takes its short side in one special case: an empty tensor, a mask that picks nothing,
a batch of one graph. That case is brought about, and both sides must then give the same outputs.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx import Node

from ..inputs.signature import Dims, Tensors
from . import conditions, torch_private
from .branches import Kind
from .traces import FAILED, Change, Trace, ancestors, are_close

aten = torch.ops.aten

_COMPARISONS: dict[Any, Any] = {
    aten.eq.Scalar: sympy.Eq,
    aten.ne.Scalar: sympy.Ne,
    aten.gt.Scalar: sympy.Gt,
    aten.ge.Scalar: sympy.Ge,
    aten.lt.Scalar: sympy.Lt,
    aten.le.Scalar: sympy.Le,
}
_CASTS = ("reshape", "view", "to", "_to_copy", "detach", "alias")


@dataclass(frozen=True)
class SpecialCase:
    """Where a branch leaves its usual side."""

    is_taken: bool  # Whether the trace went the special way.
    changes: Sequence[Mapping[int, Change]]  # Ways that may bring the case about, for `Trace.run`.
    mask: int | None = None  # The identity of the mask that is tested, if one is.


def special_case(trace: Trace, number: int) -> SpecialCase | None:
    """Return the special case of a branch on values, or None if both of its sides are ordinary."""
    branch, marker = trace.branches[number], trace.markers[number]
    if branch.kind is Kind.SMALL_RESULT:
        sources = _sources_of_counts(marker)
        changes = [
            {trace.identity[node]: change}
            for node, axis in sources
            for change in (_FILLS if axis is None else _truncations(axis))
        ]
        return SpecialCase(not conditions.usual_value(branch.condition), changes)
    described = _as_condition_on_a_count(marker.all_input_nodes[0])
    if described is None:
        return None
    condition, source = described
    usual = conditions.usual_value(condition)
    if usual is None:
        return None
    identity = trace.identity[source]
    is_mask = source.meta["val"].dtype == torch.bool
    return SpecialCase(
        not usual, [{identity: fill} for fill in _FILLS], identity if is_mask else None
    )


def agree_in_special_case(
    usual: Trace, special: Trace, number: int, case: SpecialCase, example: Tensors
) -> bool:
    """Whether two traces that part at branch `number` give the same wherever `special` applies."""
    if case.mask is not None and not usual.uses(case.mask):
        return False  # Changing the mask would show nothing about the work that it guards.
    reached = False
    for changes in case.changes:
        expected, held = special.run(example.values(), changes)
        if held[number] is True and expected is not FAILED:
            reached = True
            if not are_close(usual.run(example.values(), changes)[0], expected):
                return False
    return reached


def small_inputs_that_differ(
    trace: Trace, count: str, size: int, run: Callable[[Tensors], Any], example: Tensors, dims: Dims
) -> Tensors | None:
    """Return inputs with `size` of `count` on which the trace and the module differ, or None."""
    for inputs in _shrunk(example, dims, count, size):
        try:
            expected = run(inputs)
        except Exception:  # Inputs that the module cannot take show nothing.
            continue
        return None if are_close(trace.run(inputs.values())[0], expected) else inputs
    return None


def _shrunk(example: Tensors, dims: Dims, count: str, size: int) -> Iterator[Tensors]:
    """Yield the example cut to `size` of `count`, each time with more done to keep it valid."""

    def cut(counts: set[str]) -> dict[str, Tensor]:
        inputs = dict(example)
        for name, axes in dims.items():
            for axis, what in axes.items():
                if what.removesuffix(" + 1") in counts:
                    length = min(size + what.endswith(" + 1"), inputs[name].size(axis))
                    inputs[name] = inputs[name].narrow(axis, 0, length).contiguous()
        return inputs

    def with_indices_at_zero(inputs: Tensors) -> Tensors:
        return {name: t if t.is_floating_point() else t * 0 for name, t in inputs.items()}

    counts = {what.removesuffix(" + 1") for axes in dims.values() for what in axes.values()}
    of_features = {
        w for n, axes in dims.items() if example[n].is_floating_point() for w in axes.values()
    }
    yield cut({count})
    yield with_indices_at_zero(cut({count}))
    yield cut({count} | (counts - of_features))
    yield with_indices_at_zero(cut(counts))


def _only_the_first(tensor: Tensor) -> Tensor:
    return (torch.arange(tensor.numel()) == 0).view(tensor.shape).to(tensor.dtype)


def _all_but_the_first(tensor: Tensor) -> Tensor:
    return (torch.arange(tensor.numel()) != 0).view(tensor.shape).to(tensor.dtype)


_FILLS: list[Change] = [torch.zeros_like, torch.ones_like, _only_the_first, _all_but_the_first]


def _truncations(axis: int) -> list[Change]:
    def keep(rows: int, tensor: Tensor) -> Tensor:
        return tensor.narrow(axis, 0, min(rows, tensor.size(axis)))

    return [partial(keep, 0), partial(keep, 1)]


def _sources_of_counts(marker: Node) -> list[tuple[Node, int | None]]:
    """Return the tensors that set the counts in a condition, each with the axis that it counts.

    The axis is None where the tensor's values set the count, as a mask's or a batch vector's do.
    """
    before = ancestors([marker])
    nodes = [node for node in marker.graph.nodes if node in before]
    question = next(n for n in reversed(nodes) if isinstance(n.meta.get("val"), torch.SymBool))
    sources: list[tuple[Node, int | None]] = []
    for symbol in torch_private.free_unbacked_symbols(question.meta["val"]):
        origin = next(node for node in nodes if _has_count(node.meta.get("val"), symbol))
        masks = [
            source
            for source in origin.all_input_nodes
            if getattr(source.meta.get("val"), "dtype", None) == torch.bool
        ]
        if origin.target in torch_private.READ_SCALAR:
            sources.append((_reduced_tensor(origin.all_input_nodes[0]), None))
        elif masks:
            sources.append((masks[-1], None))
        else:
            shape = origin.meta["val"].shape
            sources += [(origin, axis) for axis, n in enumerate(shape) if _has_count(n, symbol)]
    return sources


def _has_count(value: Any, symbol: sympy.Symbol) -> bool:
    is_countable = isinstance(value, Tensor | torch.SymInt)
    return is_countable and symbol in torch_private.free_unbacked_symbols(value)


def _name(node: Node) -> str:
    """Return an aten op's name without its overload."""
    return str(getattr(node.target, "__name__", "")).partition(".")[0]


def _reduced_tensor(scalar: Node) -> Node:
    """Return the tensor that a scalar sums up, as `batch` for `batch.max() + 1`."""
    while scalar.all_input_nodes and (scalar.meta["val"].dim() == 0 or _name(scalar) in _CASTS):
        scalar = scalar.all_input_nodes[0]
    return scalar


def _as_condition_on_a_count(node: Node) -> tuple[conditions.Condition, Node] | None:
    """Write a scalar such as `mask.any()` or `mask.sum() > 1` as a condition on one count.

    Return it, with the tensor whose values set that count, or None if it is no such condition.
    """
    count = sympy.Symbol("count", integer=True)
    if not node.all_input_nodes or not isinstance(node.meta.get("val"), Tensor | torch.SymBool):
        return None
    name, source = _name(node), node.all_input_nodes[0]
    if name in _CASTS or name in ("scalar_tensor", "item", "_local_scalar_dense"):
        return _as_condition_on_a_count(source)
    if name in ("logical_not", "bitwise_not", "sym_not") or node.target is operator.not_:
        inner = _as_condition_on_a_count(source)
        return inner and (sympy.Not(inner[0]), inner[1])
    if name in ("any", "all") and source.meta["val"].dtype == torch.bool:
        # For `all`, the count is of the entries that are False.
        return (count > 0 if name == "any" else sympy.Eq(count, 0)), source
    if _counts_a_mask(node):
        return count > 0, _reduced_tensor(node)
    if node.target in _COMPARISONS and isinstance(node.args[1], int):
        is_last_index = _name(source) == "max" and source.meta["val"].dtype == torch.int64
        if _counts_a_mask(source) or (is_last_index and node.args[1] == 0):
            return _COMPARISONS[node.target](count, node.args[1]), _reduced_tensor(source)
    return None


def _counts_a_mask(node: Node) -> bool:
    is_sum = _name(node) in ("sum", "count_nonzero")
    return is_sum and _reduced_tensor(node).meta["val"].dtype == torch.bool
