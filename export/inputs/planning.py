"""Settles the file's signature, by running the module on inputs that each guess would allow."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from torch import nn

from ..errors import ExportError, cause_of
from . import values
from .calling import Caller
from .evidence import Evidence
from .examples import Examples, example_name
from .guesses import Guesses
from .inference import Hints, infer_signature
from .one_graph import as_one_graph, signature_for_one_graph
from .random_graphs import Case
from .samplers import (
    FirstExample,
    JoinedExamples,
    RandomGraphs,
    Sampler,
    count_rows,
    random_samplers,
)
from .signature import Signature, Tensors

MAX_GUESSES = 40

THREE_GRAPHS = Case([(15, 37), (9, 26), (13, 20)])
# Here each axis that was longer than another is shorter, so a wrong guess fails on one of the two.
_FEW_EDGES = Case([(26, 11), (17, 8)], isolated=0, descending=True)
_UNSEEN = Case([(21, 43), (12, 30)])


@dataclass(frozen=True)
class Plan:
    """A way to call the module, and to make more inputs for it.

    Attributes:
        examples: The user's examples, as the inputs of the file.
        random_graphs: Makes random graphs, whether or not the module runs on them.
        sampler: Makes inputs that the module does run on.
        rejection: Why the module does not run on random graphs, if it does not.
    """

    caller: Caller
    examples: list[Tensors]
    random_graphs: RandomGraphs
    sampler: Sampler
    rejection: str | None = None

    @property
    def signature(self) -> Signature:
        return self.caller.signature

    @property
    def cost_per_row(self) -> float:
        """How many elements the module computes for each node or edge."""
        return max(self.random_graphs.cost, 1) / count_rows(self.signature, self.examples[0])

    def unseen_inputs(self) -> Tensors:
        """Return inputs unlike any that the module was given so far, in size and in values."""
        inputs = self.random_graphs.sample(_UNSEEN)
        return values.changed(self.signature, inputs, values.add_noise)


class Planner:
    def __init__(self, module: nn.Module, examples: Examples, hints: Hints) -> None:
        self._module = module
        self._examples = examples
        self._hints = hints
        self._evidence = Evidence(examples)

    def plans(self) -> Iterator[Plan]:
        """Yield the plan that leaves most free, and then one for if that cannot be traced.

        The second fixes each axis that the module shows it cannot vary, or that was only guessed.
        """
        guesses, plan = self._first_plan()
        yield plan
        signature = self._infer(guesses.cautious())
        if self._random_sampler(signature) is None:
            signature = self._with_rigid_axes_fixed(signature)
        if signature != plan.signature:
            yield self._plan(signature, self._random_sampler(signature))

    def plan_for_one_graph(self, plan: Plan) -> Plan | None:
        """Return `plan` for a file that takes one graph, or None if it already does, or cannot."""
        signature = signature_for_one_graph(plan.signature)
        return signature and self._plan(signature, self._random_sampler(signature))

    def given_plan(self) -> Plan:
        """Return the plan for inputs that are made elsewhere, so that none need be tried here."""
        caller = self._caller(self._infer(Guesses()))
        examples = self._inputs(caller.signature)
        random_graphs = next(self._random_samplers(caller.signature))
        return Plan(caller, examples, random_graphs, FirstExample(examples[0]))

    def _first_plan(self) -> tuple[Guesses, Plan]:
        for guesses, signature in islice(self._candidates(), MAX_GUESSES):
            if sampler := self._random_sampler(signature):
                self._refuse_if_open(guesses)
                return guesses, self._plan(signature, sampler)
        guesses = Guesses()
        signature = self._infer(guesses)
        for question in guesses.questions.values():
            if question.request:
                raise ExportError(question.request)
        return guesses, self._plan(signature, None)

    def _candidates(self) -> Iterator[tuple[Guesses, Signature]]:
        """Yield each possible signature, those that depart least from the likeliest first."""
        waiting, seen = deque([Guesses()]), []
        while waiting:
            guesses = waiting.popleft()
            signature = self._infer(guesses)
            if signature in seen:
                continue
            seen.append(signature)
            yield guesses, signature
            for question in guesses.questions:
                waiting += guesses.alternatives(question)
            waiting.append(guesses.cautious())

    def _refuse_if_open(self, guesses: Guesses) -> None:
        for name, question in guesses.questions.items():
            others = guesses.alternatives(name) if question.request else []
            if any(self._random_sampler(self._infer(other)) for other in others):
                raise ExportError(question.request)

    def _plan(self, signature: Signature, random_graphs: RandomGraphs | None) -> Plan:
        caller, examples = self._caller(signature), self._inputs(signature)
        for number in range(1, len(examples)):
            if cause := _failure(caller, lambda number=number: examples[number]):
                raise ExportError(f"the module fails on {example_name(number)}: {cause}")
        if random_graphs:
            return Plan(caller, examples, random_graphs, random_graphs)
        random_graphs = next(self._random_samplers(signature))
        rejection = _failure_on(caller, random_graphs)
        joined = JoinedExamples(signature, examples, self._examples.observations.cost)
        if _failure_on(caller, joined) is None:
            return Plan(caller, examples, random_graphs, joined, rejection)
        return Plan(caller, examples, random_graphs, FirstExample(examples[0]), rejection)

    def _with_rigid_axes_fixed(self, signature: Signature) -> Signature:
        """Fix each axis that the module cannot take at another length, even with all else kept."""
        examples = self._inputs(signature)
        sizes = [signature.sizes_of(inputs) for inputs in examples]
        rigid = []
        for axis in signature.axes:
            if len({size[axis] for size in sizes}) == 1:
                alone = signature.with_fixed(set(signature.axes) - {axis}, examples[0])
                if self._random_sampler(alone) is None:
                    rigid.append(axis)
        return signature.with_fixed(rigid, examples[0])

    def _infer(self, guesses: Guesses) -> Signature:
        return infer_signature(self._evidence, self._hints, guesses)

    def _caller(self, signature: Signature) -> Caller:
        return Caller(self._module, self._examples.first, signature)

    def _inputs(self, signature: Signature) -> list[Tensors]:
        inputs = [signature.inputs_from(call) for call in self._examples.calls]
        if signature.implied:
            return [as_one_graph(signature.specs, batch) for batch in inputs]
        return inputs

    def _random_samplers(self, signature: Signature) -> Iterator[RandomGraphs]:
        first = self._examples.first
        example = self._inputs(signature)[0]
        return random_samplers(
            signature, example, first.sparse_matrices, self._examples.observations.cost
        )

    def _random_sampler(self, signature: Signature) -> RandomGraphs | None:
        """Return a sampler of random graphs that the module runs on, if there is one."""
        caller = self._caller(signature)
        samplers = self._random_samplers(signature)
        return next((each for each in samplers if _failure_on(caller, each) is None), None)


def _failure_on(caller: Caller, sampler: Sampler) -> str | None:
    """Return why the module fails on ordinary inputs from `sampler`, or None if it runs."""
    return _failure(caller, lambda: sampler.sample(THREE_GRAPHS)) or _failure(
        caller, lambda: sampler.sample(_FEW_EDGES)
    )


def _failure(caller: Caller, make_inputs: Callable[[], Tensors]) -> str | None:
    try:
        caller.answer(make_inputs())
    except Exception as error:  # It runs the user's code, which may raise anything.
        return cause_of(error)
    return None
