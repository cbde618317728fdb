"""Reads company, date, address and total from receipts."""

from .boxes import Box, Document
from .extractor import Extractor, Receipt
from .spans import Field

__all__ = ["Box", "Document", "Extractor", "Field", "Receipt"]
