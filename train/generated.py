"""The earlier import path of `train.fields.generated`, kept for programs that use it."""

from .fields.generated import generate

__all__ = ["generate"]
