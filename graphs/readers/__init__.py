"""Reads graphs from files. A fault in a file becomes a record with an error; reading goes on."""

from ...base.paths import STDIN, display_name, expand
from .files import GRAPH_SUFFIXES, GraphFiles, Piece

__all__ = ["GRAPH_SUFFIXES", "STDIN", "GraphFiles", "Piece", "display_name", "expand"]
