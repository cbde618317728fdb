"""Works out the real value of a traced tensor that depends only on the module's weights.

A trace has no values, even for weights. But `if self.is_fitted:` or `range(self.steps.item())`
reads the same in every call, so the file may hold the result. So does `batch.max()` where `batch`
is `torch.zeros(len(x))`, although the length of that is free.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from . import torch_private

# The results of functions with these in their names are not set by their arguments.
_UNREPEATABLE = ("rand", "empty", "dropout", "bernoulli", "normal", "multinomial", "poisson")
# For a vector of zeros, these give the same whatever its length, unless that is 0.
_SUMMARIES = ("max", "amax", "min", "amin", "unique", "unique_consecutive")


@dataclass(frozen=True)
class _Recipe:
    compute: Callable[[], Any]
    version: int


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())


class Constants:
    """Remembers how each constant tensor of a trace was made, to compute it only if it is read."""

    def __init__(self, traced_weights: dict[str, Tensor], real_weights: dict[str, Tensor]) -> None:
        self._recipes: Any = WeakIdKeyDictionary()
        self._zeros: Any = WeakIdKeyDictionary()  # Vectors of zeros, and the version of each.
        for name, traced in traced_weights.items():
            self._remember(traced, lambda name=name: real_weights[name])

    def note(self, function: Callable[..., Any], args: Any, kwargs: Any, result: Any) -> None:
        """Record that `function(*args, **kwargs)` gave `result`."""
        name = getattr(function, "__name__", "")
        if not isinstance(result, Tensor) or any(part in name for part in _UNREPEATABLE):
            return
        if name in ("zeros", "new_zeros", "zeros_like") and result.dim() == 1:
            self._zeros[result] = torch_private.version_of(result)
        if self._summarises_zeros(name, args):
            self._remember(result, partial(torch.zeros, [1] * result.dim(), dtype=result.dtype))
        leaves = torch_private.tree_leaves((args, kwargs))
        if any(leaf is result for leaf in leaves) or not all(map(self.is_constant, leaves)):
            return
        makers = torch_private.tree_map(self._maker, (args, kwargs))

        def compute() -> Any:
            real_args, real_kwargs = torch_private.tree_map(lambda make: make(), makers)
            return function(*real_args, **real_kwargs)

        self._remember(result, compute)

    def is_zeros(self, value: Any) -> bool:
        """Whether `value` is a vector that is known to hold only zeros."""
        if not isinstance(value, Tensor):
            return False
        return self._zeros.get(value) == torch_private.version_of(value)

    def _summarises_zeros(self, name: str, args: Any) -> bool:
        if not args or not self.is_zeros(args[0]):
            return False
        if name == "__getitem__":
            return isinstance(args[1], int)
        return name in _SUMMARIES and not any(isinstance(a, Tensor) for a in args[1:])

    def is_constant(self, value: Any) -> bool:
        if isinstance(value, slice):
            return all(isinstance(n, int | None) for n in (value.start, value.stop, value.step))
        if not isinstance(value, Tensor):
            return not isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool)
        if type(value) is Tensor:  # A real one, such as a plain attribute of the module.
            return True
        recipe = self._recipes.get(value)
        return recipe is not None and recipe.version == torch_private.version_of(value)

    def read(self, function: Callable[..., Any], tensor: Tensor) -> Any:
        """Return `function` of the real value of a constant tensor."""
        with torch_private.outside_the_trace():
            return function(self._maker(tensor)())

    def _remember(self, tensor: Tensor, compute: Callable[[], Any]) -> None:
        self._recipes[tensor] = _Recipe(compute, torch_private.version_of(tensor))

    def _maker(self, value: Any) -> Callable[[], Any]:
        if isinstance(value, Tensor) and type(value) is not Tensor:
            return self._recipes[value].compute
        return lambda: value
