"""Turns a PyTorch module into one ONNX file, and proves that the file gives the same answers."""

from .errors import ExportError
from .pipeline import Report, export_model

__all__ = ["ExportError", "Report", "export_model"]
