"""Parses a request's JSON, a large body in pieces and only as far as it is used.

Parsing 60 MB in one call would hold the GIL for seconds and make 2 GB of Python objects, all before
any limit could be checked. So a large body is first scanned for its commas and brackets. Those give
the length of each large array, and the positions at which it can be cut into pieces.
"""

from .numbers import to_numpy
from .parsing import PIECE_BYTES, LargeArray, LargeObject, fully_parsed, parse_body

__all__ = ["PIECE_BYTES", "LargeArray", "LargeObject", "fully_parsed", "parse_body", "to_numpy"]
