"""The earlier import path of `train.run_folder`, kept for programs that use it."""

from .run_folder import FORMAT_VERSION, Run

__all__ = ["FORMAT_VERSION", "Run"]
