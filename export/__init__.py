"""Turns a PyTorch module into one ONNX file, and checks that the file gives the same answers."""

from .errors import ExportError
from .pipeline import export_model
from .report import Report

__all__ = ["ExportError", "Report", "export_model"]
