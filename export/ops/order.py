"""The body of the ops that sort each row."""

from onnx_ir import Value

from .builder import Builder


def ascending_order(op: Builder, keys: Value, limit: Value) -> Value:
    """Return the positions of each row's `limit` lowest keys. TopK is stable."""
    _, order = op.node("TopK", keys, op.Unsqueeze(limit, [0]), largest=0, outputs=2).outputs
    return order
