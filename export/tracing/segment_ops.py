"""Ops that torch cannot capture, written again with ones that it can.

Each keeps its original's rules for empty segments, ties and `out=`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor

from ...model_zoo.segments import size_from
from .torch_private import assume

Size = int | None


def count_of(index: Tensor) -> int:
    """Return the largest index plus one, or 0 if there is no index."""
    count = size_from(torch.cat([index.flatten(), index.new_full((1,), -1)]).max() + 1)
    assume(count >= 0)
    return count


def _broadcast(index: Tensor, like: Tensor, axis: int) -> Tensor:
    """Expand `index` to the shape of `like`, as torch-scatter does.

    A vector lies along `axis`, and any other index along the leading axes.
    """
    for _ in range(axis if index.dim() == 1 else 0):
        index = index.unsqueeze(0)
    for _ in range(index.dim(), like.dim()):
        index = index.unsqueeze(-1)
    return index.expand(*like.shape[:axis], index.shape[axis], *like.shape[axis + 1 :])


def _resized(like: Tensor, axis: int, size: int) -> list[int]:
    return [size if at == axis else length for at, length in enumerate(like.shape)]


def _scatter(
    kind: str, src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: Size
) -> Any:
    axis = dim % src.dim()
    if out is None and size is None:
        size = count_of(index)
    shape = list(out.shape) if out is not None else _resized(src, axis, cast(int, size))
    spread = _broadcast(index, src, axis)
    if kind in ("max", "min"):
        return _extreme(kind, src, spread, axis, out, shape)
    start = src.new_full(shape, int(kind == "mul")) if out is None else out
    result = start.scatter_reduce(axis, spread, src, "prod" if kind == "mul" else "sum")
    if kind == "mul" and out is None:  # With no rows at all, torch-scatter gives 0 and not 1.
        result = result * torch.full((), src.shape[axis]).clamp(max=1)
    if kind == "mean":
        own = axis if index.dim() > 1 else 0
        sizes = src.new_zeros(_resized(index, own, shape[axis]))
        sizes = sizes.scatter_add(own, index, src.new_ones(index.shape)).clamp(min=1)
        rounding = None if src.is_floating_point() else "trunc"
        result = result.div(_broadcast(sizes, result, axis), rounding_mode=rounding)
    return result if out is None else out.copy_(result)


def _extreme(
    kind: str, src: Tensor, index: Tensor, axis: int, out: Tensor | None, shape: list[int]
) -> tuple[Tensor, Tensor]:
    """Return each segment's max or min, and the first row that holds it.

    An empty segment gives 0, and the number of rows.
    """
    if out is None:
        best = src.new_zeros(shape).scatter_reduce(axis, index, src, f"a{kind}", include_self=False)
        wins = src == best.gather(axis, index)
        if src.is_floating_point():  # torch-scatter starts from the largest finite number.
            unreached = -torch.inf if kind == "max" else torch.inf
            wins, best = wins & (src != unreached), best.masked_fill(best == unreached, 0)
    else:
        best = out.scatter_reduce(axis, index, src, f"a{kind}")
        wins = (src == best.gather(axis, index)) & (src != out.gather(axis, index))
    rows = src.shape[axis]
    position = torch.where(wins, _broadcast(torch.arange(rows), src, axis), rows)
    first = index.new_full(shape, rows).scatter_reduce(axis, index, position, "amin")
    return best if out is None else out.copy_(best), first


def _owners(offsets: Tensor, rows: int) -> Tensor:
    """Return how many of `offsets [..., S + 1]` each row has reached: 0 before, S + 1 after."""
    marks = offsets.new_zeros(*offsets.shape[:-1], rows + 1)
    return marks.scatter_add(-1, offsets, torch.ones_like(offsets)).cumsum(-1).narrow(-1, 0, rows)


def _segment_coo(kind: str, src: Tensor, index: Tensor, out: Tensor | None, size: Size) -> Any:
    return _scatter(kind, src, index, index.dim() - 1, out, size)


def _segment_csr(kind: str, src: Tensor, offsets: Tensor, out: Tensor | None) -> Any:
    axis, count = offsets.dim() - 1, offsets.shape[-1] - 1
    padded = _scatter(kind, src, _owners(offsets, src.shape[axis]), axis, None, count + 2)
    values, *where = (
        t.narrow(axis, 1, count) for t in (padded if kind in ("max", "min") else [padded])
    )
    values = values if out is None else out.copy_(values)
    return (values, *where) if where else values


def _gather_coo(src: Tensor, index: Tensor, out: Tensor | None) -> Tensor:
    result = src.gather(index.dim() - 1, _broadcast(index, src, index.dim() - 1))
    return result if out is None else out.copy_(result)


def _gather_csr(src: Tensor, offsets: Tensor, out: Tensor | None) -> Tensor:
    axis = offsets.dim() - 1
    rows = count_of(offsets[..., -1] - 1) if out is None else out.shape[axis]
    owner = _owners(offsets, rows) - 1
    result = _gather_coo(src, owner.clamp(0, src.shape[axis] - 1), None)
    covered = _broadcast((owner >= 0) & (owner < src.shape[axis]), src, axis)
    return result if out is None else out.copy_(torch.where(covered, result, out))


def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    """Stand in for `torch.segment_reduce`, with a scatter."""
    if offsets is None:
        assert lengths is not None, "the module has run, so it gave one or the other"
        offsets = torch.nn.functional.pad(lengths.cumsum(-1), (1, 0))
    axis = offsets.dim() - 1
    count = offsets.shape[-1] - 1
    kind = reduce.removeprefix("a")
    identity = {"max": -torch.inf, "min": torch.inf, "prod": 1}.get(kind, 0)
    start = identity if initial is None else initial
    index = _broadcast(_owners(offsets.long(), data.shape[axis]), data, axis)
    base = data.new_full(_resized(data, axis, count + 2), start)
    how = {"max": "amax", "min": "amin", "mean": "sum"}.get(kind, kind)
    result = base.scatter_reduce(axis, index, data, how).narrow(axis, 1, count)
    if kind != "mean":
        return result
    sizes = _broadcast(offsets[..., 1:] - offsets[..., :-1], result, axis)
    return result / (sizes if initial is None else sizes.clamp(min=1))


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    index = input.long()
    if weights is None:
        weights = torch.ones_like(index)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    count = count_of(torch.cat([index, index.new_full((1,), minlength - 1)]))
    return weights.new_zeros(count).scatter_add(0, index, weights)


def repeat_interleave(
    input: Tensor, repeats: Any = None, dim: int | None = None, *, output_size: Size = None
) -> Any:
    if repeats is None:
        input, repeats = torch.arange(input.shape[0]), input
    if not isinstance(repeats, Tensor) or repeats.dim() != 1 or isinstance(repeats.shape[0], int):
        return torch.repeat_interleave(input, repeats, dim, output_size=output_size)
    rows = count_of(repeats.sum() - 1) if output_size is None else output_size
    input = input.flatten() if dim is None else input
    return input.index_select(dim or 0, _owners(repeats.cumsum(0), rows))


_KINDS = ("sum", "mean", "min", "max")
TORCH_SCATTER: dict[str, Callable[..., Any]] = {
    **{f"scatter_{kind}": partial(_scatter, kind) for kind in (*_KINDS, "mul")},
    **{f"segment_{kind}_coo": partial(_segment_coo, kind) for kind in _KINDS},
    **{f"segment_{kind}_csr": partial(_segment_csr, kind) for kind in _KINDS},
    "gather_coo": _gather_coo,
    "gather_csr": _gather_csr,
}
