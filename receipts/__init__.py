"""Reads company, date, address and total from receipts."""

from .boxes import Box, Document
from .decoding.spans import Field
from .extractor import Extractor, Receipt

__all__ = ["Box", "Document", "Extractor", "Field", "Receipt"]
