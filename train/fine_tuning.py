"""The earlier import path of `train.fields.fine_tuning`, kept for programs that use it."""

from .fields.fine_tuning import SHIPPED_RUN

__all__ = ["SHIPPED_RUN"]
