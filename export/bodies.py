"""The earlier import path of `export.ops`, kept for programs that use it."""

from .ops import OPS, function

__all__ = ["OPS", "function"]
