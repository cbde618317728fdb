"""Versions of Python's built-in functions that leave a count symbolic."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import torch
from torch import Tensor


class _SymbolicInt(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, int | torch.SymInt)

    def __call__(cls, value: Any = 0, *base: Any) -> Any:
        value = value.item() if isinstance(value, Tensor) else value
        symbolic = isinstance(value, torch.SymInt | torch.SymFloat)
        return torch.sym_int(value) if symbolic else int(value, *base)


def _symbolic_len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Tensor) else len(value)


_BUILTINS = {"int": _SymbolicInt("int", (int,), {}), "len": _symbolic_len}


@contextmanager
def symbolic_builtins(run: Callable[[], object]) -> Iterator[None]:
    """Lets `int(batch.max())` and `len(x)` stay symbols in the code that `run` reaches.

    Python's own can only return plain numbers, which would freeze those counts.
    """
    scopes: dict[int, dict[str, Any]] = {}

    def note(frame: FrameType, event: str, argument: Any) -> None:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        ours = frame.f_globals is globals() or package in ("torch", "numpy", "gnnserve")
        if (
            _BUILTINS.keys() & frame.f_code.co_names
            and not ours
            and package not in sys.stdlib_module_names
        ):
            scopes[id(frame.f_globals)] = frame.f_globals

    profiler = sys.getprofile()
    sys.setprofile(note)
    try:
        run()
    finally:
        sys.setprofile(profiler)
    shadowed = [
        (scope, name) for scope in scopes.values() for name in _BUILTINS.keys() - scope.keys()
    ]
    for scope, name in shadowed:
        scope[name] = _BUILTINS[name]
    try:
        yield
    finally:
        for scope, name in shadowed:
            del scope[name]
