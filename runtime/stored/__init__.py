"""Answers queries about one large graph, which is kept in a memory-mapped file."""

from .answers import QueryResult
from .graph import StoredGraph

__all__ = ["QueryResult", "StoredGraph"]
