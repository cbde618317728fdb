"""Sparse matrices, which a file holds as the indices and values of their entries."""

from .parts import KINDS, Parts, is_sparse, put_together, take_apart

__all__ = ["KINDS", "Parts", "is_sparse", "put_together", "take_apart"]
