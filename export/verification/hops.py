"""Reads from a traced program how many hops of the graph a node's answer depends on.

A gather by an edge's source moves what a node sees onto that edge. A scatter by its target moves
that on to the next node, one hop further. Counting degrees is such a scatter too, which is why a
GCN of two layers sees three hops.

A cut numbers its nodes anew. So a result that depends on the numbers themselves, as
`source < target` does, is taken to see the whole graph.
"""

import operator
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce
from typing import Any

from torch import SymInt
from torch.export import ExportedProgram
from torch.fx import Node

from ...graphs import TensorSpec
from ...graphs.schema import PAIRS, Role
from ...runtime.metadata import ReceptiveField
from ..inputs.signature import Signature
from .aten_nodes import indices_of, is_integer, op_name, value_operands
from .mixing import Mixing

_GATHERS = {"index", "unsafe_index", "index_select", "gather", "embedding"}
# An index that goes through one of these is still the same end of its edges.
_KEEPS_ENDS = {
    *("view", "unsafe_view", "reshape", "expand", "unsqueeze", "squeeze", "repeat", "clone"),
    *("to_copy", "alias", "detach", "contiguous", "cat", "slice"),
}
_SEGMENT_OPS = {"segment_sum", "segment_mean", "segment_max", "segment_variance"}


class End(Enum):
    """What the entries of an index name."""

    SOURCE = auto()
    TARGET = auto()
    EITHER = auto()  # Sources and targets mixed, as when reverse edges are added.
    LOOP = auto()  # The one node of a self-loop.
    PAIR = auto()  # An end of a pair that is to be scored.
    ROW = auto()  # The row that the entry was made from, as `nonzero` gives.


@dataclass(frozen=True)
class _Reach:
    """How many hops a row depends on: from its own node, or from the two ends of its edge."""

    node: int = 0
    source: int = 0
    target: int = 0
    directions: frozenset[str] = frozenset()
    whole_graph: bool = False

    def __or__(self, other: "_Reach") -> "_Reach":
        return _Reach(
            max(self.node, other.node),
            max(self.source, other.source),
            max(self.target, other.target),
            self.directions | other.directions,
            self.whole_graph or other.whole_graph,
        )

    def gathered(self, end: End | None) -> "_Reach":
        """Return the reach of these rows of nodes, once each edge has taken that of its `end`."""
        if end in (End.SOURCE, End.TARGET, End.EITHER):
            source = 0 if end is End.TARGET else self.node
            target = 0 if end is End.SOURCE else self.node
            is_of_nodes = self.source == self.target == 0
            return _Reach(0, source, target, self.directions, self.whole_graph or not is_of_nodes)
        return _WHOLE_GRAPH if end is None else self

    def scattered(self, end: End | None) -> "_Reach":
        """Return the reach of these rows of edges, once each is reduced into its `end`."""
        if end is End.ROW:
            return self
        if end is End.EITHER:
            return self.scattered(End.SOURCE) | self.scattered(End.TARGET)
        if end is End.TARGET:
            hops, directions = max(self.source + 1, self.target), {"in"}
        elif end is End.SOURCE:
            hops, directions = max(self.target + 1, self.source), {"out"}
        elif end is End.LOOP:
            hops, directions = max(self.source, self.target, 1), set()
        else:
            return _WHOLE_GRAPH
        return _Reach(max(hops, self.node), 0, 0, self.directions | directions, self.whole_graph)


_NOTHING = _Reach()
_WHOLE_GRAPH = _Reach(whole_graph=True)


def count_hops(
    program: ExportedProgram, signature: Signature, mixing: Mixing
) -> ReceptiveField | None:
    """Return how far the outputs see, or None if that is the whole graph or cannot be told."""
    analysis = _Analysis(mixing)
    specs = dict(zip(program.graph_signature.user_inputs, signature.specs.values(), strict=True))
    total = _NOTHING
    for node in program.graph.nodes:
        if node.name in specs:
            analysis.start(node, specs[node.name])
        elif node.op == "call_function":
            analysis.follow(node)
        if node.name in program.graph_signature.user_outputs:
            total |= analysis.reach_of(node)
    if total.whole_graph:
        return None
    direction: Any = "both" if len(total.directions) > 1 else min(total.directions, default="in")
    return ReceptiveField(max(total.node, total.source, total.target), direction)


class _Analysis:
    def __init__(self, mixing: Mixing) -> None:
        self._mixing = mixing
        self._reaches: dict[Node, _Reach] = {}
        self._parts: dict[Node, tuple[_Reach, ...]] = {}  # For an op with several results.
        self._ends: dict[Node, tuple[End, ...]] = {}  # For an index: one end, or one for each row.
        self._marks_loops: dict[Node, bool] = {}  # For a mask of the loops, or of the other edges.

    def start(self, node: Node, spec: TensorSpec) -> None:
        if spec.role is Role.INDEX and len(spec.indexes) == 2:
            is_pairs = str(spec.shape[1]).endswith(PAIRS)
            self._ends[node] = (End.PAIR,) if is_pairs else (End.SOURCE, End.TARGET)
        elif spec.role is not Role.VALUES:
            self._reaches[node] = _WHOLE_GRAPH

    def reach_of(self, node: Any) -> _Reach:
        return self._reaches.get(node, _NOTHING)

    def follow(self, node: Node) -> None:
        name = op_name(node)
        if name.startswith("sym_"):
            return
        operands = list(value_operands(node))
        self._reaches[node] = self._reach(name, node, operands)
        if ends := self._ends_of(name, node, operands):
            self._ends[node] = ends
        elif self._reads_numbering(name, node, operands):
            self._reaches[node] = _WHOLE_GRAPH
        if name in ("eq", "ne") and {self._end(o) for o in operands} == {End.SOURCE, End.TARGET}:
            self._marks_loops[node] = name == "eq"
        elif name in ("bitwise_not", "logical_not") and operands[0] in self._marks_loops:
            self._marks_loops[node] = not self._marks_loops[operands[0]]

    def _reads_numbering(self, name: str, node: Node, operands: list[Node]) -> bool:
        """Whether an op does more with rows' numbers than index by them, or test for equality."""
        if name in ("eq", "ne") or getattr(node.target, "namespace", "") != "aten":
            return False
        indices = [index for _, index in indices_of(name, node)]
        return any(operand in self._ends and operand not in indices for operand in operands)

    def _end(self, index: Any) -> End | None:
        ends = self._ends.get(index, ())
        return ends[0] if len(ends) == 1 else End.EITHER if ends else None

    def _together(self, nodes: Any) -> _Reach:
        return reduce(operator.or_, map(self.reach_of, nodes), _NOTHING)

    def _reach(self, name: str, node: Node, operands: list[Node]) -> _Reach:
        args: Any = node.args
        if node in self._mixing.crossings:
            return _WHOLE_GRAPH
        if node.target is operator.getitem and args[0] in self._parts:
            return self._parts[args[0]][args[1]]
        if name and getattr(node.target, "namespace", "") != "aten":
            return self._zoo_op(name, node)
        along_rows = [
            i for dim, i in indices_of(name, node) if dim in self._mixing.spanning_dims(args[0])
        ]
        if not along_rows:
            return self._together(operands)
        if len(along_rows) > 1:
            return _WHOLE_GRAPH
        (index,) = along_rows
        if name in _GATHERS:
            return self.reach_of(args[0]).gathered(self._end(index)) | self.reach_of(index)
        rows = self._together(operand for operand in operands if operand is not args[0])
        return rows.scattered(self._end(index)) | self.reach_of(args[0])

    def _zoo_op(self, name: str, node: Node) -> _Reach:
        args: Any = node.args
        first = self.reach_of(args[0])
        if name in _SEGMENT_OPS:
            return (first | self.reach_of(args[1])).scattered(self._end(args[1]))
        if name == "segment_softmax":
            rows, end = first | self.reach_of(args[1]), self._end(args[1])
            return rows.scattered(end).gathered(end) | rows
        if name == "propagate":
            messages = first.gathered(self._end(args[1])) | self._together(args[1:4])
            return messages.scattered(self._end(args[2]))
        if name == "gated_aggregate" and self._ends.get(args[5]) == (End.SOURCE, End.TARGET):
            own, message, at_target, at_source, edge, index = map(self.reach_of, args)
            edges = edge | index | at_target.gathered(End.TARGET) | at_source.gathered(End.SOURCE)
            nodes = own | (edges | message.gathered(End.SOURCE)).scattered(End.TARGET)
            self._parts[node] = (nodes, edges)
            return nodes | edges
        if name == "mix_norms" and self._ends.get(args[1]) == (End.SOURCE, End.TARGET):
            on_edges, _, adjacency, graph = args[4:8]
            if graph is None and adjacency is None:
                return first
            if graph is None and on_edges:
                return first | first.scattered(End.TARGET).gathered(End.TARGET)
            if graph is None:
                return first | first.gathered(End.SOURCE).scattered(End.TARGET)
        return _WHOLE_GRAPH

    def _ends_of(self, name: str, node: Node, operands: list[Node]) -> tuple[End, ...]:
        """Return which ends of the edges an integer result holds, if that is known."""
        args: Any = node.args
        if name == "nonzero":
            return (End.ROW,)
        if name == "arange":
            return (End.LOOP,) if self._mixing.spanning_dims(node) else ()
        known = [self._ends[operand] for operand in operands if operand in self._ends]
        if not known or node in self._mixing.crossings:
            return ()
        if name == "unbind" or (node.target is operator.getitem and len(known[0]) == 1):
            return known[0]
        if not is_integer(node):
            return ()
        by_row = len(known[0]) > 1
        if node.target is operator.getitem:
            return (known[0][args[1]],)
        if name == "select":
            return (known[0][args[2]],) if by_row else known[0]
        if name == "slice" and by_row and len(args) > 1 and args[1] == 0:
            return known[0][slice(*args[2:])] if len(args) > 3 else ()
        if name == "flip":
            return known[0][::-1] if by_row and list(args[1]) == [0] else ()
        if name == "stack" or (
            name == "cat" and node.meta["val"].dim() == 2 and args[1:] in ((), (0,))
        ):
            rows = tuple(end for ends in known for end in ends)
            return rows if len(rows) == node.meta["val"].shape[0] == 2 else ()
        if name in _GATHERS and args[0] in self._ends:
            selects_loops = any(self._marks_loops.get(operand) for operand in operands)
            return (End.LOOP,) if selects_loops else self._ends[args[0]]
        if name in ("add", "sub"):  # Types that are put in one table are shifted by their counts.
            is_count = isinstance(args[1], Node) and isinstance(args[1].meta["val"], SymInt)
            return known[0] if is_count else ()
        if name in _KEEPS_ENDS and len(known) == (len(operands) if name == "cat" else 1):
            return reduce(_joined, known)
        return ()


def _joined(first: tuple[End, ...], second: tuple[End, ...]) -> tuple[End, ...]:
    """Return the ends of two indices that are put one after the other. Self-loops fit any."""
    if first == second or second == (End.LOOP,):
        return first
    if first == (End.LOOP,):
        return second
    are_ends = {*first, *second} <= {End.SOURCE, End.TARGET, End.EITHER}
    return (End.EITHER,) if are_ends else ()
