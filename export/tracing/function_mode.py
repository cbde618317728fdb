"""Sees each torch function that a traced module calls, and swaps those that cannot be traced."""

from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..errors import ExportError
from . import frames, substitutes, torch_private
from .branches import Path
from .constants import Constants
from .symbolic_builtins import NumberType

# The methods by which Python takes values out of a tensor.
_READS = {"__bool__", "__int__", "__float__", "__index__", "item", "tolist", "numpy", "__array__"}


class Substitutions(TorchFunctionMode):
    def __init__(self, path: Path, constants: Constants) -> None:
        super().__init__()
        self._path, self._constants = path, constants

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        args = [_real_type(value) for value in args]
        kwargs = {key: _real_type(value) for key, value in (kwargs or {}).items()}
        if name in _READS and len(args) == 1 and self._constants.is_constant(args[0]):
            return self._constants.read(func, args[0])
        if name == "__bool__":
            return self._path.branch_on_value(args[0], _caller())
        if name in ("equal", "allclose") and not torch_private.operator_name(func):
            return self._compare(name, *args, **kwargs)
        if name == "_assert":
            return self._path.require(args[0], _caller())
        if name in ("numpy", "__array__"):
            raise self._path.refuse(ExportError(_LEAVES_TORCH + frames.place_of()))
        if name == "__format__":  # Only for a log or a message, and a trace has no value to show.
            return "(a traced tensor)"
        function = substitutes.substitute_for(func)
        if name in substitutes.OF_ZEROS and args and self._constants.is_zeros(args[0]):
            function = substitutes.OF_ZEROS[name]
        result = function(*args, **kwargs)
        self._constants.note(func, args, kwargs, result)
        return result

    def _compare(self, name: str, first: Tensor, second: Tensor, *args: Any, **kwargs: Any) -> Any:
        """Return `torch.equal` or `torch.allclose` as a scalar tensor, to be branched on."""
        if name == "allclose":
            return torch.isclose(first, second, *args, **kwargs).all()
        if first.dim() != second.dim():
            return False
        # Tensors of different shapes are unequal. Their common part is compared all the same.
        same_shape = torch.tensor(True)
        for axis, sizes in enumerate(zip(first.shape, second.shape, strict=True)):
            same_shape = same_shape & torch.scalar_tensor(sizes[0] == sizes[1], dtype=torch.bool)
            common = torch.arange(torch.sym_min(*sizes))
            first, second = first.index_select(axis, common), second.index_select(axis, common)
        return same_shape & (first == second).all()


_LEAVES_TORCH = (
    "a tensor's values leave torch for NumPy, and a file holds only torch's ops. Write that step "
    "with torch, or do it before the call and pass its result as an argument"
)


def _real_type(value: Any) -> Any:
    return value.real if isinstance(value, NumberType) else value


def _caller() -> FrameType:
    """Return the frame that called the current torch function."""
    return next(
        frame
        for frame in frames.stack()
        if not frames.is_ours(frame)
        and frames.module_of(frame) not in ("torch", "torch.overrides")
        and frame.f_code.co_name != "__torch_function__"
    )
