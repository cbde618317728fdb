"""Asks the module itself for the answers that its file will be held against."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import torch

from . import values
from .examples import example_name
from .planning import THREE_GRAPHS, Plan
from .random_graphs import Case, node_axes
from .samplers import FirstExample, JoinedExamples
from .signature import Tensors

TRACED = "three graphs"
ONE_GRAPH = "one graph"

_SIZES = {
    "one node and no edges": Case([(1, 0)]),
    "one edge": Case([(5, 1)]),
    "no edges": Case([(9, 0)]),
    ONE_GRAPH: Case([(14, 41)], descending=True),
    "mixed graphs": Case([(17, 61), (1, 0), (8, 29), (11, 0), (23, 47)]),
    "enough work for several threads": Case([(211, 1500), (389, 2500), (97, 700), (25, 90)]),
}
_EMPTY_TYPE = {"a type with no nodes": Case([(9, 21), (6, 13)], empty_type=True)}

_SIX_GRAPHS = Case([(19, 53), (12, 31), (7, 18), (10, 24), (6, 15), (9, 20)])
_SMALL_FEATURES = "features far smaller"
_HARD_VALUES = {
    "all-negative features": values.make_negative,
    "rows of zeros": values.zero_some_rows,
    "rounded and repeated values": values.round_and_repeat,
    "features 30 times larger": values.scale_by(values.LARGE),
    _SMALL_FEATURES: values.scale_by(values.SMALL),
    "large integers": values.enlarge_integers,
    "missing values": values.leave_some_missing,
}


@dataclass(frozen=True, eq=False)
class Trial:
    """Inputs, and the module's outputs for them.

    Attributes:
        is_hard: Whether its values were chosen to be hard, and so may be past the module's range.
        is_small: Whether its features are far smaller than usual, as its outputs may then be.
    """

    inputs: Tensors
    expected: Tensors
    is_hard: bool = False
    is_small: bool = False


@dataclass
class Trials:
    """The trials of one export.

    Attributes:
        skipped: The cases that the module itself cannot run.
    """

    plan: Plan
    cases: dict[str, Trial] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    takes_noise: bool = False

    def sample(self, case: Case) -> Tensors:
        """Return fresh inputs, with noise in their features if the module can take that."""
        inputs = self.plan.sampler.sample(case)
        if self.takes_noise:
            return values.changed(self.plan.signature, inputs, values.add_noise)
        return inputs

    def add(self, name: str, inputs: Tensors, is_hard: bool = False) -> None:
        """Add a trial, or note that the module fails on it."""
        try:
            expected = self.plan.caller.answer(inputs)
        except Exception:  # It runs the user's code, which may raise anything.
            self.skipped.append(name)
        else:
            self.cases[name] = Trial(inputs, expected, is_hard, name == _SMALL_FEATURES)


def given_trials(plan: Plan, samples: Mapping[str, Tensors]) -> Trials:
    """Return trials on inputs that were made elsewhere. The example is the one to trace on."""
    inputs = {example_name(0): plan.examples[0], TRACED: plan.examples[0], **samples}
    return Trials(
        plan, {name: Trial(each, plan.caller.answer(each)) for name, each in inputs.items()}
    )


def first_trials(plan: Plan) -> Trials:
    """Return trials on the user's examples, and on the inputs to trace on."""
    trials = Trials(plan)
    for number, inputs in enumerate(plan.examples):
        trials.cases[example_name(number)] = Trial(inputs, plan.caller.answer(inputs))

    # Floats may be categories, or have to stay in a range.
    trials.takes_noise = True
    trials.add(TRACED, trials.sample(THREE_GRAPHS))
    noisy = trials.cases.get(TRACED)
    if noisy is None or (_is_finite(trials.cases[example_name(0)]) and not _is_finite(noisy)):
        trials = replace(trials, skipped=[], takes_noise=False)
        trials.add(TRACED, trials.sample(THREE_GRAPHS))
    return trials


def add_further_trials(trials: Trials) -> None:
    """Add trials of other sizes, and on hard values."""
    sampler, signature = trials.plan.sampler, trials.plan.signature
    sizes = _SIZES | (_EMPTY_TYPE if len(node_axes(signature)) > 1 else {})
    if isinstance(sampler, JoinedExamples):
        sizes = {"the examples side by side": _SIZES["mixed graphs"]}
    elif isinstance(sampler, FirstExample) or not signature.axes:
        sizes = {}
    for name, case in sizes.items():
        trials.add(name, trials.sample(case))

    ordinary = trials.sample(_SIX_GRAPHS)
    for name, change in _HARD_VALUES.items():
        inputs = values.changed(signature, ordinary, change)
        if any(_differ(inputs[key], ordinary[key]) for key in inputs):
            trials.add(name, inputs, is_hard=True)


def _is_finite(trial: Trial) -> bool:
    return all(tensor.isfinite().all() for tensor in trial.expected.values())


def _differ(first: torch.Tensor, second: torch.Tensor) -> bool:
    return first is not second and not torch.equal(first.nan_to_num(1e9), second.nan_to_num(1e9))
