"""Converts between row numbers and CSR pointers, and remembers which came from which.

Code often turns row numbers into pointers only to build a CSR matrix from them. With the row
numbers at hand, neither conversion reaches the file.
"""

from typing import Any

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from .entries import index_of, pointers_of

_sources: Any = WeakIdKeyDictionary()


def to_pointers(index: Tensor, size: Any, out_int32: bool = False) -> Tensor:
    pointers = pointers_of(index.long(), size)
    pointers = pointers.int() if out_int32 else pointers
    _sources[pointers] = index.long()
    return pointers


def source_of(pointers: Tensor) -> Tensor | None:
    """Return the row numbers that `pointers` were made from in this trace, if they were."""
    return _sources.get(pointers)


def to_index(pointers: Tensor, entry_count: Any) -> Tensor:
    known = source_of(pointers)
    return index_of(pointers, entry_count) if known is None else known
