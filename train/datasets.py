"""The earlier import path of `train.graph_tasks.datasets`, kept for programs that use it."""

from .graph_tasks.datasets import SPLITS, Loader, Source, open_data

__all__ = ["SPLITS", "Loader", "Source", "open_data"]
