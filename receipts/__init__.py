"""Reads company, date, address and total from receipts."""

from .decoding.fields import Field
from .document import Box, Document
from .extractor import Extractor, Receipt

__all__ = ["Box", "Document", "Extractor", "Field", "Receipt"]
