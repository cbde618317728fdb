"""The signature of a file that takes one graph, for a module that loops over a batch's graphs.

A file cannot hold a Python loop whose length varies. With one graph, such a loop has one round.
The file then has no `batch`, `ptr` or counts among its inputs: it makes them, so that nobody can
pass it several graphs.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from ...graphs import TensorSpec
from ...graphs.schema import GRAPHS, Role
from .signature import Signature, Tensors

_BATCH_STRUCTURE = (Role.BATCH, Role.PTR, Role.COUNTS)
_NUMBER_OF_GRAPHS = TensorSpec("int64", (), role=Role.SIZE, indexes=(GRAPHS,))


def signature_for_one_graph(signature: Signature) -> Signature | None:
    """Return `signature` without its batch structure, or None if that cannot be done."""
    implied = {
        name: spec for name, spec in signature.specs.items() if spec.role in _BATCH_STRUCTURE
    }
    implied |= {
        name: _NUMBER_OF_GRAPHS for name, axis in signature.counts.items() if axis == GRAPHS
    }
    specs = {
        name: replace(
            spec, shape=_with_one_graph(spec.shape), indexes=_with_one_graph(spec.indexes)
        )
        for name, spec in signature.specs.items()
        if name not in implied
    }
    counts = {name: axis for name, axis in signature.counts.items() if name not in implied}
    single = Signature(specs, counts, signature.fixed, implied)
    keeps_every_axis = set(single.axes) == set(signature.axes) - {GRAPHS}
    return single if implied and keeps_every_axis else None


def _with_one_graph(axes: tuple[int | str, ...]) -> tuple[int | str, ...]:
    return tuple(1 if axis == GRAPHS else axis for axis in axes)


def implied_arguments(signature: Signature, inputs: Tensors) -> dict[str, Any]:
    """Return the batch structure that says that `inputs` are one graph."""
    arguments: dict[str, Any] = {}
    for name, spec in signature.implied.items():
        dtype = getattr(torch, spec.dtype)
        if spec.role is Role.SIZE:
            arguments[name] = 1
        elif spec.role is Role.BATCH:
            rows = signature.length_of(str(spec.shape[0]), inputs)
            arguments[name] = torch.zeros(rows, dtype=dtype)
        else:
            ends = [0, 1] if spec.role is Role.PTR else [1]
            rows = signature.length_of(str(spec.indexes[0]), inputs)
            arguments[name] = torch.tensor(ends, dtype=dtype) * rows
    return arguments


def as_one_graph(specs: Mapping[str, TensorSpec], batch: Tensors) -> Tensors:
    """Return a batch as one graph with all its nodes, and with the first graph's own values."""
    inputs = {}
    for name, spec in specs.items():
        tensor = batch[name]
        for dimension, length in enumerate(spec.shape):
            tensor = tensor.narrow(dimension, 0, 1) if length == 1 else tensor
        inputs[name] = torch.zeros_like(tensor) if spec.indexes == (1,) else tensor
    return inputs
