"""The sum over each node's in-neighbours, as a sparse product that writes no E x d tensor."""

import math
from typing import Any

import torch
from torch import Tensor
from torch._decomp import register_decomposition
from torch.nn.functional import embedding_bag

from .segments import segment_sum

_CHUNK = 2**18  # Floats gathered at a time for the weights' gradient.


def neighbour_sum(x: Tensor, edge_index: Tensor, weight: Tensor | None = None) -> Tensor:
    """out[v] = Σ weight[e] · x[u], over the edges e = u → v.

    `x` is `[N, ...]`. `weight` is `[E]`, or `[E, heads]` when `x` is `[N, heads, d]`.
    """
    heads = weight.shape[1] if weight is not None and weight.dim() == 2 else 1
    rows = x.reshape(x.shape[0], heads, math.prod(x.shape[1:]) // heads)
    if weight is not None and weight.dim() == 1:
        weight = weight.unsqueeze(1)
    return propagate(rows, edge_index[0], edge_index[1], weight, x.shape[0]).view(x.shape)


def neighbour_mean(x: Tensor, edge_index: Tensor) -> Tensor:
    """The mean of the in-neighbours of each node of `x [N, d]`, and 0 where there are none."""
    degree = segment_sum(x.new_ones(edge_index.shape[1], 1), edge_index[1], x.shape[0])
    return neighbour_sum(x, edge_index) / degree.clamp(min=1)


def with_self_loops(edge_index: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """The edges with a loop added on each node, and which edges count: loops already there do not.

    Masking them, where removing would do, keeps the number of edges independent of the data.
    """
    loops = torch.arange(nodes, device=edge_index.device)
    counts = torch.cat([edge_index[0] != edge_index[1], torch.ones_like(loops, dtype=torch.bool)])
    return torch.cat([edge_index, loops.expand(2, -1)], 1), counts


@torch.library.custom_op("gnnserve::propagate", mutates_args=())
def propagate(
    x: Tensor, source: Tensor, target: Tensor, weight: Tensor | None, count: int
) -> Tensor:
    """`x [N, heads, d]` and `weight [E, heads]` give `[count, heads, d]`."""
    heads, width = x.shape[1:]
    if not bool((target[1:] >= target[:-1]).all()):
        target, order = target.sort(stable=True)
        source = source.index_select(0, order)
        weight = None if weight is None else weight.index_select(0, order)
    if len(target) and not (target[0] >= 0 and target[-1] < count):
        raise IndexError(f"an edge's target is not one of the {count} nodes")
    starts = torch.searchsorted(target.contiguous(), torch.arange(count, device=x.device))
    # A bag for each head and node, head by head.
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
def _shape(x: Tensor, source: Tensor, target: Tensor, weight: Tensor | None, count: int) -> Tensor:
    return x.new_empty(count, *x.shape[1:])


@register_decomposition(torch.ops.gnnserve.propagate.default)
def _in_plain_torch(
    x: Tensor, source: Tensor, target: Tensor, weight: Tensor | None, count: int
) -> Tensor:
    """What the stock exporter writes."""
    messages = x.index_select(0, source)
    return segment_sum(
        messages if weight is None else messages * weight.unsqueeze(2), target, count
    )


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, source, target, weight, _ = inputs
    ctx.nodes = x.shape[0]
    ctx.save_for_backward(x if ctx.needs_input_grad[3] else None, source, target, weight)


def _gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, source, target, weight = ctx.saved_tensors
    of_x = propagate(grad, target, source, weight, ctx.nodes) if ctx.needs_input_grad[0] else None
    return of_x, None, None, None if x is None else _edge_products(x, grad, source, target), None


@torch.library.custom_op("gnnserve::edge_products", mutates_args=())
def _edge_products(x: Tensor, y: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """x[source] · y[target] for each head: `[E, heads]`."""
    rows = max(_CHUNK // math.prod(x.shape[1:]), 1) if x.is_cpu else max(len(source), 1)
    pairs = zip(source.split(rows), target.split(rows), strict=True)
    return torch.cat([(x.index_select(0, u) * y.index_select(0, v)).sum(2) for u, v in pairs])


_edge_products.register_fake(lambda x, y, source, target: x.new_empty(source.shape[0], x.shape[1]))
propagate.register_autograd(_gradients, setup_context=_remember)
