"""Swaps the torch functions that cannot be traced for ones that can."""

from collections.abc import Callable
from typing import Any

from torch.overrides import TorchFunctionMode

from . import substitutes, torch_private


class Substitutions(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if torch_private.operator_name(func).startswith("torch_scatter::"):
            return substitutes.TORCH_SCATTER[name](*args, **kwargs)
        result = substitutes.TORCH.get(name, func)(*args, **kwargs)
        # Code asks for numel in order to skip work on an empty tensor. Take the path that does the
        # work, as torch does for the inputs; verification then runs it on empty ones.
        if name == "numel" and torch_private.free_unbacked_symbols(result):
            torch_private.assume(result > 0)
        return result
