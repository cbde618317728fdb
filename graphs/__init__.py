"""The graph record, its validation against a model's schema, and batches."""

from ..base.errors import InputError, TooLargeError
from .batch import Batch
from .graph import Graph
from .schema import Role, Schema, TensorSpec

__all__ = ["Batch", "Graph", "InputError", "Role", "Schema", "TensorSpec", "TooLargeError"]
