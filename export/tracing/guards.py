"""Refuses a trace that holds only for some sizes or values."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from typing import Any
from unittest.mock import patch

import sympy
import torch
from torch import Tensor

from ..errors import ExportError, cause_of, line_of
from . import torch_private
from .torch_private import GuardOnDataDependentSymNode

# A branch on a count must go the same way at all of these, or the file would follow just one.
_PROBES = (3, 10, 101, 10**8)


@contextmanager
def no_swallowed_branches() -> Iterator[None]:
    """A branch on a value stops the trace, even if the module's own `except` would carry on."""
    torch_private.uninteresting_files().add(__file__)
    stopped: list[Exception] = []
    originals = {kind: kind.__bool__ for kind in (Tensor, torch.SymBool)}

    def watched(original: Callable[[Any], bool]) -> Callable[[Any], bool]:
        def decide(value: Any) -> bool:
            try:
                return original(value)
            except GuardOnDataDependentSymNode as error:
                caller = sys._getframe(1)
                if caller.f_globals.get("__name__", "").partition(".")[0] not in (
                    "torch",
                    "gnnserve",
                ):
                    place = line_of("".join(traceback.format_stack(caller)))
                    stopped.append(ExportError(cause_of(error, place)))
                raise

        return decide

    with ExitStack() as stack:
        for kind, original in originals.items():
            stack.enter_context(patch.object(kind, "__bool__", watched(original)))
        yield
    if stopped:
        raise stopped[0]


def check_guard(condition: Any, frame: Any) -> None:
    """Tracing took a path on which `condition` holds, and the file takes it at every size."""
    symbols = sorted(condition.free_symbols, key=str)
    for sizes in product(_PROBES, repeat=len(symbols)):
        # Unequal on purpose: torch guards against equal counts when it checks for broadcasting.
        if condition.subs({s: sizes[at] + at for at, s in enumerate(symbols)}):
            continue
        is_frame = isinstance(frame, traceback.FrameSummary)
        place = line_of("".join(traceback.format_list([frame]))) if is_frame else ""
        if isinstance(condition, sympy.Eq) and condition.lhs in symbols and condition.rhs.is_number:
            raise ExportError(
                f"the module fixes a count, of {condition.lhs}, as a Python loop, a `math` "
                "function or a sparse tensor does; use tensor ops, or torch.sym_sqrt and "
                f"its like{place}"
            )
        raise ExportError(
            f"the module takes a path that needs {condition}, but the file would take it at "
            f"every size{place}"
        )
