"""Names a module's outputs, and works out what their axes count."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ...graphs import TensorSpec
from ..errors import ExportError
from .arguments import is_data, key_name

ANY = "any"  # An axis whose length follows none of the inputs' axes.


def name_outputs(result: Any, name: str = "output") -> dict[str, Tensor]:
    """Return the tensors that a module gave, by name.

    One tensor is `output`, and those of a tuple are `output_0`, `output_1` and so on. Those of a
    mapping, a named tuple, a dataclass or a PyG data object go by their keys.
    """
    if isinstance(result, Tensor):
        return {name: result}
    if is_data(result):
        result = _tensors_in(result.to_dict())
    elif hasattr(result, "_asdict"):
        result = result._asdict()
    elif dataclasses.is_dataclass(result):
        result = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}

    if isinstance(result, Mapping):
        prefix = "" if name == "output" else f"{name}_"
        parts = {f"{prefix}{key_name(key)}": value for key, value in result.items()}
    elif isinstance(result, list | tuple):
        parts = {f"{name}_{number}": value for number, value in enumerate(result)}
    else:
        kind = type(result).__name__
        raise ExportError(f"the module must return tensors, but {name} is a {kind}")
    outputs = {}
    for key, value in parts.items():
        if value is not None:
            outputs |= name_outputs(value, key)
    return outputs


def _tensors_in(attributes: Mapping[Any, Any]) -> dict[Any, Any]:
    return {
        key: _tensors_in(value) if isinstance(value, Mapping) else value
        for key, value in attributes.items()
        if isinstance(value, Tensor | Mapping)
    }


def output_spec(results: Sequence[Tensor], sizes: Sequence[Mapping[str, int]]) -> TensorSpec:
    """Return an output's spec, given its value and the inputs' sizes in each of several trials."""
    if len({result.dim() for result in results}) > 1:
        raise ExportError(
            "an output's number of axes changes with the graph, which a file's cannot; "
            "if it comes from .squeeze(), name the axis: .squeeze(-1)"
        )

    def axis_at(dimension: int) -> int | str:
        lengths = [result.shape[dimension] for result in results]
        if len(set(lengths)) == 1:
            return lengths[0]
        followed = (axis for axis in sizes[0] if lengths == [size[axis] for size in sizes])
        return next(followed, ANY)

    return TensorSpec(dtype_name(results[0]), tuple(map(axis_at, range(results[0].dim()))))


def dtype_name(tensor: Tensor) -> str:
    """Return NumPy's name for a tensor's type, or refuse one that a file cannot take or give."""
    if tensor.layout != torch.strided:
        raise ExportError("a file cannot return a sparse tensor: return its indices and values")
    if tensor.dtype == torch.bfloat16 or tensor.is_complex():
        raise ExportError(
            f"a {tensor.dtype} tensor cannot go into or out of a file: use float32 for it"
        )
    return str(tensor.dtype).removeprefix("torch.")
