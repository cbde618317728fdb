"""The Open Inference Protocol (KServe v2) over HTTP, with its binary tensor extension.

A request holds one graph. Its inputs are the graph's arrays, under their usual names.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.json_text import to_json
from ..graphs import TensorSpec
from ..graphs.schema import EDGES, GRAPHS, STRUCTURE, as_numbers, cast
from ..runtime import Predictor, Result

HEADER_LENGTH = "Inference-Header-Content-Length"
_DTYPES = {
    "BOOL": "bool",
    **{
        f"{kind}{bits}".upper(): f"{kind}{bits}"
        for kind in ("int", "uint")
        for bits in (8, 16, 32, 64)
    },
    **{f"FP{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
_DATATYPES = {dtype: name for name, dtype in _DTYPES.items()} | {"str": "BYTES"}
_MOST_AXES = 8


@dataclass(frozen=True, slots=True)
class Inference:
    id: str | None
    arrays: dict[str, NDArray]
    outputs: dict[str, bool]  # The ones asked for, and whether each is to be binary.


def model_metadata(name: str, predictor: Predictor) -> dict[str, Any]:
    def tensors(specs: Mapping[str, TensorSpec]) -> list[dict[str, Any]]:
        return [
            {
                "name": key,
                "datatype": _DATATYPES[spec.dtype],
                "shape": [
                    1 if n == GRAPHS else -1 if isinstance(n, str) else n for n in spec.shape
                ],
            }
            for key, spec in specs.items()
        ]

    inputs = {key: spec for key, spec in predictor.schema.inputs.items() if key not in STRUCTURE}
    inputs.setdefault("edge_index", TensorSpec("int64", (2, EDGES)))
    about = {"name": name, "versions": ["1"], "platform": "onnxruntime_onnx"}
    return about | {"inputs": tensors(inputs), "outputs": tensors(_outputs(predictor))}


def decode(header: Any, binary: memoryview, predictor: Predictor) -> Inference:
    if not isinstance(header, dict) or not isinstance(header.get("id"), str | None):
        raise ValueError("the request must be an object with inputs, and an id that is a string")
    arrays = {}
    for tensor in _named(header, "inputs"):
        size = _parameters(tensor).get("binary_data_size")
        if size is not None and (type(size) is not int or not 0 <= size <= len(binary)):
            raise ValueError(f"{tensor['name']}: binary_data_size is not within the body")
        if tensor["name"] not in predictor.schema.inputs.keys() | {"edge_index"}:
            raise ValueError(f"the model has no input {tensor['name']!r:.40}")
        arrays[tensor["name"]] = _array(tensor, None if size is None else binary[:size])
        binary = binary[size or 0 :]
    if len(binary):
        raise ValueError(f"{len(binary):,} bytes of the body belong to no input")
    if arrays.pop("batch", np.zeros(1)).any():
        raise ValueError("send one graph in each request: the server does the batching")

    known, all_binary = _outputs(predictor), bool(_parameters(header).get("binary_data_output"))
    outputs = {
        tensor["name"]: bool(_parameters(tensor).get("binary_data", all_binary))
        for tensor in (_named(header, "outputs") if header.get("outputs") else [])
    }
    if unknown := outputs.keys() - known.keys():
        raise ValueError(f"the model has no output {min(unknown)!r:.40}, only {', '.join(known)}")
    usual = [name for name in known if name != "embeddings" or not predictor.interpreter.kind]
    return Inference(header.get("id"), arrays, outputs or dict.fromkeys(usual, all_binary))


def encode(
    name: str, predictor: Predictor, request: Inference, result: Result
) -> tuple[bytes, list[bytes]]:
    """The answer's JSON, and the binary tensors that follow it."""
    specs, tensors, blobs = _outputs(predictor), [], []
    for key, is_binary in request.outputs.items():
        if result.outputs is not None:
            array = result.outputs[key]
        else:
            array = np.asarray(getattr(result, "prediction" if key == "values" else key))
            array = array.reshape(-1, *map(int, specs[key].shape[1:]))
        tensor = {"name": key, "datatype": _DATATYPES[specs[key].dtype], "shape": array.shape}
        if not is_binary:
            tensors.append(tensor | {"data": array.ravel()})
            continue
        if array.dtype.kind == "U":
            texts = map(str.encode, array.tolist())
            blobs.append(b"".join(len(text).to_bytes(4, "little") + text for text in texts))
        else:
            blobs.append(array.astype(specs[key].dtype, copy=False).tobytes())
        tensors.append(tensor | {"parameters": {"binary_data_size": len(blobs[-1])}})
    answer = {"model_name": name, "model_version": "1", "outputs": tensors}
    return to_json(answer | ({} if request.id is None else {"id": request.id})), blobs


def _outputs(predictor: Predictor) -> dict[str, TensorSpec]:
    about, specs = predictor.interpreter, dict(predictor.schema.outputs)
    if about.kind == "class":
        dtype = "str" if about.classes.dtype.kind == "U" else "int64"
        specs["prediction"] = TensorSpec(dtype, (str(about.level),))
    return specs


def _named(header: dict[str, Any], key: str) -> list[dict[str, Any]]:
    tensors = header.get(key)
    if not isinstance(tensors, list) or not all(
        isinstance(tensor, dict) and isinstance(tensor.get("name"), str) for tensor in tensors
    ):
        raise ValueError(f"{key} must be a list of objects, each with a name")
    return tensors


def _parameters(record: dict[str, Any]) -> dict[str, Any]:
    return record["parameters"] if isinstance(record.get("parameters"), dict) else {}


def _array(tensor: dict[str, Any], binary: memoryview | None) -> NDArray:
    name, shape, dtype = (
        tensor["name"],
        tensor.get("shape"),
        _DTYPES.get(str(tensor.get("datatype"))),
    )
    if dtype is None:
        raise ValueError(f"{name}: datatype must be one of {', '.join(_DTYPES)}")
    if not isinstance(shape, list) or not (
        len(shape) <= _MOST_AXES and all(type(n) is int and 0 <= n < 2**31 for n in shape)
    ):
        raise ValueError(f"{name}: shape must be a list of up to {_MOST_AXES} sizes")
    if binary is None:
        values = cast(name, as_numbers(name, tensor.get("data")), dtype)
    elif len(binary) % np.dtype(dtype).itemsize:
        raise ValueError(f"{name}: {len(binary):,} bytes are no whole number of {dtype} values")
    else:
        values = np.frombuffer(binary, dtype).copy()  # The copy is aligned.
    if values.size != math.prod(shape):
        raise ValueError(f"{name} has {values.size:,} values, which do not fill the shape {shape}")
    return values.reshape(shape)
