"""Sparse matrices, which a file holds as the indices and values of their entries."""

from .mode import SparseMode, traceable_sparse
from .parts import KINDS, Parts, is_sparse, put_together, take_apart

__all__ = [
    "KINDS",
    "Parts",
    "SparseMode",
    "is_sparse",
    "put_together",
    "take_apart",
    "traceable_sparse",
]
