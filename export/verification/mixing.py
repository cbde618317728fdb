"""Reads from a traced program whether it mixes the graphs of a batch.

Each value is given a `Kind`, which says how it changes when other graphs join the batch. A program
keeps graphs apart if all its outputs are `OWN`. Arithmetic on positions is taken on trust where it
could be sound, as in `to_dense_batch`; the trial in `batch_independence.py` covers that.
"""

import operator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx import Node

from ...graphs.schema import Role
from ..errors import line_of
from ..inputs.signature import Signature
from ..tracing.torch_private import OpOverload, tree_leaves
from .aten_nodes import (
    INDEXED_ALONG_A_DIM,
    INDEXED_BY_A_LIST,
    arguments_of,
    indices_of,
    is_integer,
    op_name,
    value_operands,
)


class Kind(IntEnum):
    OWN = 0  # Each graph's part is what it would be alone.
    COUNT = 1  # An integer that describes the whole batch, such as its number of nodes.
    POSITION = 2  # Integers that depend on where a graph lies in the batch, as `edge_index` does.
    MIXED = 3  # It depends on the other graphs.


@dataclass(frozen=True)
class _State:
    """A value's kind, and the op that made it so with what that op does."""

    kind: Kind = Kind.OWN
    node: Node | None = None
    deed: str = ""


_OWN = _State()
# These have a `dim`, or lose an axis, and yet compute nothing along it.
_REARRANGING = {
    *("view", "unsafe_view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "permute"),
    *("transpose", "cat", "stack", "slice", "slice_scatter", "narrow", "split", "split_with_sizes"),
    *("repeat_interleave", "diagonal", "nonzero", "masked_select", "masked_scatter"),
}
_MAXIMA = {"max", "amax"}
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
# A position is never negative, so these tell it from a filler of -1 wherever its graph lies.
_TESTS_FOR_FILLER = {("ge", 0), ("lt", 0), ("gt", -1), ("le", -1), ("eq", -1), ("ne", -1)}


def _input_state(role: Role, targets: tuple[str | int, ...]) -> _State:
    if role is Role.SIZE:
        return _State(Kind.COUNT)
    is_shifted = role not in (Role.VALUES, Role.COUNTS) and any(isinstance(t, str) for t in targets)
    return _State(Kind.POSITION) if is_shifted else _OWN


class Mixing:
    """The kind of every value in a program.

    Attributes:
        crossings: The ops that reduce, sort or scan across the rows of all graphs.
    """

    def __init__(self, program: ExportedProgram, signature: Signature) -> None:
        self.crossings: set[Node] = set()
        self._outputs = program.graph_signature.user_outputs
        self._states: dict[Node, _State] = {}
        # The sizes that graphs are padded to. An axis of such a size lies within one graph.
        self._paddings: set[Any] = set()
        self._largest_counts: set[Node] = set()
        specs = dict(
            zip(program.graph_signature.user_inputs, signature.specs.values(), strict=True)
        )
        for node in program.graph.nodes:
            if node.name in specs:
                self._states[node] = _input_state(specs[node.name].role, specs[node.name].indexes)
            elif node.op == "call_function":
                self._states[node] = self._state_of(node)

    def first_fault(self) -> str | None:
        """Return where one graph's answer comes to depend on the others, if it plainly does."""
        for node, state in self._states.items():
            if node.name in self._outputs and state.kind is not Kind.OWN:
                culprit = state.node or node
                deed = state.deed or "returns positions or counts of the whole batch"
                return f"{culprit.target} {deed}{line_of(culprit.stack_trace or '')}"
        return None

    def _state_of(self, node: Node) -> _State:
        """Return how a node's result depends on the other graphs of the batch."""
        name = op_name(node)
        operands = list(value_operands(node))
        states = [self._states.get(operand, _OWN) for operand in operands]
        worst = max(states, key=lambda state: (state.kind, state.node is not None), default=_OWN)
        if name in ("sym_size", "sym_numel"):
            return _State(Kind.COUNT) if self._spans_graphs(node.meta["val"]) else _OWN
        if not self._largest_counts.isdisjoint(operands) and self._is_padding(node):
            return _State(Kind.COUNT, worst.node, worst.deed)
        if worst.kind is Kind.MIXED:
            return worst
        if node.target is operator.getitem:
            return self._after_crossing(node, worst) if worst.deed else self._typed(node, worst)
        if name == "arange":
            return _State(Kind.POSITION) if self.spanning_dims(node) else _OWN
        if not isinstance(node.target, OpOverload):  # Python's arithmetic on sizes.
            return worst
        if name == "neighbour_search" and sum(s.kind is Kind.POSITION for s in states) < 2:
            return _State(Kind.MIXED, node, "searches among the points of all graphs: pass `batch`")
        if node.target.namespace != "aten":  # Ours, and those of PyG's libraries, go by an index.
            return _State(Kind.POSITION) if is_integer(node) else _OWN
        if self._crosses_graphs(name, node, operands):
            self.crossings.add(node)
            if name in _MAXIMA and worst.kind is Kind.OWN:
                self._largest_counts.add(node)
            deed = "works across the rows of all graphs, and not graph by graph"
            return self._after_crossing(node, _State(worst.kind, node, deed))
        if indices := list(indices_of(name, node)):
            return self._indexed(node, indices, operands)
        return self._combined(name, node, states, worst)

    def _after_crossing(self, node: Node, cause: _State) -> _State:
        """Return the state of a result that was computed across graphs.

        A float is mixed. Integers that were summed or sorted may yet serve as offsets or sizes.
        """
        if isinstance(node.meta.get("val"), list | tuple):
            return _State(Kind.POSITION, cause.node, cause.deed)
        if not is_integer(node):
            return _State(Kind.MIXED, cause.node, cause.deed)
        kind = Kind.POSITION if self.spanning_dims(node) else Kind.COUNT
        return _State(kind, cause.node, cause.deed)

    def _typed(self, node: Node, state: _State) -> _State:
        """Return `state`, or a mixed one if a position or a count is no longer an integer."""
        is_number = not isinstance(node.meta.get("val"), Tensor)
        if state.kind is Kind.OWN or is_number or is_integer(node):
            return state
        if state.node is not None:
            return _State(Kind.MIXED, state.node, state.deed)
        what = "a count" if state.kind is Kind.COUNT else "a position"
        return _State(Kind.MIXED, node, f"computes with {what} in the whole batch")

    def _combined(self, name: str, node: Node, states: list[_State], worst: _State) -> _State:
        kinds = [state.kind for state in states]
        if kinds == [Kind.POSITION, Kind.POSITION] and name in (*_COMPARISONS, "sub", "isin"):
            return _OWN  # Both are shifted alike.
        if kinds == [Kind.POSITION, Kind.COUNT] and name in ("lt", "ge") and states[1].node is None:
            return _OWN  # A check against the end of the axis.
        if kinds == [Kind.OWN, Kind.COUNT] and name in ("lt", "ge") and self._pads(node.args[1]):
            return _OWN  # The same check, against the end of a padded graph.
        tests_for_filler = name in _COMPARISONS and (name, node.args[1]) in _TESTS_FOR_FILLER
        if tests_for_filler and kinds == [Kind.POSITION] and worst.node is None:
            return _OWN
        if worst.kind is Kind.COUNT and self.spanning_dims(node):
            worst = _State(Kind.POSITION, worst.node, worst.deed)
        return self._typed(node, worst)

    def _indexed(self, node: Node, indices: list[tuple[int, Node]], operands: list[Node]) -> _State:
        """Return the state of an indexed result.

        A position must point along an axis that spans the graphs, and nothing else may.
        """
        spanning = self.spanning_dims(node.all_input_nodes[0])
        for dim, index in indices:
            state = self._states.get(index, _OWN)
            length = node.all_input_nodes[0].meta["val"].shape[dim]
            if dim in spanning and state.kind is Kind.OWN and self.spanning_dims(index):
                return _State(Kind.MIXED, node, "picks rows of the whole batch by a feature")
            if isinstance(length, int) and length > 2 and state.kind is not Kind.OWN:
                deed = "looks up a position or count of the whole batch in a fixed table"
                return _State(Kind.MIXED, state.node or node, state.deed or deed)
        used = {index for _, index in indices}
        data = [self._states.get(operand, _OWN) for operand in operands if operand not in used]
        return self._typed(node, max(data, key=lambda state: state.kind, default=_OWN))

    def _crosses_graphs(self, name: str, node: Node, operands: list[Node]) -> bool:
        """Return whether an op reduces, sorts or scans along an axis that spans the graphs."""
        if name in _REARRANGING or not operands:
            return False
        own = len(self.spanning_dims(node))
        is_indexed = name in INDEXED_ALONG_A_DIM | INDEXED_BY_A_LIST
        if own < max(len(self.spanning_dims(operand)) for operand in operands):
            return not (is_indexed and own)
        if is_indexed or not isinstance(first := operands[0].meta.get("val"), Tensor):
            return False
        dims = tree_leaves(
            [value for key, value in arguments_of(node) if key.name in ("dim", "dims")]
        )
        along = {dim % max(first.dim(), 1) for dim in dims if isinstance(dim, int)}
        return bool(along & self.spanning_dims(operands[0]))

    def _is_padding(self, node: Node) -> bool:
        """Follow the size of the largest graph until it is taken out of its tensor, and note it."""
        value = node.meta.get("val")
        if isinstance(value, torch.SymInt):
            self._paddings |= value.node.expr.free_symbols
            return True
        if isinstance(value, torch.SymFloat) or (isinstance(value, Tensor) and value.dim() == 0):
            self._largest_counts.add(node)
        return False

    def _pads(self, node: Any) -> bool:
        value = node.meta.get("val")
        return isinstance(value, torch.SymInt) and not self._spans_graphs(value)

    def spanning_dims(self, node: Node) -> set[int]:
        tensors = [leaf for leaf in tree_leaves(node.meta.get("val")) if isinstance(leaf, Tensor)]
        shape = tensors[0].shape if tensors else ()
        return {dim for dim, size in enumerate(shape) if self._spans_graphs(size)}

    def _spans_graphs(self, size: Any) -> bool:
        return isinstance(size, torch.SymInt) and bool(size.node.expr.free_symbols - self._paddings)
