"""Emits nodes from inside a translation, where torch's exporter records every call to `op`."""

from functools import cache
from typing import Any

import onnx_ir as ir
import onnxscript
from onnx.defs import OpSchema
from onnx_ir import Value
from onnxscript.values import Op, Opset

from ..ops import OPS
from ..ops.builder import DOMAIN

op: Any = onnxscript.opset18
_TYPES = {"f": "tensor(float)", "i": "tensor(int64)"}


def emit(name: str, *inputs: Value) -> Any:
    """A `gnnserve` node. Until `flatten_ranks`, its matrices may have any rank."""
    return _callable(name)(*inputs)


def scalar(count: Value | int) -> Value:
    return op.Constant(value_int=count) if isinstance(count, int) else op.Squeeze(count)


def segment(reduction: str, values: Value, index: Value, count: Value | int) -> Value:
    result = emit(f"Segment{reduction}", values, index, scalar(count))
    if values.shape is not None:
        result.shape, result.dtype = ir.Shape([None, *values.shape[1:]]), ir.DataType.FLOAT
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
