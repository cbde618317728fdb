"""Describes a model's tensors in the protocol's terms."""

from collections.abc import Mapping
from typing import Any

from ...graphs import TensorSpec
from ...graphs.schema import GRAPHS
from ...runtime import Predictor

# The NumPy dtype of each of the protocol's numeric datatypes.
DTYPES = {
    "BOOL": "bool",
    **{f"INT{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
DATATYPES = {dtype: datatype for datatype, dtype in DTYPES.items()} | {"str": "BYTES"}

_PLATFORM = "onnxruntime_onnx"
_ANY_SIZE = -1


def output_specs(predictor: Predictor) -> dict[str, TensorSpec]:
    """Return the outputs that can be asked for: the model's own, and a classifier's prediction."""
    specs = dict(predictor.schema.outputs)
    decoder = predictor.decoder
    if decoder.kind == "class":
        dtype = "str" if decoder.classes.dtype.kind == "U" else "int64"
        specs["prediction"] = TensorSpec(dtype, (str(decoder.level),))
    return specs


def model_metadata(name: str, predictor: Predictor) -> dict[str, Any]:
    """Return the tensors of a request for one graph, and of its answer."""

    def tensors(specs: Mapping[str, TensorSpec]) -> list[dict[str, Any]]:
        return [
            {"name": key, "datatype": DATATYPES[spec.dtype], "shape": _shape(spec)}
            for key, spec in specs.items()
        ]

    return {
        "name": name,
        "versions": ["1"],
        "platform": _PLATFORM,
        "inputs": tensors(predictor.schema.required_inputs()),
        "outputs": tensors(output_specs(predictor)),
    }


def model_config(name: str, predictor: Predictor) -> dict[str, Any]:
    """Return the same as Triton's model configuration, which tools such as perf_analyzer read."""

    def tensors(specs: Mapping[str, TensorSpec]) -> list[dict[str, Any]]:
        return [
            {"name": key, "data_type": _config_type(spec), "dims": _shape(spec)}
            for key, spec in specs.items()
        ]

    return {
        "name": name,
        "platform": _PLATFORM,
        "backend": "onnxruntime",
        "max_batch_size": 0,  # Triton's way to say that no tensor has an extra axis for batching.
        "input": tensors(predictor.schema.required_inputs()),
        "output": tensors(output_specs(predictor)),
    }


def _shape(spec: TensorSpec) -> list[int]:
    sizes = [1 if axis == GRAPHS else axis for axis in spec.shape]
    return [size if isinstance(size, int) else _ANY_SIZE for size in sizes]


def _config_type(spec: TensorSpec) -> str:
    return "TYPE_STRING" if spec.dtype == "str" else f"TYPE_{DATATYPES[spec.dtype]}"
