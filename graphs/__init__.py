"""Graphs, their check against a model's schema, and their merging into batches."""

from ..base.errors import InputError, TooLargeError
from .batch import Batch
from .graph import Graph
from .schema import Role, Schema, TensorSpec

__all__ = ["Batch", "Graph", "InputError", "Role", "Schema", "TensorSpec", "TooLargeError"]
