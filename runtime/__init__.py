"""Runs exported models on onnxruntime. Nothing here imports torch."""

import os

# onnxruntime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from ..base.errors import ModelError
from .predictor import Predictor
from .results import Result
from .session import open_session
from .stored import QueryResult, StoredGraph

__all__ = ["ModelError", "Predictor", "QueryResult", "Result", "StoredGraph", "open_session"]
