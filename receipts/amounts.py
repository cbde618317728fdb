"""The earlier import path of `receipts.decoding.amounts`, kept for programs that use it."""

from .decoding.amounts import read_amount
from .decoding.currencies import read_currency

__all__ = ["read_amount", "read_currency"]
