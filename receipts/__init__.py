"""Reads receipts and invoices: their company, date and sums, and their items."""

from .decoding.fields import Field
from .decoding.receipt import Item, Receipt, Tax
from .document import Box, Document
from .extractor import Extractor

__all__ = ["Box", "Document", "Extractor", "Field", "Item", "Receipt", "Tax"]
