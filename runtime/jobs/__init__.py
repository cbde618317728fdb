"""Batch jobs: any number of inputs to one output, which can be resumed if it is stopped."""

from .predicting import predict_files
from .status import JobStatus

__all__ = ["JobStatus", "predict_files"]
