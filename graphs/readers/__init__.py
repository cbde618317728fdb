"""Graphs from the files that people have. A fault in a file becomes a record, and never an end."""

from ...base.paths import STDIN, display_name, expand
from .files import GRAPH_SUFFIXES, GraphFiles, Piece

__all__ = ["GRAPH_SUFFIXES", "STDIN", "GraphFiles", "Piece", "display_name", "expand"]
