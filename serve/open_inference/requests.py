"""Reads an inference request: its tensors, and the outputs that it asks for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...base.errors import InputError
from ...graphs import Schema, TensorSpec
from ...graphs.checking import SizeLimits
from ...graphs.schema import Arrays, Role
from ...graphs.values import as_numbers, cast
from ...runtime import Predictor
from ..graph_models import check_graph_count
from ..json_bodies import PIECE_BYTES, LargeArray, parse_body, to_numpy
from ..refusals import Refusal
from ..settings import Limits
from .description import DTYPES, output_specs
from .merged_batch import MergedBatch, count_graphs

HEADER_LENGTH = "Inference-Header-Content-Length"
_MAX_AXES = 8
_MAX_TENSORS = 4096
# Any graph may come with these, whether or not the model uses them.
_ALWAYS_ACCEPTED = ("x", "edge_index")
# Parameters of Triton's extensions. To ignore one would be to give another answer than is wanted.
_UNSUPPORTED_PARAMETERS = {
    "classification": "class_count is not supported: ask for the scores, and rank them",
    "shared_memory_region": "shared memory is not supported",
}


@dataclass(frozen=True, slots=True)
class Inference:
    """A request that has been read.

    Attributes:
        graphs: Each graph's inputs, not yet checked.
        batch: How the graphs were merged, if there are several.
        outputs: The outputs that are wanted, and whether each is to be binary.
    """

    id: str | None
    graphs: list[Arrays]
    batch: MergedBatch | None
    outputs: dict[str, bool]
    with_embeddings: bool


def decode(
    body: bytes, header_length: str | None, predictor: Predictor, limits: Limits
) -> Inference:
    """Read a body, which is `header_length` bytes of JSON and then the binary tensors."""
    json_bytes = _json_length(header_length, len(body))
    header = parse_body(body[:json_bytes], limits.depth)
    if not isinstance(header, dict) or not isinstance(header.get("id"), str | None):
        raise InputError("the request must be an object with inputs, and an id that is a string")
    outputs = _wanted_outputs(header, predictor)
    with_embeddings = "embeddings" in outputs and predictor.decoder.kind is not None
    tensors = _named_tensors(header, "inputs")
    if len(body) > PIECE_BYTES:
        _check_declared_sizes(tensors, predictor.schema, limits)
    arrays = _read_inputs(tensors, memoryview(body)[json_bytes:], predictor.schema)

    inputs = {name: array for name, array in arrays.items() if name in predictor.schema.inputs}
    count = count_graphs(inputs, predictor.schema)
    if count == 1:
        return Inference(header.get("id"), [arrays], None, outputs, with_embeddings)
    if not predictor.model.metadata.mergeable or predictor.schema.merge_obstacle():
        raise InputError("send one graph in each request: this model's graphs cannot be merged")
    check_graph_count(count, limits)
    batch = MergedBatch(inputs, predictor.schema, count, limits.request_rows)
    return Inference(header.get("id"), batch.graphs(), batch, outputs, with_embeddings)


def _json_length(header_length: str | None, body_length: int) -> int:
    if header_length is None:
        return body_length
    is_number = header_length.isascii() and header_length.isdigit() and len(header_length) <= 20
    if not is_number or int(header_length) > body_length:
        raise Refusal(400, f"{HEADER_LENGTH} is not within the body")
    return int(header_length)


def _wanted_outputs(header: dict[str, Any], predictor: Predictor) -> dict[str, bool]:
    known = output_specs(predictor)
    all_binary = bool(_parameters(header).get("binary_data_output"))
    if not header.get("outputs"):
        # A trained model gives its embeddings only on request.
        usual = [name for name in known if name != "embeddings" or not predictor.decoder.kind]
        return dict.fromkeys(usual, all_binary)
    outputs = {}
    for tensor in _named_tensors(header, "outputs"):
        name = tensor["name"]
        if name not in known:
            raise InputError(f"the model has no output {name!r:.40}, only {', '.join(known)}")
        outputs[name] = bool(_parameters(tensor).get("binary_data", all_binary))
    return outputs


def _check_declared_sizes(tensors: list[dict[str, Any]], schema: Schema, limits: Limits) -> None:
    """Refuse an oversize request from its tensors' shapes, before their data is read."""
    sizes: dict[str, int] = {}
    may_be_merged = False
    for tensor in tensors:
        if spec := schema.inputs.get(tensor["name"]):
            may_be_merged |= spec.is_structure
            _, shape = _dtype_and_shape(tensor)
            for dimension, axis in spec.counted_axes.items():
                if len(shape) == len(spec.shape):
                    sizes.setdefault(axis, shape[dimension] - (spec.role is Role.OFFSETS))
    if may_be_merged:
        max_nodes = min(limits.nodes * limits.graphs, limits.request_rows)
        SizeLimits(None, max_nodes, limits.request_rows).check(schema.axes, sizes)
    else:
        SizeLimits(schema.most_nodes, limits.nodes, limits.edges).check(schema.axes, sizes)


def _read_inputs(tensors: list[dict[str, Any]], binary: memoryview, schema: Schema) -> Arrays:
    arrays: Arrays = {}
    for tensor in tensors:
        name = tensor["name"]
        if name not in schema.inputs and name not in _ALWAYS_ACCEPTED:
            raise InputError(f"the model has no input {name!r:.40}")
        if name in arrays:
            raise InputError(f"{name} is given twice")
        size = _parameters(tensor).get("binary_data_size")
        if size is not None and (type(size) is not int or not 0 <= size <= len(binary)):
            raise InputError(f"{name}: binary_data_size is not within the body")
        dtype, shape = _dtype_and_shape(tensor)
        spec = schema.inputs.get(name)
        if size is None:
            values = _json_values(name, tensor.get("data"), dtype, spec)
        else:
            values = _binary_values(name, binary[:size], dtype)
            binary = binary[size:]
        if values.size != math.prod(shape):
            raise InputError(
                f"{name} has {values.size:,} values, which do not fill the shape {shape}"
            )
        if spec is not None and not spec.shape and shape == [1]:
            shape = []  # Triton has no scalars, so its clients send one as a vector.
        arrays[name] = values.reshape(shape)
    if len(binary):
        raise InputError(f"{len(binary):,} bytes of the body belong to no input")
    return arrays


def _named_tensors(header: dict[str, Any], key: str) -> list[dict[str, Any]]:
    tensors = header.get(key)
    if isinstance(tensors, LargeArray) and len(tensors) <= _MAX_TENSORS:
        tensors = tensors.items
    if not isinstance(tensors, list) or not all(
        isinstance(tensor, dict) and isinstance(tensor.get("name"), str) for tensor in tensors
    ):
        raise InputError(f"{key} must be a list of objects, each with a name")
    for tensor in tensors:
        for parameter, message in _UNSUPPORTED_PARAMETERS.items():
            if _parameters(tensor).get(parameter):
                raise InputError(f"{tensor['name']!r:.40}: {message}")
    return tensors


def _parameters(record: dict[str, Any]) -> dict[str, Any]:
    parameters = record.get("parameters")
    return parameters if isinstance(parameters, dict) else {}


def _dtype_and_shape(tensor: dict[str, Any]) -> tuple[str, list[int]]:
    name, datatype = tensor["name"], tensor.get("datatype")
    shape: Any = tensor.get("shape")
    if not isinstance(datatype, str) or datatype not in DTYPES:
        raise InputError(f"{name}: datatype must be one of {', '.join(DTYPES)}")
    if isinstance(shape, LargeArray) and len(shape) <= _MAX_AXES:  # It is mostly white space.
        shape = shape.items
    is_shape = (
        isinstance(shape, list)
        and len(shape) <= _MAX_AXES
        and all(type(size) is int and 0 <= size < 2**31 for size in shape)
        # Even an empty array needs sizes that NumPy can multiply.
        and math.prod(filter(None, shape)) < 2**48
    )
    if not is_shape:
        raise InputError(f"{name}: shape must be a list of up to {_MAX_AXES} sizes")
    return DTYPES[datatype], list(shape)


def _json_values(name: str, data: Any, dtype: str, spec: TensorSpec | None) -> NDArray:
    allow_nan = spec is not None and spec.allow_nan
    values = to_numpy(name, data) if isinstance(data, LargeArray) else data
    allow_infinity = spec is not None and spec.allow_infinity
    return cast(name, as_numbers(name, values, allow_nan), dtype, allow_nan, allow_infinity)


def _binary_values(name: str, data: memoryview, dtype: str) -> NDArray:
    if len(data) % np.dtype(dtype).itemsize:
        raise InputError(f"{name}: {len(data):,} bytes do not divide into {dtype} values")
    if dtype == "bool":
        return np.frombuffer(data, np.uint8) != 0
    return np.frombuffer(data, dtype).copy()  # The copy is aligned.
