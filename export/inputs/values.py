"""Changes the values of inputs, to those on which a wrong translation would show."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from ...graphs import TensorSpec
from ...graphs.schema import Role
from .evidence import is_integer
from .signature import Signature, Tensors

LARGE, SMALL = 30.0, 1e-5
# A time in milliseconds. It is past 2³¹, and so large that no tensor of that length can be made.
_LARGE_INTEGER = 1_700_000_000_000

# Returns one input with other values. It is given a random generator and the input's spec.
Change = Callable[[Tensor, Generator, TensorSpec], Tensor]


def changed(signature: Signature, inputs: Tensors, change: Change) -> Tensors:
    """Return `inputs` after `change`. Indices, and columns that hold categories, stay valid."""
    generator = torch.Generator().manual_seed(0)
    result = dict(inputs)
    for name, spec in signature.specs.items():
        tensor = inputs[name]
        if spec.role is Role.VALUES and tensor.dim() and tensor.numel():
            result[name] = change(tensor, generator, spec).to(tensor.dtype)
            if categorical := [*spec.limits, *spec.categories]:
                is_one_column = tensor.dim() == 1 or isinstance(spec.shape[-1], str)
                columns = slice(None) if is_one_column else categorical
                result[name][..., columns] = tensor[..., columns]
    return result


def _of_floats(change: Change) -> Change:
    def apply(tensor: Tensor, generator: Generator, spec: TensorSpec) -> Tensor:
        return change(tensor, generator, spec) if tensor.is_floating_point() else tensor

    return apply


def _some_rows(tensor: Tensor, generator: Generator, spec: TensorSpec) -> Tensor:
    """Return a mask of about a third of the rows, and of the first in any case."""
    dimension = next(iter(spec.counted_axes), 0)
    chosen = torch.rand(tensor.shape[dimension], generator=generator) < 1 / 3
    chosen[0] = True
    return chosen.view([-1 if at == dimension else 1 for at in range(tensor.dim())])


@_of_floats
def add_noise(tensor: Tensor, generator: Generator, spec: TensorSpec) -> Tensor:
    """Add noise as large as each column's spread. Weights and distances stay positive."""
    finite = tensor.nan_to_num(0, 0, 0).double()
    columns = finite.reshape(-1, tensor.shape[-1] if tensor.dim() > 1 else 1)
    spread = columns.std(0, correction=0)
    spread = spread.where(spread > 0, float(finite.abs().mean()) or 1.0)
    noisy = tensor + spread * torch.randn(tensor.shape, generator=generator)
    return noisy.abs() if bool((finite >= 0).all()) else noisy


@_of_floats
def make_negative(tensor: Tensor, generator: Generator, spec: TensorSpec) -> Tensor:
    """Make features negative. A vector is left alone, as it is usually a weight or a time."""
    return -tensor.abs() if tensor.dim() > 1 else tensor


def zero_some_rows(tensor: Tensor, generator: Generator, spec: TensorSpec) -> Tensor:
    return tensor.masked_fill(_some_rows(tensor, generator, spec), 0)


@_of_floats
def round_and_repeat(tensor: Tensor, generator: Generator, spec: TensorSpec) -> Tensor:
    """Round to halves, and make some rows copies of the first, so that there are ties."""
    rounded = (2 * tensor).round() / 2
    first = rounded.narrow(next(iter(spec.counted_axes), 0), 0, 1)
    return first.where(_some_rows(tensor, generator, spec), rounded)


def scale_by(factor: float) -> Change:
    return _of_floats(lambda tensor, generator, spec: tensor * factor)


def enlarge_integers(tensor: Tensor, generator: Generator, spec: TensorSpec) -> Tensor:
    """Replace some rows of integers by times in milliseconds, some months apart."""
    if not is_integer(tensor) or tensor.dtype != torch.int64:
        return tensor
    times = _LARGE_INTEGER + torch.randint(2**33, tensor.shape, generator=generator)
    return times.where(_some_rows(tensor, generator, spec), tensor)


def leave_some_missing(tensor: Tensor, generator: Generator, spec: TensorSpec) -> Tensor:
    if not spec.allow_nan:
        return tensor
    return tensor.masked_fill(torch.rand(tensor.shape, generator=generator) < 0.1, torch.nan)


def exaggerate(tensor: Tensor, generator: Generator, spec: TensorSpec) -> Tensor:
    """Make every value far larger, so that it would show in any statistic of a whole batch."""
    if tensor.dtype == torch.bool:
        return torch.ones_like(tensor)
    return tensor * 1e4 if tensor.is_floating_point() else tensor * 50 + 50
