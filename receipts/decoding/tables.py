"""The tables that a receipt can hold, and their columns."""

from .values import Kind

# The kind of each column of each table. A model's cell scores are in this order.
TABLES: dict[str, dict[str, Kind]] = {
    "items": {
        "description": "text",
        "quantity": "quantity",
        "unit_price": "amount",
        "amount": "amount",
    },
    "taxes": {"rate": "quantity", "amount": "amount"},
    "discounts": {"amount": "amount"},
}

COLUMNS = [(table, column) for table, columns in TABLES.items() for column in columns]
