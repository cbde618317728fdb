"""Versions of the torch functions whose C++ code needs each size as a plain number.

torch's own would fix a count at its value in the example. These give the same results from ops
that leave it free. Their parameters have torch's names, as a caller may use those.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import torch_private


def _is_free(*sizes: Any) -> bool:
    return any(isinstance(size, torch.SymInt) for size in sizes)


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """Gather along `dim`, and broadcast the other axes."""
    if dim is None:
        return input.flatten().gather(0, indices.flatten())
    axis = dim % input.dim()
    others = [[*tensor.shape[:axis], 1, *tensor.shape[axis + 1 :]] for tensor in (input, indices)]
    shape = list(torch.broadcast_shapes(*others))
    shape[axis] = -1
    indices = torch.where(indices < 0, indices + input.size(axis), indices)
    return input.expand(shape).gather(axis, indices.expand(shape))


def _diagonal_numbers(rows: int, columns: int) -> Tensor:
    """Return, for each entry of a matrix, how far above the main diagonal it lies."""
    return torch.arange(columns) - torch.arange(rows).unsqueeze(1)


def triu_indices(row: int, col: int, offset: int = 0, **options: Any) -> Tensor:
    pairs = (_diagonal_numbers(row, col) >= offset).nonzero().t()
    return pairs.to(options.get("dtype") or torch.int64)


def tril_indices(row: int, col: int, offset: int = 0, **options: Any) -> Tensor:
    pairs = (_diagonal_numbers(row, col) <= offset).nonzero().t()
    return pairs.to(options.get("dtype") or torch.int64)


def fill_diagonal_(input: Tensor, fill_value: Any, wrap: bool = False) -> Tensor:
    if wrap or input.dim() != 2:
        return input.fill_diagonal_(fill_value, wrap)
    return input.masked_fill_(_diagonal_numbers(*input.shape) == 0, fill_value)


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    if r != 2:
        return torch.combinations(input, r, with_replacement)
    count = input.size(0)
    return input[triu_indices(count, count, 0 if with_replacement else 1).t()]


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "") -> Tensor:
    """Return all distances. torch would choose between two formulas by the number of rows."""
    return torch.cdist(x1, x2, p, "donot_use_mm_for_euclid_dist")


def pdist(input: Tensor, p: float = 2) -> Tensor:
    first, second = triu_indices(input.size(0), input.size(0), 1)
    return torch.linalg.vector_norm(input[first] - input[second], p, dim=1)


def kron(input: Tensor, other: Tensor) -> Tensor:
    rank = max(input.dim(), other.dim())
    outer, inner = ([1] * (rank - tensor.dim()) + [*tensor.shape] for tensor in (input, other))
    spread_input = input.reshape([size for length in outer for size in (length, 1)])
    spread_other = other.reshape([size for length in inner for size in (1, length)])
    shape = [first * second for first, second in zip(outer, inner, strict=True)]
    return (spread_input * spread_other).reshape(shape)


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    return reduce(torch.matmul, tensors)


def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    values = torch.cat([part for part in (prepend, input, append) if part is not None], dim)
    for _ in range(n):
        earlier = torch.arange(torch.sym_max(values.size(dim) - 1, 0))
        before, after = values.index_select(dim, earlier), values.index_select(dim, earlier + 1)
        values = after != before if values.dtype == torch.bool else after - before
    return values


def linspace(start: Any, end: Any, steps: int, **options: Any) -> Tensor:
    if not _is_free(start, end, steps):
        return torch.linspace(start, end, steps, **options)
    intervals = torch.scalar_tensor(steps - 1, dtype=torch.float64).clamp(min=1)
    values = start + torch.arange(steps, dtype=torch.float64) * (end - start) / intervals
    return values.to(options.get("dtype") or torch.get_default_dtype())


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    if not _is_free(num_classes) and num_classes != -1:
        return F.one_hot(tensor, num_classes)
    classes = torch.arange(num_classes if _is_free(num_classes) else tensor.max().item() + 1)
    rows = tensor.new_zeros(*tensor.shape, classes.size(0))
    return rows.scatter(-1, tensor.unsqueeze(-1), 1)


def chunk(input: Tensor, chunks: int, dim: int = 0) -> Sequence[Tensor]:
    """Cut into `chunks` parts. Where torch would give fewer, the last ones are empty."""
    if not _is_free(length := input.size(dim)):
        return torch.chunk(input, chunks, dim)
    return _parts(input, (length + chunks - 1) // chunks, chunks, dim)


def split(tensor: Tensor, *args: Any, **kwargs: Any) -> Sequence[Tensor]:
    """Split as torch does, also where an axis of k times n rows is split into parts of n."""
    dim = kwargs.pop("dim", args[1] if len(args) > 1 else 0)
    size = args[0] if args else next(iter(kwargs.values()))
    if _is_free(size) and _is_free(length := tensor.size(dim)):
        ratio = torch_private.expression_of(length) / torch_private.expression_of(size)
        if (ratio := ratio.cancel()).is_Integer:
            return _parts(tensor, size, int(ratio), dim)
    return torch.split(tensor, size, dim)


def _parts(tensor: Tensor, size: int, count: int, dim: int) -> tuple[Tensor, ...]:
    length = tensor.size(dim)
    ends = [torch.sym_min(number * size, length) for number in range(count + 1)]
    return tuple(
        torch.ops.aten.slice(tensor, dim, ends[number], ends[number + 1]) for number in range(count)
    )


def max_pool1d(input: Tensor, kernel_size: Any, *args: Any, **kwargs: Any) -> Tensor:
    """Pool as torch does, also where the window is the whole of a free axis, as in PointNet."""
    if _is_free(kernel_size) and not (
        args or kwargs.get("padding") or kwargs.get("return_indices")
    ):
        window, length = map(torch_private.expression_of, (kernel_size, input.size(-1)))
        if window == length:
            return input.amax(dim=-1, keepdim=True)
    return F.max_pool1d(input, kernel_size, *args, **kwargs)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    if training:
        return F.rrelu(input, lower, upper, training, inplace)
    return F.leaky_relu(input, (lower + upper) / 2, inplace)


BY_TORCH_NAME: dict[str, Callable[..., Any]] = {
    "cdist": cdist,
    "chunk": chunk,
    "combinations": combinations,
    "diff": diff,
    "fill_diagonal_": fill_diagonal_,
    "kron": kron,
    "linalg_multi_dot": multi_dot,
    "linspace": linspace,
    "max_pool1d": max_pool1d,
    "one_hot": one_hot,
    "pdist": pdist,
    "rrelu": rrelu,
    "split": split,
    "take_along_dim": take_along_dim,
    "tril_indices": tril_indices,
    "triu_indices": triu_indices,
}
