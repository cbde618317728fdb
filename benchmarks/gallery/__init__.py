"""Whole models, written as public code writes them, with a file for each family.

They keep the idioms that make export hard, on purpose. `benchmarks/gallery_table.py` exports and
serves them at their usual sizes, and the tests do so with small versions.
"""

from . import (
    atomistic,
    heterogeneous,
    large_graphs,
    molecules,
    point_clouds,
    pooling,
    simulation,
    temporal,
)
from .entry import Entry, answer, file_name

__all__ = ["MODELS", "Entry", "answer", "file_name"]

MODELS: dict[str, Entry] = {
    **molecules.MODELS,
    **atomistic.MODELS,
    **simulation.MODELS,
    **point_clouds.MODELS,
    **temporal.MODELS,
    **heterogeneous.MODELS,
    **large_graphs.MODELS,
    **pooling.MODELS,
}
