"""Traces the other side of each branch, to find one path that is right for every input.

A branch is settled if its other side raises an error, computes the same, or only skips work in a
special case. A branch that is none of these refuses the module.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..errors import ExportError, cause_of
from ..inputs.signature import Dims, Tensors
from . import conditions, frames, shortcuts
from .branches import Branch, Choices, Kind, Path
from .frames import Site
from .traces import Trace

MAX_TRACES = 40


class _TracingFailed(Exception):
    def __init__(self, error: Exception, path: Path) -> None:
        self.branches = path.branches
        self.refusal = path.refusal or (
            error if isinstance(error, ExportError) else ExportError(cause_of(error))
        )
        self.cause = None if error is self.refusal else error
        self.is_deliberate = not path.refusal and frames.came_from_a_raise_statement(error)


class Explorer:
    """`export(path)` traces the module along one path. `run(inputs)` calls the module itself."""

    def __init__(
        self,
        export: Callable[[Path], ExportedProgram],
        run: Callable[[Tensors], Any],
        example: Tensors,
        dims: Dims,
    ) -> None:
        self._export, self._run, self._example, self._dims = export, run, example, dims
        self._identities: dict[Hashable, int] = {}
        self._choices = Choices()
        self._checks: set[Site] = set()  # Branches that become checks at run time.
        self._harmless: set[Site] = set()  # Branches that may go either way.
        # The harmless branches that each branch lies inside, as b inside a in `if a and b: raise`.
        self._inside: defaultdict[Site, list[Site]] = defaultdict(list)
        self._traces = 0

    def explore(self) -> ExportedProgram:
        """Return the program of the path that is always right, or raise `ExportError`."""
        trace = self._trace_past_errors()
        while (number := self._first_unsettled(trace)) is not None:
            trace = self._settle(trace, number)
        return self._with_checks(trace)

    def _trace(self, choices: Choices) -> Trace:
        self._traces += 1
        path = Path(choices)
        try:
            program = self._export(path)
            if path.refusal:
                raise path.refusal
        except Exception as error:  # It runs the user's code, which may raise anything.
            raise _TracingFailed(error, path) from error
        return Trace(program, path.branches, self._identities)

    def _trace_past_errors(self) -> Trace:
        """Trace, and take the other side of the last branch whenever the module raises."""
        first_failure = None
        while True:
            try:
                return self._trace(self._choices)
            except _TracingFailed as failure:
                first_failure = first_failure or failure
                last = failure.branches[-1] if failure.branches else None
                if (
                    last is None
                    or last.kind is Kind.ASSERTION
                    or last.site in self._choices.answers
                ):
                    reported = failure if first_failure.is_deliberate else first_failure
                    raise reported.refusal from reported.cause
                self._answer(last.site, not last.answer)
                if failure.is_deliberate:
                    self._checks.add(last.site)

    def _answer(self, site: Site, answer: bool) -> None:
        self._choices = Choices({**self._choices.answers, site: answer})

    def _is_check(self, branch: Branch) -> bool:
        return branch.kind is Kind.ASSERTION or branch.site in self._checks

    def _first_unsettled(self, trace: Trace) -> int | None:
        for number, branch in enumerate(trace.branches):
            if not self._is_check(branch) and branch.site not in self._harmless:
                return number
        return None

    def _settle(self, trace: Trace, number: int) -> Trace:
        """Settle one branch, and return the trace to go on with."""
        branch = trace.branches[number]
        if branch.kind is Kind.SMALL_INPUT:
            self._settle_small_input(trace, branch)
            return trace
        if self._traces >= MAX_TRACES:
            raise ExportError(
                f"the module has more than {MAX_TRACES} branches on counts or values, and each "
                f"needs a trace of its own; take out those that only skip work{branch.place}"
            )
        try:
            other = self._trace(replace(self._choices, flipped_once=branch.site))
        except _TracingFailed as failure:
            if not failure.is_deliberate:
                raise _refusal(branch) from failure.cause
            self._checks.add(branch.site)
            return trace

        if trace.is_same_as(other):
            # The side with further branches is kept, so that those are settled in their turn.
            keep_other = not self._open_sites(other) < self._open_sites(trace)
            keep_other &= len(other.branches) >= len(trace.branches)
        elif case := shortcuts.special_case(trace, number):
            keep_other = case.is_taken
            usual, special = (other, trace) if keep_other else (trace, other)
            if not shortcuts.agree_in_special_case(usual, special, number, case, self._example):
                raise _refusal(branch, is_special=True)
        else:
            raise _refusal(branch)
        kept, dropped = (other, trace) if keep_other else (trace, other)
        if not self._open_sites(dropped) <= self._open_sites(kept):
            raise _refusal(branch)
        self._harmless.add(branch.site)
        met_either_way = {each.site for each in dropped.branches}
        for site in {each.site for each in kept.branches} - met_either_way:
            self._inside[site].append(branch.site)
        if not keep_other:
            return trace
        self._answer(branch.site, not branch.answer)
        is_in_a_loop = sum(each.site == branch.site for each in other.branches) > 1
        return self._trace_past_errors() if is_in_a_loop else other

    def _open_sites(self, trace: Trace) -> set[Site]:
        return {branch.site for branch in trace.branches if not self._is_check(branch)}

    def _settle_small_input(self, trace: Trace, branch: Branch) -> None:
        """Run the module itself at the sizes where it takes the other side."""
        if not conditions.usual_value(branch.condition):  # The usual side could not be traced.
            raise _refusal(branch)
        same_site = {each.condition for each in trace.branches if each.site == branch.site}
        exceptions = {
            exception
            for condition in same_site
            for exception in conditions.small_exceptions(condition, usual=True)
        }
        settled = self._harmless
        for count, size in sorted(exceptions):
            inputs = shortcuts.small_inputs_that_differ(
                trace, count, size, self._run, self._example, self._dims
            )
            if inputs is None:
                continue
            if any(tensor.numel() for name, tensor in inputs.items() if self._dims[name]):
                raise _refusal(branch, is_special=True)
            settled = self._checks  # They differ only for inputs that hold nothing at all.
        settled.add(branch.site)

    def _with_checks(self, trace: Trace) -> ExportedProgram:
        """Turn each marker into a check with a message, or remove it."""
        if not trace.markers:
            return trace.program
        latest: dict[Site, Node] = {}  # The condition of each branch, when it was last met.
        for number, marker in trace.markers.items():
            branch = trace.branches[number]
            latest[branch.site] = marker.all_input_nodes[0]
            if not self._is_check(branch):
                trace.program.graph.erase_node(marker)
                continue
            holds = latest[branch.site]
            for outer in self._inside[branch.site]:
                holds = _implies(latest[outer], holds, marker) if outer in latest else holds
            marker.args = (holds, f"the model refuses this input, at `{branch.code}`")
        trace.program.graph.eliminate_dead_code()
        trace.program.graph_module.recompile()
        return trace.program


def _implies(premise: Node, conclusion: Node, before: Node) -> Node:
    """Add `not premise or conclusion` to the graph."""
    with before.graph.inserting_before(before):
        unmet = before.graph.call_function(torch.ops.aten.logical_not.default, (premise,))
        either = before.graph.call_function(torch.ops.aten.logical_or.default, (unmet, conclusion))
    for node in (unmet, either):
        node.meta = before.meta | {"val": conclusion.meta["val"]}
    return either


def _refusal(branch: Branch, is_special: bool = False) -> ExportError:
    if branch.kind in (Kind.COUNT, Kind.SMALL_INPUT):
        cause = (
            f"the module takes a path that needs {branch.condition}, but the file would take it at "
            "every size"
        )
    else:
        cause = "Python reads a tensor's value to choose a branch, but a file holds one path"
    if is_special:
        cause += ", and the other path does more than skip work"
    advice = "Compute both sides and choose with torch.where"
    if branch.condition is not None:
        advice += "(torch.tensor(condition), a, b), or bound a count with min() or max()"
    return ExportError(f"{cause}. {advice}{branch.place}")
