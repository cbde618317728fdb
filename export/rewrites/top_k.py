"""The rule that gives whole sorts to our kernel. onnxruntime's `TopK` suits only a small k."""

from onnx_ir import DataType, Node, Value

from ..ops.builder import Builder
from .applying import Declined, add_op
from .matching import fill_value, inputs_of

_OP_FOR = {DataType.FLOAT: "FloatOrder", DataType.INT64: "IntegerOrder"}


def whole_sort(node: Node, op: Builder) -> tuple[Value, Value] | None:
    """TopK(x, k), where k may be the whole axis  ->  the order, and x gathered in that order"""
    if node.op_type != "TopK":
        return None
    x, k = inputs_of(node)
    if x.shape is None or x.dtype is None or x.dtype not in _OP_FOR:
        raise Declined("its keys are not float32 or int64, or their rank is not known")
    last = len(x.shape) - 1
    axis = node.attributes.get_int("axis", -1) % len(x.shape)
    if fill_value(k) not in (None, x.shape[axis]):
        raise Declined("it takes a fixed few of the entries")

    keys = x
    if node.attributes.get_int("largest", 1):
        # Integers are reversed as -1 - x, because -x overflows on the lowest one.
        keys = op.Neg(x) if x.dtype == DataType.FLOAT else op.Sub(-1, x)
    swap = list(range(last + 1))
    swap[axis], swap[last] = last, axis
    if axis != last:
        keys = op.Transpose(keys, perm=swap)

    rows = op.Flatten(keys, axis=last)
    (order,) = add_op(op, _OP_FOR[x.dtype], keys=rows, limit=op.Squeeze(k))
    if last != 1:
        order = op.Reshape(order, op.Concat(op.Shape(keys, end=last), k, axis=0), allowzero=1)
    if axis != last:
        order = op.Transpose(order, perm=swap)
    return op.GatherElements(x, order, axis=axis), order
