"""Records the ONNX nodes that a translation calls for, and keeps Python's numbers exact.

torch's own recorder does not know the type of an intermediate value. So it writes `0.1` as a
float32 even where a float64 is needed, and it takes `-0.0` for `0.0`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
import onnxscript
from onnx_ir import DataType, Value

from ..tracing.torch_private import OpRecorder


class _NoCache(dict[Any, Value]):
    """Stands in for torch's cache of constants, whose keys take `0.0` and `-0.0` to be equal."""

    def __setitem__(self, key: Any, value: Value) -> None:
        pass


class Recorder(OpRecorder):
    """Collects nodes in `nodes`, and gives each result the type that its op's signature implies."""

    def __init__(self) -> None:
        super().__init__(onnxscript.opset18, _NoCache())

    def _call_op(
        self, op_signature: Any, named_inputs: Any, named_attrs: Any, num_outputs: int
    ) -> Sequence[Any]:
        if op_signature.name in ("Cast", "CastLike"):
            _cast_number_directly(named_inputs, named_attrs)
        outputs = super()._call_op(op_signature, named_inputs, named_attrs, num_outputs)
        if op_signature.domain == "" and "Sequence" not in op_signature.name:
            dtypes = _output_dtypes(op_signature, named_inputs, named_attrs)
            for position, output in enumerate(outputs):
                # An op with any number of results, such as Split, has one entry for them all.
                if dtype := dtypes[min(position, len(dtypes) - 1)]:
                    output.dtype = dtype
        return outputs


def tensor_of(number: Any, dtype: DataType) -> ir.TensorProtocol:
    """Return a number, or a list of them, as a tensor. It is rounded only once, as in torch."""
    with np.errstate(over="ignore", invalid="ignore"):
        return ir.tensor(np.asarray(number).astype(dtype.numpy()))


def _cast_number_directly(inputs: dict[str, Any], attributes: dict[str, Any]) -> None:
    dtype = attributes["to"] if "to" in attributes else getattr(inputs["target_type"], "dtype", 0)
    if dtype and isinstance(inputs["input"], int | float):
        inputs["input"] = tensor_of(inputs["input"], DataType(dtype))


def _output_dtypes(
    signature: Any, inputs: dict[str, Any], attributes: dict[str, Any]
) -> list[DataType | None]:
    if signature.name == "Cast":
        return [DataType(attributes["to"])]
    if signature.name in ("Constant", "ConstantOfShape"):
        if "value" in attributes:
            return [getattr(attributes["value"], "dtype", None)]
        is_integer = "value_int" in attributes or "value_ints" in attributes
        return [DataType.INT64 if is_integer else DataType.FLOAT]

    bound: dict[str, DataType] = {}
    for name, given in inputs.items():
        for value in given if isinstance(given, Sequence) else [given]:
            if value is not None and isinstance(value.type, ir.TensorType):
                bound[signature.params_map[name].type_constraint.name] = value.type.dtype

    def dtype_of(constraint: Any) -> DataType | None:
        if len(constraint.allowed_types) == 1:
            return next(iter(constraint.allowed_types)).dtype
        return bound.get(constraint.name)

    return [dtype_of(output.type_constraint) for output in signature.outputs]
