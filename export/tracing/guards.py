"""Answers the questions that are asked of counts while a module is traced.

Left alone, torch answers with the example's sizes, and the file would be right only at those. So
each question comes here first. The model's own are branches, and go to `branches.py`. torch's own
choose a memory layout or a shortcut inside an op that is recorded either way, so they get the
answer that ordinary sizes would give.
"""

from collections.abc import Callable
from types import FrameType
from typing import Any

import sympy
import torch

from ..errors import ExportError
from . import conditions, frames, torch_private
from .branches import Path
from .conditions import Condition

# The modules of torch that only pass a question on.
_RELAYS = ("torch", "torch.fx.experimental.sym_node", "torch.fx.experimental.symbolic_shapes")
_ENOUGH_ROWS_TO_SLICE = 4

_READS_A_VALUE = (
    "Python reads a tensor's value as a plain number, for a loop, a list or another library, and a "
    "file cannot follow that. Work on all rows at once instead: for each graph of a batch, use "
    "scatter or to_dense_batch"
)


class FixedCountError(ExportError):
    """The module works at only one value of a count."""

    def __init__(self, count: str, value: Any, place: str) -> None:
        super().__init__(
            f"the module fixes a count, of {count}, at {value}, as a Python loop, NumPy or a "
            "weight of that size does. Use tensor ops on the whole axis or, if the count never "
            f"changes, leave that axis out of the input's entry in dims={place}"
        )
        self.count = count


class Guards:
    """Takes over the questions of one trace. `sizes` has each count's symbolic size, by name."""

    def __init__(self, sizes: dict[str, Any], path: Path) -> None:
        self._sizes, self._path = sizes, path
        self._names = {}  # Each of torch's symbols, in terms of the named counts.
        for name, size in sizes.items():
            offset, symbol = torch_private.expression_of(size).as_coeff_Add()
            self._names.setdefault(symbol, _count_named(name) - offset)
        self._is_tracing = True

    def take_over(self, shape_env: torch_private.ShapeEnv) -> None:
        torch_private.answer_questions(shape_env, self._answer)

    def finish(self) -> None:
        """Call when `forward` has returned. torch asks again whenever it transforms the graph."""
        self._refuse_fixed_counts()
        self._is_tracing = False

    def _answer(self, symbolic: Any, ask_torch: Callable[[], Any]) -> Any:
        expression = torch_private.expression_of(symbolic)
        known = torch_private.known_value(torch_private.shape_env_of(symbolic), expression)
        if known is not None:
            return known
        if not isinstance(symbolic, torch.SymBool):
            return self._plain_number(symbolic, ask_torch)
        condition = expression.xreplace(self._names)
        asker, is_required = _who_asks()
        is_library = frames.package_of(asker) == "torch" or frames.is_ours(asker)
        if is_library or is_required or not self._is_tracing:
            return self._answer_torch(symbolic, condition, is_required, ask_torch)
        return self._path.branch_on_count(symbolic, condition, asker)

    def _plain_number(self, symbolic: Any, ask_torch: Callable[[], Any]) -> Any:
        if not self._is_tracing:
            return ask_torch()
        value = torch_private.value_in_example(symbolic)
        if value is None:
            raise self._path.refuse(ExportError(_READS_A_VALUE + frames.place_of()))
        count = torch_private.expression_of(symbolic).xreplace(self._names)
        name = min(symbol.name for symbol in count.free_symbols)
        size = torch_private.value_in_example(self._sizes[name]) if name in self._sizes else value
        raise self._path.refuse(FixedCountError(name, size, frames.place_of()))

    def _answer_torch(
        self, symbolic: Any, condition: Condition, is_required: bool, ask_torch: Callable[[], Any]
    ) -> Any:
        """Answer a question that torch's own code asks about a count.

        `is_required` says that the op fails unless the condition holds, in the file as well.
        """
        in_example = torch_private.value_in_example(symbolic)
        if not is_required:
            usual = conditions.usual_value(condition)
            if usual is None:  # `x[1:-1]` has its usual memory layout only from 4 rows on.
                usual = conditions.value_from(_ENOUGH_ROWS_TO_SLICE, condition)
            if usual is not None:
                return usual
            # Two counts that are equal in the example may have to be: C++ checks that with an `if`.
            unrelated = conditions.value_for_unrelated_counts(condition)
            if unrelated is not None and in_example in (None, unrelated):
                return unrelated
            if unrelated is None and in_example is not None and self._is_tracing:
                needed = condition if in_example else sympy.Not(condition)
                message = (
                    f"torch records an op in a way that needs {needed}, but the file would run it "
                    f"so at every size{frames.place_of()}"
                )
                raise self._path.refuse(ExportError(message))
        answer = ask_torch()
        if self._is_tracing:
            self._refuse_fixed_counts()
        return answer

    def _refuse_fixed_counts(self) -> None:
        for name, size in self._sizes.items():
            if (value := torch_private.expression_of(size)).is_number:
                raise self._path.refuse(FixedCountError(name, value, frames.place_of()))


def _count_named(name: str) -> sympy.Expr:
    """Return the symbol of a count. "graphs + 1" gives the symbol of graphs, plus one."""
    shorter = name.removesuffix(" + 1")
    return sympy.Symbol(shorter, integer=True) + int(shorter != name)


def _who_asks() -> tuple[FrameType, bool]:
    """Return the frame that asks the current question, and whether it demands a yes."""
    stack = frames.stack()
    relay = next(frame for frame in stack if not frames.is_ours(frame))
    is_required = False
    while frames.module_of(relay) in _RELAYS:
        is_required |= relay.f_code.co_name == "expect_true"
        relay = next(stack)
    return relay, is_required
