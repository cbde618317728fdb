"""What a file takes: the spec of each input, and what became of the integer arguments."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ...graphs import TensorSpec
from ...graphs.schema import GRAPHS, Role
from ...model_zoo.segments import size_from
from .arguments import Arguments

Tensors = Mapping[str, Tensor]
Dims = Mapping[str, Mapping[int, str]]  # For each input, what each of its free axes counts.

PLUS_ONE = " + 1"  # Offsets have one entry more than their axis has rows: "nodes + 1".


@dataclass(frozen=True)
class Signature:
    """The inputs of a file.

    An integer argument is one of three things: an input, a count, or frozen at its value.

    Attributes:
        counts: The integer arguments that follow the length of an axis, and that axis.
        fixed: The axes that turned out not to be free, and their lengths.
        implied: In a file for one graph, the arguments that say so, such as `batch`.
    """

    specs: dict[str, TensorSpec]
    counts: dict[str, str] = field(default_factory=dict)
    fixed: dict[str, int] = field(default_factory=dict)
    implied: dict[str, TensorSpec] = field(default_factory=dict)

    @property
    def dims(self) -> Dims:
        return {
            name: {at: axis for at, axis in enumerate(spec.shape) if isinstance(axis, str)}
            for name, spec in self.specs.items()
        }

    @property
    def axes(self) -> list[str]:
        """Every axis that is counted, in order of first use."""
        named = []
        for spec in self.specs.values():
            named += [axis for axis in (*spec.shape, *spec.indexes) if isinstance(axis, str)]
        return list(dict.fromkeys(axis.removesuffix(PLUS_ONE) for axis in named))

    def inputs_from(self, arguments: Arguments) -> Tensors:
        """Return the leaves that are inputs, with each integer as a scalar tensor."""
        return {name: torch.as_tensor(arguments.leaves[name].value) for name in self.specs}

    def length_of(self, axis: str, inputs: Tensors) -> int:
        """Return the length of `axis` in `inputs`. While tracing it is a symbol."""
        for name, spec in self.specs.items():
            if axis in spec.shape:
                return inputs[name].shape[spec.shape.index(axis)]
        for name, spec in self.specs.items():
            if spec.role is Role.SIZE and spec.indexes == (axis,):
                return size_from(inputs[name])
            if spec.role is Role.BATCH and axis == GRAPHS:
                return size_from(inputs[name].max()) + 1
        offsets = next(n for n, spec in self.specs.items() if spec.shape == (axis + PLUS_ONE,))
        return inputs[offsets].shape[0] - 1

    def sizes_of(self, inputs: Tensors) -> dict[str, int]:
        """Return the length of every axis in `inputs`."""
        return {axis: self.length_of(axis, inputs) for axis in self.axes}

    def with_fixed(self, axes: Collection[str], example: Tensors) -> "Signature":
        """Return this signature with `axes` fixed at the lengths that they have in `example`."""
        fixed: dict[str | int, int] = {}
        for axis in axes:
            fixed[axis] = self.length_of(axis, example)
            fixed[axis + PLUS_ONE] = fixed[axis] + 1
        specs = {}
        for name, spec in self.specs.items():
            if spec.role is Role.SIZE and spec.indexes[0] in fixed:
                continue
            shape = tuple(fixed.get(axis, axis) for axis in spec.shape)
            indexes = tuple(fixed.get(axis, axis) for axis in spec.indexes)
            specs[name] = replace(spec, shape=shape, indexes=indexes)
            if spec.role not in (Role.VALUES, Role.INDEX) and fixed.keys() & spec.indexes:
                specs[name] = replace(specs[name], role=Role.VALUES, indexes=())
        counts = {name: axis for name, axis in self.counts.items() if axis not in fixed}
        return Signature(specs, counts, {axis: fixed[axis] for axis in axes})
