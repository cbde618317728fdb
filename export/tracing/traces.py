"""One traced path through a module, and the ways in which two paths are compared."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx import Interpreter, Node
from torch.fx.node import map_aggregate

from . import torch_private
from .branches import MARKER, Branch

Change = Callable[[Tensor], Tensor]

FAILED = object()  # Stands for the result of an op that raised, and of each op that uses it.


class Trace:
    """A program, with a marker in its graph for each branch that was met on the way.

    Each node has an identity: a number that stands for what it computes, and from what. Traces that
    share `identities` give the same number to the same computation.
    """

    def __init__(
        self, program: ExportedProgram, branches: list[Branch], identities: dict[Hashable, int]
    ) -> None:
        self.program, self.branches, self._identities = program, branches, identities
        self.markers = {
            int(str(node.args[1]).removeprefix(MARKER)): node
            for node in program.graph.nodes
            if node.target is torch_private.CHECK and str(node.args[1]).startswith(MARKER)
        }
        stored = {**program.state_dict, **program.constants}
        specs = program.graph_signature.input_specs
        self._stored = {spec.arg.name: stored[spec.target] for spec in specs if spec.target}

    @cached_property
    def identity(self) -> dict[Node, int]:
        identity: dict[Node, int] = {}
        writes = 0  # A write to a view changes what later nodes read, with no edge to show it.

        def describe(argument: Any) -> Any:
            return f"%{identity[argument]}" if isinstance(argument, Node) else argument

        for node in self.program.graph.nodes:
            key = (node.target, repr(map_aggregate((node.args, node.kwargs), describe)), writes)
            if node.name in self._stored and "lifted_tensor" in node.name:  # Named by position.
                key = ("constant", repr(self._stored[node.name].tolist()))
            identity[node] = self._identities.setdefault(key, len(self._identities))
            writes += _writes(node)
        return identity

    @cached_property
    def _results(self) -> list[Node]:
        return [node for node in self.program.graph.nodes if node.op == "output" or _writes(node)]

    def is_same_as(self, other: "Trace") -> bool:
        """Whether both compute their outputs by the same ops, whatever else they check or log."""
        own = [self.identity[node] for node in self._results]
        return own == [other.identity[node] for node in other._results]

    def uses(self, identity: int) -> bool:
        """Whether the outputs are computed from the node with this identity."""
        return any(self.identity[node] == identity for node in ancestors(self._results))

    @torch.no_grad()
    def run(
        self, inputs: Iterable[Tensor], changes: Mapping[int, Change] | None = None
    ) -> tuple[Any, dict[int, Any]]:
        """Return the outputs, or `FAILED`, and for each marker whether its condition held.

        `changes` replaces the results of some nodes, by identity, before they are used.
        """
        given = iter(inputs)
        arguments = [
            self._stored[node.name] if node.name in self._stored else next(given)
            for node in self.program.graph.find_nodes(op="placeholder")
        ]
        changes = changes or {}
        by_node = {node: changes[i] for node, i in self.identity.items() if i in changes}
        interpreter = _ForgivingInterpreter(self.program, by_node)
        outputs = interpreter.run(*(tensor.clone() for tensor in arguments))
        held = {number: interpreter.env[marker] for number, marker in self.markers.items()}
        if any(interpreter.env[node] is FAILED for node in self._results):
            return FAILED, held
        user_outputs = len(self.program.graph_signature.user_outputs)
        return outputs[len(outputs) - user_outputs :], held


class _ForgivingInterpreter(Interpreter):
    """Runs a graph past its checks, and past ops that fail, as long as no output needs them."""

    def __init__(self, program: ExportedProgram, changes: Mapping[Node, Change]) -> None:
        super().__init__(program.graph_module, garbage_collect_values=False)
        self._changes = changes

    def run_node(self, n: Node) -> Any:
        sources = [self.env[source] for source in n.all_input_nodes]
        if any(source is FAILED for source in sources) or n.target in torch_private.OWN_CHECKS:
            return FAILED
        if n.target is torch_private.CHECK:
            return bool(sources[0])
        if n.target is torch.ops.aten.max.default and _is_empty_index(sources[0]):
            return torch.tensor(-1)  # As in the file, where `index.max() + 1` then counts nothing.
        try:
            result = super().run_node(n)
        except (RuntimeError, IndexError, ValueError, ArithmeticError):
            return FAILED
        return self._changes[n](result) if n in self._changes else result


def _is_empty_index(tensor: Tensor) -> bool:
    return tensor.dtype == torch.int64 and not tensor.numel()


def _writes(node: Node) -> bool:
    if not isinstance(node.target, torch_private.OpOverload):
        return False
    return torch_private.schema_of(node.target).is_mutable


def ancestors(nodes: Iterable[Node]) -> set[Node]:
    """Return `nodes` and all that they are computed from."""
    waiting, found = list(nodes), set()
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.all_input_nodes
    return found


def are_close(actual: Any, expected: Any) -> bool:
    """Whether two lists of outputs are the same but for rounding."""
    if actual is FAILED or expected is FAILED or len(actual) != len(expected):
        return False
    for ours, theirs in zip(actual, expected, strict=True):
        if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
            return False
        tolerance = 0.0
        if theirs.is_floating_point() and theirs.numel():
            tolerance = 1e-5 * theirs.nan_to_num(0, 0, 0).abs().max().item()
        if not torch.allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True):
            return False
    return True
