"""Inputs that work: for warm-up, the OpenAPI page and the web page."""

from typing import Any

from ..graphs import Schema
from ..graphs.schema import NODE_INDICES, STRUCTURE

_LINES = [
    [("MAPLE LANTERN BAKERY SDN BHD", 60)],
    [("(1234567-X)", 170)],
    [("NO. 18, JALAN MERPATI 4,", 90)],
    [("47100 PUCHONG, SELANGOR", 95)],
    [("TEL: 03-5550 0142", 130)],
    [("TAX INVOICE", 170)],
    [("DATE: 14/03/2026", 20), ("TIME: 09:41", 330)],
    [("SOURDOUGH LOAF", 20), ("1", 300), ("14.50", 410)],
    [("KAYA BUN", 20), ("3", 300), ("8.40", 423)],
    [("TOTAL", 20), ("RM", 350), ("22.90", 410)],
    [("CASH", 20), ("50.00", 410)],
    [("CHANGE", 20), ("27.10", 410)],
    [("THANK YOU", 185)],
]
RECEIPT = {
    "id": "example",
    "boxes": [
        {"text": text, "box": [left, 20 + 32 * row, left + 13 * len(text), 42 + 32 * row]}
        for row, line in enumerate(_LINES)
        for text, left in line
    ],
}


def example_graph(schema: Schema) -> dict[str, Any]:
    """Two nodes with an edge each way."""
    graph: dict[str, Any] = {"id": "example", "x": [[0], [0]], "edge_index": [[0, 1], [1, 0]]}
    for name, spec in schema.inputs.items():
        if name in NODE_INDICES:
            graph[name] = [[0, 1], [1, 0]]
        elif name not in STRUCTURE:
            value: Any = 0.5 if spec.dtype.startswith("float") else 0
            for axis in reversed(spec.shape):
                value = [value] * (axis if isinstance(axis, int) else 2)
            for column, allowed in spec.categories.items():
                value[0][column] = allowed[0]  # Both rows are this one list.
            graph[name] = value
    return graph
