"""What translations are written with: `op`, which records a node on each call, and helpers.

A Python number among a node's inputs becomes a constant with the type of the other inputs.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import onnx_ir as ir
import onnxscript
from onnx.defs import OpSchema
from onnx_ir import DataType, Value
from onnxscript.values import Op, Opset

from ..ops import OPS
from ..ops.builder import DOMAIN
from .recorder import tensor_of

op: Any = onnxscript.opset18
_TYPES = {"f": "tensor(float)", "i": "tensor(int64)"}

Operand = Value | float  # A tensor, a size that is free, or a Python number.
Size = Value | int


def constant(number: Any, dtype: DataType = DataType.INT64) -> Value:
    """Return a number, or a list of numbers, as a constant of `dtype`."""
    tensor = tensor_of(number, dtype)
    value = op.Constant(value=tensor)
    value.shape = ir.Shape(tensor.shape.numpy())
    return value


def cast(operand: Operand, dtype: DataType) -> Value:
    """Return `operand` as a value of `dtype`. A known shape stays known."""
    if not isinstance(operand, Value):
        return constant(operand, dtype)
    if operand.dtype == dtype:
        return operand
    result = op.Cast(operand, to=dtype)
    result.shape = operand.shape
    return result


def dtype_of(value: Value) -> DataType:
    assert value.dtype is not None, "the recorder gives every standard node's result a type"
    return value.dtype


def is_float(value: Value) -> bool:
    return dtype_of(value).is_floating_point()


def shape_of(value: Value) -> list[Any]:
    """Return the sizes of one of an aten op's arguments. A free size is not an `int`."""
    assert value.shape is not None, "torch gives every argument a shape"
    return list(value.shape)


def rank_of(value: Value) -> int:
    return len(shape_of(value))


def size_of(value: Value, axis: int) -> Value:
    """Return the length of an axis, which must not be negative, as a scalar."""
    return op.Squeeze(op.Shape(value, start=axis, end=axis + 1))


def vector(sizes: Sequence[Size]) -> Value:
    """Return a list of sizes, fixed or free, as one int64 vector."""
    if not any(isinstance(size, Value) for size in sizes):
        return constant(list(sizes))
    parts = [
        op.Reshape(size, [-1]) if isinstance(size, Value) else constant([size]) for size in sizes
    ]
    return op.Concat(*parts, axis=0)


def positions(value: Value, axis: int, rank: int) -> Value:
    """Return 0, 1, 2... along `axis` of `value`, with a length of 1 on its other axes."""
    numbers = op.Range(0, size_of(value, axis), 1)
    others = [other for other in range(rank) if other != axis]
    return op.Unsqueeze(numbers, others) if others else numbers


def with_length(value: Value, axis: int, length: Size) -> Value:
    """Return the shape of `value` with another length on `axis`."""
    before, after = op.Shape(value, end=axis), op.Shape(value, start=axis + 1)
    return op.Concat(before, vector([length]), after, axis=0)


def prepend(value: Value, axis: int, number: float) -> Value:
    """Return `value` with a slice that holds `number` put first along `axis`."""
    first = op.Expand(constant(number, dtype_of(value)), with_length(value, axis, 1))
    return op.Concat(first, value, axis=axis)


def emit(name: str, *inputs: Value) -> Any:
    """Record a `gnnserve` node. Until `flatten_ranks` has run, its matrices may have any rank."""
    return _callable(name)(*inputs)


def scalar(count: Value | int) -> Value:
    return op.Constant(value_int=count) if isinstance(count, int) else op.Squeeze(count)


def segment(reduction: str, values: Value, index: Value, count: Value | int) -> Value:
    """Reduce the float32 rows of `values` that share an `index`, into `count` rows."""
    result = emit(f"Segment{reduction}", values, index, scalar(count))
    result.dtype = DataType.FLOAT
    if values.shape is not None:
        result.shape = ir.Shape([None, *values.shape[1:]])
    return result


@cache
def _callable(name: str) -> Any:
    def parameters(side: str, letters: str) -> list[OpSchema.FormalParameter]:
        return [OpSchema.FormalParameter(f"{side}{at}", t) for at, t in enumerate(letters)]

    schema = OpSchema(
        name,
        DOMAIN,
        1,
        inputs=parameters("input", OPS[name].inputs),
        outputs=parameters("output", OPS[name].outputs),
        type_constraints=[(letter, [dtype], "") for letter, dtype in _TYPES.items()],
    )
    return Op(Opset(DOMAIN, 1), name, schema)
