"""Writes a request's results as the protocol's tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...graphs import TensorSpec
from ...runtime import Result
from ..graph_models import GraphModel
from .description import DATATYPES, output_specs
from .requests import Inference


def encode(
    model: GraphModel, inference: Inference, results: Sequence[Result]
) -> tuple[dict[str, Any], list[bytes]]:
    """Return the answer's JSON part, and the binary tensors that follow it."""
    specs = output_specs(model.predictor)
    tensors = []
    binary = []
    for name, is_binary in inference.outputs.items():
        spec = specs[name]
        parts = [_output_array(result, name, spec) for result in results]
        array = inference.batch.merge(parts, spec) if inference.batch else parts[0]
        tensor = {"name": name, "datatype": DATATYPES[spec.dtype], "shape": array.shape}
        if is_binary:
            binary.append(_to_bytes(array, spec.dtype))
            tensor["parameters"] = {"binary_data_size": len(binary[-1])}
        else:
            tensor["data"] = array.ravel()
        tensors.append(tensor)
    answer = {"model_name": model.name, "model_version": "1", "outputs": tensors}
    if inference.id is not None:
        answer["id"] = inference.id
    return answer, binary


def _output_array(result: Result, name: str, spec: TensorSpec) -> NDArray:
    if result.outputs is not None:
        return result.outputs[name]
    # A trained model's result has dropped the axes of length 1, and calls its values `prediction`.
    value = getattr(result, "prediction" if name == "values" else name)
    return np.asarray(value).reshape(-1, *map(int, spec.shape[1:]))


def _to_bytes(array: NDArray, dtype: str) -> bytes:
    if dtype != "str":
        return array.astype(dtype, copy=False).tobytes()
    texts = (text.encode() for text in array.tolist())
    return b"".join(len(text).to_bytes(4, "little") + text for text in texts)
