"""The table of functions that torch cannot trace with free counts, and what is traced instead."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import recurrent, segment_ops, sized_functions
from .segment_ops import TORCH_SCATTER
from .torch_private import operator_name

__all__ = ["OF_ZEROS", "TORCH_SCATTER", "substitute_for"]


def substitute_for(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return what to trace in place of a torch function, which is mostly the function itself."""
    library, _, name = operator_name(function).partition("::")
    if library == "torch_scatter":
        return TORCH_SCATTER[name]
    if library:
        return function
    return _TORCH.get(getattr(function, "__name__", ""), function)


def _set_item(tensor: Tensor, key: Any, value: Any) -> None:
    """Stand in for `tensor[key] = value`, which would freeze a slice's bounds at the example's."""
    parts = list(key) if isinstance(key, tuple) else [key]
    ends = [end for part in parts if isinstance(part, slice) for end in (part.start, part.stop)]
    is_free = any(isinstance(end, Tensor | torch.SymInt) for end in ends + parts if _is_scalar(end))
    if isinstance(value, Tensor) and value.dim() <= tensor.dim():
        is_free |= any(isinstance(size, torch.SymInt) for size in value.shape)
    if not is_free or not all(isinstance(part, slice) or _is_scalar(part) for part in parts):
        return tensor.__setitem__(key, value)
    view = tensor[key]
    if isinstance(value, Tensor):
        view.copy_(value)
    else:
        view.fill_(value)


def _is_scalar(index: Any) -> bool:
    if isinstance(index, Tensor):
        return index.dim() == 0 and index.dtype != torch.bool
    return index is None or index is Ellipsis or isinstance(index, int | torch.SymInt)


def _bincount_of_zeros(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    counts = segment_ops.bincount(input, weights, minlength)
    return counts.index_select(0, torch.arange(torch.sym_max(minlength, 1)))


def _unique_of_zeros(
    input: Tensor, *, return_inverse: bool = False, return_counts: bool = False, **_: Any
) -> Any:
    results = [input.new_zeros(1)]
    if return_inverse:
        results.append(torch.zeros_like(input, dtype=torch.int64))
    if return_counts:
        results.append(torch.ones(1, dtype=torch.int64) * input.size(0))
    return tuple(results) if len(results) > 1 else results[0]


# Versions for the `batch` of one graph. Their results have one row, so Python can loop over them.
OF_ZEROS: dict[str, Callable[..., Any]] = {
    "bincount": _bincount_of_zeros,
    "unique": _unique_of_zeros,
    "unique_consecutive": _unique_of_zeros,
}

_TORCH: dict[str, Callable[..., Any]] = {
    "segment_reduce": segment_ops.segment_reduce,
    "bincount": segment_ops.bincount,
    "repeat_interleave": segment_ops.repeat_interleave,
    "lstm": recurrent.lstm,
    "gru": recurrent.gru,
    "__setitem__": _set_item,
    **sized_functions.BY_TORCH_NAME,
}
