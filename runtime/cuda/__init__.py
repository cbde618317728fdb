"""Runs models on onnxruntime's CUDA provider, once they have answered rightly there."""

from .driver import obstacle
from .provider import PROVIDER
from .running import MAX_ELEMENTS, run_bound

__all__ = ["MAX_ELEMENTS", "PROVIDER", "obstacle", "run_bound"]
