"""What torch's own exporters make of a gallery model, given every help short of changing it.

They take only tensors, so the model is wrapped to take its tensors flat. Each axis whose length
differs between the example and the fresh graphs is declared free.
"""

import copy
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data.data import BaseData

from gnnserve.runtime import open_session

from .entry import call


def map_tensors(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """Return a copy of nested arguments, with `change` applied to each tensor in a fixed order."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, dict):
        return {key: map_tensors(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [map_tensors(part, change) for part in value]
    if isinstance(value, BaseData):
        return copy.copy(value).apply(change)
    if dataclasses.is_dataclass(value):
        return dataclasses.replace(value, **map_tensors(vars(value), change))
    return value


def tensors_of(arguments: Any) -> list[Tensor]:
    tensors: list[Tensor] = []
    map_tensors(arguments, lambda tensor: tensors.append(tensor) or tensor)
    return tensors


class _Flat(nn.Module):
    def __init__(self, module: nn.Module, example: Any) -> None:
        super().__init__()
        self.module = module
        self.nest = lambda tensors: map_tensors(example, lambda _: next(tensors))

    def forward(self, tensors: list[Tensor]) -> list[Tensor]:
        return call(self.module, self.nest(iter(tensors)))


def export(module: nn.Module, example: Any, graphs: list[Any], path: Path, dynamo: bool) -> None:
    """Write `module` with `torch.onnx.export`, which may raise anything."""
    tensors = [tensor.clone() for tensor in tensors_of(example)]
    free_axes = [
        [axis for axis in range(own.dim()) if any(t.size(axis) != own.size(axis) for t in others)]
        for own, *others in zip(tensors, *map(tensors_of, graphs), strict=True)
    ]
    names = [f"input_{number}" for number in range(len(tensors))]
    if dynamo:
        shapes = [dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in free_axes]
        options: dict[str, Any] = {"dynamic_shapes": (shapes,), "verbose": False}
    else:
        options = {"dynamic_axes": dict(zip(names, free_axes, strict=True))}
    flat = _Flat(module, example).eval()
    torch.onnx.export(
        flat, (tensors,), path, input_names=names, opset_version=18, dynamo=dynamo, **options
    )


def run(path: Path, graphs: list[Any]) -> list[list[np.ndarray]]:
    """Return the file's outputs for each graph."""
    session = open_session(path, "cpu", 2)
    used = [value.name for value in session.get_inputs()]
    outputs = []
    for graph in graphs:
        feed = {f"input_{number}": t.numpy() for number, t in enumerate(tensors_of(graph))}
        outputs.append(session.run(None, {name: feed[name] for name in used}))
    return outputs
