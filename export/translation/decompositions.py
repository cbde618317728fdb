"""Our own ways to write an op in terms of others, where torch's way exports to slow nodes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..tracing.torch_private import decomposition_table

_GROUP_NORM = torch.ops.aten.native_group_norm.default


def _group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    rows: int,
    channels: int,
    positions: int,
    groups: int,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return a group norm and its statistics, as a layer norm of each group. That can be fused."""
    size = channels // groups * positions
    if not isinstance(size, int):  # A group may then be empty, which a layer norm cannot take.
        torch_decomposition = decomposition_table[_GROUP_NORM]
        return torch_decomposition(x, weight, bias, rows, channels, positions, groups, eps)
    grouped = x.reshape(rows, groups, size)
    normalised, mean, inverse_std = torch.native_layer_norm(grouped, [size], None, None, eps)
    result = normalised.reshape(x.shape)
    by_channel = [channels, *[1] * (x.dim() - 2)]
    if weight is not None:
        result = result * weight.view(by_channel)
    if bias is not None:
        result = result + bias.view(by_channel)
    return result, mean.squeeze(2), inverse_std.squeeze(2)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {_GROUP_NORM: _group_norm}
