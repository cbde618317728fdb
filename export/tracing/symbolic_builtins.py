"""Versions of Python's built-in functions that leave a count or a tensor's value symbolic.

Python's own `int`, `len` and `math.sqrt` can return only plain numbers, which would freeze the
example's counts into the file. These shadow them in the modules that the model's code comes from.
"""

import builtins
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

Scope = dict[str, Any]  # The globals of a Python module.

_SYMBOLIC = torch.SymInt | torch.SymFloat
_MATH_FUNCTIONS = ("sqrt", "exp", "log", "log2", "log10", "log1p")
_NOT_MODEL_CODE = {"torch", "numpy", "gnnserve", *sys.stdlib_module_names}


class NumberType(type):
    """The type of the stand-ins for `int` and `float`. They still pass for the real types."""

    real: type
    symbolic: type
    convert: Callable[[Any], Any]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 1:
            return cls.real(*args, **kwargs)
        value = args[0].item() if isinstance(args[0], Tensor) else args[0]
        if isinstance(value, torch.SymBool):
            value = _as_tensor(value, torch.int64).item()
        return cls.convert(value) if isinstance(value, _SYMBOLIC) else cls.real(value, **kwargs)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.real | cls.symbolic)

    def __eq__(cls, other: Any) -> bool:
        return other is cls or other is cls.real

    def __hash__(cls) -> int:
        return hash(cls.real)

    @classmethod
    def __torch_function__(cls, *args: Any, **kwargs: Any) -> Any:
        """Let `dtype=int` reach the function mode, which puts the real type back."""
        return NotImplemented


def _number_type(real: type, symbolic: type, convert: Callable[[Any], Any]) -> NumberType:
    members = {"real": real, "symbolic": symbolic, "convert": staticmethod(convert)}
    return NumberType(real.__name__, (real,), members | {"dtype": np.dtype(real)})


def _as_tensor(symbolic: Any, dtype: torch.dtype) -> Tensor:
    return torch.scalar_tensor(symbolic, dtype=dtype)


def _len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Tensor) and value.dim() else len(value)


def _extreme(name: str, *values: Any, **options: Any) -> Any:
    """Stand in for `min` or `max`, since torch's own versions take only two counts."""
    if len(values) > 2 and not options and any(isinstance(v, _SYMBOLIC) for v in values):
        return reduce(getattr(torch, f"sym_{name}"), values)
    return getattr(builtins, name)(*values, **options)


def _math_function(name: str, value: Any, *more: Any) -> Any:
    if more or not isinstance(value, _SYMBOLIC | Tensor):
        return getattr(math, name)(value, *more)
    if not isinstance(value, Tensor):
        value = _as_tensor(value, torch.float64)
    return getattr(value.double(), name)().item()


_BUILTINS = {
    "int": _number_type(int, torch.SymInt, torch.sym_int),
    "float": _number_type(float, torch.SymFloat, torch.sym_float),
    "len": _len,
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
}
_MATH = {name: partial(_math_function, name) for name in _MATH_FUNCTIONS}
# What to put in place of `import math` and of `from math import sqrt`, by the id of the original.
_IMPORTED = {
    id(math): SimpleNamespace(**vars(math) | _MATH | {"pow": pow}),
    **{id(getattr(math, name)): function for name, function in _MATH.items()},
}


def is_model_code(scope: Scope) -> bool:
    return (scope.get("__name__") or "").partition(".")[0] not in _NOT_MODEL_CODE


@contextmanager
def symbolic_builtins(scopes: Iterable[Scope]) -> Iterator[None]:
    """Shadow the built-in functions in `scopes`, but for names that those define themselves."""
    added, replaced = [], []
    for scope in scopes:
        added += [(scope, name) for name in _BUILTINS.keys() - scope.keys()]
        replaced += [(scope, name, old) for name, old in scope.items() if id(old) in _IMPORTED]
    for scope, name in added:
        scope[name] = _BUILTINS[name]
    for scope, name, old in replaced:
        scope[name] = _IMPORTED[id(old)]
    try:
        yield
    finally:
        for scope, name in added:
            del scope[name]
        for scope, name, old in replaced:
            scope[name] = old
