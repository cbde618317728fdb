"""Runs exported models on onnxruntime. Nothing here imports torch."""

import os

# onnxruntime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from ..base.errors import ModelError
from .predictor import Predictor
from .results import Result
from .session import open_session

__all__ = ["ModelError", "Predictor", "Result", "open_session"]
