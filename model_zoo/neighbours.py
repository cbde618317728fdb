"""The sum over each node's in-neighbours, as a sparse product that writes no E x d tensor."""

import math
from typing import Any

import torch
from torch import Tensor
from torch._decomp import register_decomposition
from torch.nn.functional import embedding_bag

from .segments import segment_sum

_FLOATS_PER_CHUNK = 2**18  # How much the weights' gradient gathers at a time.


def neighbour_sum(x: Tensor, edge_index: Tensor, weight: Tensor | None = None) -> Tensor:
    """Return the weighted sum of each node's in-neighbours.

        out[v] = Σ weight[e] · x[u], over the edges e = u → v

    `x` is `[N, ...]`. `weight` is `[E]`, or `[E, heads]` when `x` is `[N, heads, d]`.
    """
    heads = weight.shape[1] if weight is not None and weight.dim() == 2 else 1
    rows = x.reshape(x.shape[0], heads, math.prod(x.shape[1:]) // heads)
    if weight is not None and weight.dim() == 1:
        weight = weight.unsqueeze(1)
    return propagate(rows, edge_index[0], edge_index[1], weight, x.shape[0]).view(x.shape)


def neighbour_mean(x: Tensor, edge_index: Tensor) -> Tensor:
    """Return the mean of `x [N, d]` over each node's in-neighbours, or 0 where there are none."""
    degree = segment_sum(x.new_ones(edge_index.shape[1], 1), edge_index[1], x.shape[0])
    return neighbour_sum(x, edge_index) / degree.clamp(min=1)


def with_self_loops(edge_index: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """Return the edges with a self-loop added on each node, and a mask of those that count.

    The input's own self-loops do not count. They are masked and not removed, so that the number
    of edges does not depend on the data.
    """
    loops = torch.arange(nodes, device=edge_index.device)
    is_not_loop = edge_index[0] != edge_index[1]
    is_counted = torch.cat([is_not_loop, torch.ones_like(loops, dtype=torch.bool)])
    return torch.cat([edge_index, loops.expand(2, -1)], 1), is_counted


@torch.library.custom_op("gnnserve::propagate", mutates_args=())
def propagate(
    x: Tensor, source: Tensor, target: Tensor, weight: Tensor | None, count: int
) -> Tensor:
    """Sum `weight [E, heads]` times the sources' rows of `x [N, heads, d]` into `count` targets.

    `embedding_bag` does the work, as it gathers and sums in one pass. It needs sorted targets.
    """
    heads, width = x.shape[1:]
    if not bool((target[1:] >= target[:-1]).all()):
        target, order = target.sort(stable=True)
        source = source.index_select(0, order)
        weight = None if weight is None else weight.index_select(0, order)
    if len(target) and not (target[0] >= 0 and target[-1] < count):
        raise IndexError(f"an edge's target is not one of the {count} nodes")
    starts = torch.searchsorted(target.contiguous(), torch.arange(count, device=x.device))
    # There is a bag for each head and target: first all those of head 0, and so on.
    head = torch.arange(heads, device=x.device).unsqueeze(1)
    bags = embedding_bag(
        source if heads == 1 else (source * heads + head).flatten(),
        x.detach().reshape(-1, width).contiguous(),
        (starts + head * len(source)).flatten(),
        mode="sum",
        per_sample_weights=None if weight is None else weight.detach().T.flatten(),
    )
    return bags.view(heads, count, width).transpose(0, 1).contiguous()


@propagate.register_fake
def _output_shape(
    x: Tensor, source: Tensor, target: Tensor, weight: Tensor | None, count: int
) -> Tensor:
    return x.new_empty(count, *x.shape[1:])


@register_decomposition(torch.ops.gnnserve.propagate.default)
def _as_gather_and_scatter(
    x: Tensor, source: Tensor, target: Tensor, weight: Tensor | None, count: int
) -> Tensor:
    """Compute `propagate` with standard ops, for torch's own exporter."""
    messages = x.index_select(0, source)
    return segment_sum(
        messages if weight is None else messages * weight.unsqueeze(2), target, count
    )


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, source, target, weight, _ = inputs
    ctx.nodes = x.shape[0]
    weight_needs_grad = ctx.needs_input_grad[3]
    ctx.save_for_backward(x if weight_needs_grad else None, source, target, weight)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, source, target, weight = ctx.saved_tensors
    x_grad = propagate(grad, target, source, weight, ctx.nodes) if ctx.needs_input_grad[0] else None
    weight_grad = _edge_products(x, grad, source, target) if ctx.needs_input_grad[3] else None
    return x_grad, None, None, weight_grad, None


@torch.library.custom_op("gnnserve::edge_products", mutates_args=())
def _edge_products(x: Tensor, y: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Return the dot product x[source] · y[target] for each head: `[E, heads]`."""
    rows = max(_FLOATS_PER_CHUNK // math.prod(x.shape[1:]), 1) if x.is_cpu else max(len(source), 1)
    chunks = zip(source.split(rows), target.split(rows), strict=True)
    return torch.cat([(x.index_select(0, u) * y.index_select(0, v)).sum(2) for u, v in chunks])


_edge_products.register_fake(lambda x, y, source, target: x.new_empty(source.shape[0], x.shape[1]))
propagate.register_autograd(_backward, setup_context=_save_for_backward)
