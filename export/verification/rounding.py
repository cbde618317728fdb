"""Shows how far rounding alone can move a module's answer.

A correct file adds in another order than torch, and so rounds differently. A module can magnify
that without limit: a norm of nearly equal rows does, and so does a threshold or a tie in a top-k.
To learn by how much, the module is run again with the last bit of each result changed at random.
This is known as Monte Carlo arithmetic.
"""

import math
from typing import Any

import torch
from torch import Tensor

from ..tracing.torch_private import TorchDispatchMode, schema_of, tree_leaves, tree_map

# Past this, a square overflows in float32. Whether one is taken is up to each implementation.
_OVERFLOW = 1e18
_MAX_AMPLIFICATION = 8
# These only move or choose values, and so round nothing.
_EXACT = {
    *("clone", "copy", "to_copy", "cat", "stack", "index", "index_select", "gather", "embedding"),
    *(
        "where",
        "masked_fill",
        "repeat",
        "flip",
        "constant_pad_nd",
        "relu",
        "abs",
        "neg",
        "unsafe_view",
    ),
    *("max", "min", "amax", "amin", "maximum", "minimum", "clamp", "sort", "topk", "lift_fresh"),
}
_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "mv", "addmv"}
# These leave open which of several equal values they choose.
_FREE_AMONG_TIES = {"topk", "sort"}


class RoundingNoise(TorchDispatchMode):
    """Adds about `last_bits` units of rounding error to the result of every op.

    Attributes:
        overflowed: Whether a result came so near to overflowing that a file may not agree on it.
    """

    def __init__(self, last_bits: float, seed: int) -> None:
        super().__init__()
        self.overflowed = False
        self._last_bits = last_bits
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__.strip("_")
        if name in _FREE_AMONG_TIES and not kwargs.get("stable"):
            args = tree_map(self._with_ties_broken, args)
        result = func(*args, **kwargs)
        operands = [leaf for leaf in tree_leaves(args) if _is_dense_float(leaf)]
        makes_new_values = (
            name not in _EXACT and not name.startswith("new_") and "_like" not in name
        )
        if not operands or func.is_view or not makes_new_values or _changes_only_shape(func):
            return result
        for output in filter(_is_dense_float, tree_leaves(result)):
            terms = operands[-1].shape[-2] if name in _PRODUCTS and operands[-1].dim() > 1 else None
            terms = terms or max(operand.numel() for operand in operands) / output.numel()
            self._disturb(output, terms, torch.Tag.pointwise not in func.tags)
        return result

    def _disturb(self, tensor: Tensor, terms: float, is_sum: bool) -> None:
        """Add noise in place. A sum that nearly cancels has the error of its terms, not its own."""
        magnitude = tensor.abs().nan_to_num(0, 0, 0)
        self.overflowed |= bool(magnitude.max() > _OVERFLOW)
        if is_sum and tensor.dim():
            width = tensor.shape[-1] if tensor.dim() > 1 else 1
            typical = magnitude.reshape(-1, width).mean(0)
            amplification = min(max(math.sqrt(terms) / 2, 1), _MAX_AMPLIFICATION)
            magnitude = (magnitude + typical) * amplification
        # Zeros and counts are exact in any order of adding.
        is_exact = (tensor == tensor.round()) & (tensor.abs() < 2**20)
        tensor += (magnitude * self._noise_like(tensor)).masked_fill(is_exact, 0)

    def _with_ties_broken(self, value: Any) -> Any:
        if not _is_dense_float(value):
            return value
        magnitude = value.abs().nan_to_num(0, 0, 0)
        return value + 4 * (magnitude + (magnitude.mean() or 1e-30)) * self._noise_like(value)

    def _noise_like(self, tensor: Tensor) -> Tensor:
        noise = torch.randn(tensor.shape, generator=self._generator).to(tensor.dtype)
        return noise * (self._last_bits * torch.finfo(tensor.dtype).eps / 2)


def _changes_only_shape(func: Any) -> bool:
    return torch.Tag.inplace_view in func.tags or not schema_of(func).returns


def _is_dense_float(value: Any) -> bool:
    is_dense = isinstance(value, Tensor) and value.layout == torch.strided
    return is_dense and value.is_floating_point() and value.numel() > 0
