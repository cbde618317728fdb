"""Translates the operator that stands for `radius` and `knn` into a `gnnserve` node."""

from collections.abc import Callable
from typing import Any

import torch
from onnx_ir import Value

from ..tracing import neighbour_search as _registers_the_operator  # noqa: F401
from .nodes import emit, op, scalar


def _neighbour_search(
    x: Value,
    y: Value,
    batch_x: Value,
    batch_y: Value,
    limit: int,
    skip_self: bool,
    squared_radius: float | None = None,
) -> Value:
    inputs = (x, y, batch_x, batch_y, scalar(limit), scalar(int(skip_self)))
    if squared_radius is None:
        return emit("NearestSearch", *inputs)
    return emit("RadiusSearch", *inputs, op.Constant(value_float=squared_radius))


def translation_table() -> dict[Callable[..., Any], Callable[..., Any]]:
    return {torch.ops.gnnserve.neighbour_search.default: _neighbour_search}
