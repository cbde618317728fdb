"""A fixed reading of the example receipt with all ten fields, so that a test needs no model."""

import paper
from gnnserve.receipts import Field, Item, Receipt, Tax

KINDS = {
    "company": "text",
    "date": "date",
    "address": "text",
    "total": "amount",
    "subtotal": "amount",
    "tax": "amount",
    "tip": "amount",
    "discount": "amount",
    "number": "text",
    "due_date": "date",
}


def field(kind, printed, value=None, confidence=0.99, **parts):
    """Return a field that lies in the example's first box with the text `printed`."""
    corners = next(tuple(box["box"]) for box in paper.BOXES if printed in box["text"])
    parts |= {"currency": "MYR"} if kind == "amount" else {}
    text = parts.pop("text", printed)
    return Field(kind, text, value or printed, confidence, [corners], [1], **parts)


def receipt(name):
    """Return the reading. Its second item is doubtful, and its third looks like a formula."""
    fields = dict.fromkeys(KINDS) | {
        "company": field("text", paper.ANSWER["company"]),
        "date": field("date", "23/09/2026", "2026-09-23", ambiguous=False),
        "address": field("text", "LOT 27, JALAN CEMPAKA BIRU 3,"),
        "total": field("amount", "38.70"),
        "subtotal": field("amount", "36.50"),
        "tax": field("amount", "2.19"),
        "number": field("text", "004217"),
    }
    items = [
        Item(field("text", "NASI LEMAK AYAM"), None, None, field("amount", "23.80")),
        Item(field("text", "TEH TARIK"), None, None, field("amount", "7.00", confidence=0.3)),
        Item(field("text", "KUIH LAPIS", "=KUIH"), None, None, field("amount", "5.70")),
    ]
    taxes = [Tax(field("quantity", "6%", "6"), field("amount", "2.19"))]
    return Receipt(name, fields, [], items, taxes, balanced=True)
