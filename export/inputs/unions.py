"""Joins several inputs into one, with no edges between them."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from ...graphs import TensorSpec
from ...graphs.schema import Role
from .signature import Signature, Tensors


def disjoint_union(signature: Signature, parts: Sequence[Tensors]) -> Tensors:
    """Return `parts` as one batch. An input with no counted axis is taken from the first."""
    sizes = [signature.sizes_of(part) for part in parts]
    starts = {axis: [0, *accumulate(size[axis] for size in sizes)] for axis in signature.axes}
    return {
        name: _join(spec, [part[name] for part in parts], starts)
        for name, spec in signature.specs.items()
    }


def _join(spec: TensorSpec, tensors: list[Tensor], starts: dict[str, list[int]]) -> Tensor:
    if spec.role is Role.SIZE:
        return torch.stack(tensors).sum()
    if not spec.counted_axes:
        return tensors[0]
    if spec.role in (Role.INDEX, Role.BATCH, Role.PTR, Role.OFFSETS):
        tensors = [_shifted(spec, tensor, number, starts) for number, tensor in enumerate(tensors)]
    if spec.role in (Role.PTR, Role.OFFSETS):
        return torch.cat([tensors[0][:1], *(offsets[1:] for offsets in tensors)])
    if len(spec.counted_axes) == 1:
        return torch.cat(tensors, *spec.counted_axes)

    # A dense adjacency matrix is joined along its diagonal.
    shape = [starts[axis][-1] if isinstance(axis, str) else axis for axis in spec.shape]
    joined = tensors[0].new_zeros(shape)
    for number, tensor in enumerate(tensors):
        block = joined
        for dimension, axis in spec.counted_axes.items():
            block = block.narrow(dimension, starts[axis][number], tensor.shape[dimension])
        block.copy_(tensor)
    return joined


def _shifted(spec: TensorSpec, index: Tensor, number: int, starts: dict[str, list[int]]) -> Tensor:
    shifts = [starts[axis][number] if isinstance(axis, str) else 0 for axis in spec.indexes]
    if len(shifts) == 1:
        return index + shifts[0]
    return torch.stack([row + shift for row, shift in zip(index, shifts, strict=True)])
