"""Chooses a side at each `if` and `assert` on a count or a value, and records the choice.

A trace follows one path through the module. Each choice leaves a marker in the graph: a check that
the condition came out as chosen. `exploring.py` then shows that the other side does not matter and
removes the marker, or keeps it as a check at run time, or refuses the module.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from types import FrameType
from typing import Any

import sympy
import torch
from torch import Tensor

from ..errors import ExportError
from . import conditions, frames, pyg_substitutes, torch_private
from .conditions import Condition
from .frames import Site

MARKER = "gnnserve branch "


class Kind(Enum):
    ASSERTION = auto()  # The other side raises an error.
    SMALL_INPUT = auto()  # The other side is taken only where a count of the inputs is 0 or 1.
    SMALL_RESULT = auto()  # The same, for a count that depends on values, as a mask's does.
    COUNT = auto()  # Any other condition on the counts of the inputs.
    VALUE = auto()  # Any other condition.


@dataclass(frozen=True)
class Branch:
    site: Site
    kind: Kind
    answer: bool
    condition: Condition | None  # What holds on the chosen side, if it is about counts.
    code: str
    place: str


@dataclass(frozen=True)
class Choices:
    """The answers that a trace must give. At other branches it takes the likelier side."""

    answers: dict[Site, bool] = field(default_factory=dict)
    flipped_once: Site | None = None  # The first time that this is reached, take the other side.


class Path:
    """The branches that one trace has met, in order."""

    def __init__(self, choices: Choices) -> None:
        self.branches: list[Branch] = []
        self.refusal: ExportError | None = None
        self._choices = choices

    def refuse(self, error: ExportError) -> ExportError:
        """Return `error`, and keep it in case the module's own `except` swallows it."""
        self.refusal = self.refusal or error
        return error

    def branch_on_value(self, tensor: Tensor, frame: FrameType) -> bool:
        """Return the side to take at `if tensor:`."""
        if (known := pyg_substitutes.side_that_is_always_right(frame)) is not None:
            return known
        return self._choose(tensor.reshape(()).bool(), frame, Kind.VALUE, True, None)

    def branch_on_count(self, symbolic: Any, condition: Condition, frame: FrameType) -> bool:
        """Return the side to take at `if symbolic:`. `condition` is it, with the counts named."""
        in_example = torch_private.value_in_example(symbolic)
        if (known := pyg_substitutes.side_that_is_always_right(frame)) is not None:
            return known
        if in_example is not None and (always := conditions.value_from(0, condition)) is not None:
            return always
        unless_empty = conditions.value_from(1, condition)
        if unless_empty is not None and pyg_substitutes.only_skips_empty_tensors(frame):
            return unless_empty
        likely = conditions.usual_value(condition)
        if likely is not None:
            kind = Kind.SMALL_RESULT if in_example is None else Kind.SMALL_INPUT
        elif in_example is not None:
            kind, likely = Kind.COUNT, bool(in_example)
        else:
            kind, likely = Kind.VALUE, not isinstance(condition, sympy.Eq)
        tensor = torch.scalar_tensor(symbolic, dtype=torch.bool)
        return self._choose(tensor, frame, kind, likely, condition)

    def require(self, condition: Any, frame: FrameType) -> None:
        """Record `torch._assert(condition)`, which has no other side."""
        if not isinstance(condition, Tensor):
            condition = torch.scalar_tensor(condition, dtype=torch.bool)
        self._record(condition.reshape(()).bool(), frame, Kind.ASSERTION, True, None)

    def _choose(
        self, tensor: Tensor, frame: FrameType, kind: Kind, likely: bool, condition: Condition
    ) -> bool:
        answer = frames.answer_that_does_not_raise(frame)
        if answer is not None:
            return self._record(tensor, frame, Kind.ASSERTION, answer, condition)
        site = frames.site_of(frame)
        answer = self._choices.answers.get(site, likely)
        if site == self._choices.flipped_once and all(b.site != site for b in self.branches):
            answer = not answer
        return self._record(tensor, frame, kind, answer, condition)

    def _record(
        self, tensor: Tensor, frame: FrameType, kind: Kind, answer: bool, condition: Condition
    ) -> bool:
        holds = tensor if answer else tensor.logical_not()
        torch_private.check_when_run(holds, f"{MARKER}{len(self.branches)}")
        if condition is not None and not answer:
            condition = sympy.Not(condition)
        code, place = frames.source_line(frame), frames.place_of(frame)
        self.branches.append(Branch(frames.site_of(frame), kind, answer, condition, code, place))
        return answer
