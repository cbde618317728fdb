"""AGN as one scale and one shift, with backward passes written by hand.

`fused.py` says when this runs. Every norm's mean and variance follow from the moments of each row
and of each graph's columns. So for a row i of graph g, the whole mix is

    y[i] = x[i] · (scale[g] + Σₖ row_scale[k, i] · weightₖ)
           + shift[g] + Σₖ row_shift[k, i] · weightₖ

where k runs over the node- and adjacency-wise norms. Only `Moments` and `ScaleAndShift` touch
tensors as large as x. What lies between them is small, and is left to autograd.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function
from torch.nn.functional import embedding_bag, mse_loss

from .fused import Layout, Segments, once_differentiable


class Moments(Function):
    """The means and variances of `x [rows, d]`.

    Those of each graph's columns, `[graphs, d]`, come first. If `with_rows`, those of each row
    follow, `[rows]`.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, graphs: Segments, with_rows: bool) -> tuple[Tensor, ...]:
        ctx.graphs = graphs
        ctx.sizes = graphs.sizes.clamp(min=1).to(x.dtype).unsqueeze(1)
        mean = graphs.sum(x).div_(ctx.sizes)
        squares = mse_loss(x, mean.index_select(0, graphs.index), reduction="none")
        variance = graphs.sum(squares).div_(ctx.sizes)
        if not with_rows:
            ctx.save_for_backward(x, mean, None)
            return mean, variance
        row_mean = x.mean(1)
        centred = torch.sub(x, row_mean.unsqueeze(1), out=squares)
        row_variance = torch.linalg.vector_norm(centred, dim=1).square_().div_(x.shape[1])
        ctx.save_for_backward(x, mean, row_mean)
        return mean, variance, row_mean, row_variance

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        # Over n values, ∂mean / ∂x = 1 / n and ∂variance / ∂x = 2 (x - mean) / n.
        x, mean, row_mean = ctx.saved_tensors
        mean_grad, variance_grad, *row_grads = grads
        slope = 2 * variance_grad / ctx.sizes
        offset = mean_grad / ctx.sizes - slope * mean
        row_slope = row_offset = None
        if row_grads:
            row_mean_grad, row_variance_grad = row_grads
            row_slope = (2 / x.shape[1] * row_variance_grad).unsqueeze(0)
            row_offset = row_mean_grad / x.shape[1] - row_slope * row_mean
        ones = x.new_ones(1, x.shape[1])
        slopes = _for_each_row(ctx.graphs, slope, row_slope, ones)
        return _for_each_row(ctx.graphs, offset, row_offset, ones).addcmul_(x, slopes), None, None


class ScaleAndShift(Function):
    """The equation at the top of this file.

    `scale` and `shift` are `[graphs, d]`, `row_scale` and `row_shift` `[k, rows]`, and `weights`
    `[k, d]`. The last three are `None` if neither node- nor adjacency-wise norm is mixed.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        graphs: Segments,
        scale: Tensor,
        shift: Tensor,
        row_scale: Tensor | None,
        row_shift: Tensor | None,
        weights: Tensor | None,
    ) -> Tensor:
        scales = _for_each_row(graphs, scale, row_scale, weights)
        ctx.graphs = graphs
        ctx.save_for_backward(x, scales, row_scale, row_shift, weights)
        return _for_each_row(graphs, shift, row_shift, weights).addcmul_(x, scales)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, scales, row_scale, row_shift, weights = ctx.saved_tensors
        grad = grads[0]
        product = grad * x
        graph_grads = ctx.graphs.sum(product), ctx.graphs.sum(grad)
        row_grads = None, None, None
        if weights is not None:
            weights_grad = torch.addmm(row_scale @ product, row_shift, grad)
            row_grads = weights @ product.T, weights @ grad.T, weights_grad
        return torch.mul(grad, scales, out=product), None, *graph_grads, *row_grads


def _for_each_row(
    graphs: Segments, of_graph: Tensor, of_row: Tensor | None, weights: Tensor | None
) -> Tensor:
    """Return of_graph[g] + Σₖ of_row[k, i] · weights[k] for each row i of graph g, in one pass."""
    if of_row is None or weights is None:
        return of_graph.index_select(0, graphs.index)
    bags, starts = graphs.bags_after(len(weights))
    factors = torch.stack([*of_row.detach(), torch.ones_like(of_row[0])], 1).flatten()
    table = torch.cat([weights.detach(), of_graph.detach()])
    return embedding_bag(bags, table, starts, mode="sum", per_sample_weights=factors)


def pool_over_graphs(mean: Tensor, variance: Tensor, graphs: Segments) -> tuple[Tensor, Tensor]:
    """Return the mean and variance `[d]` of the whole batch, from those of its graphs."""
    shares = graphs.sizes.to(mean.dtype) / len(graphs.index)
    pooled_mean = shares @ mean
    return pooled_mean, shares @ (variance + (mean - pooled_mean).square())


def pool_over_adjacent(
    row_mean: Tensor, row_variance: Tensor, layout: Layout, on_edges: bool
) -> tuple[Tensor, Tensor]:
    """Return the mean and variance `[rows]` that adjacency-wise norm takes for each row."""
    # In float64, E[x²] - E[x]² does not cancel, and it takes fewer passes over the edges.
    first = row_mean.double()
    second = torch.addcmul(row_variance.double(), first, first)
    if on_edges:
        sizes = layout.by_target.sizes.clamp(min=1)
        zeros = first.new_zeros(layout.num_nodes)
        mean, square = (zeros.scatter_add(0, layout.target, m) / sizes for m in (first, second))
    else:
        edges = layout.without_loops
        sizes = edges.by_target.sizes + 1
        mean, square = (
            moment.scatter_add(0, edges.target, moment.gather(0, edges.source)) / sizes
            for moment in (first, second)
        )
    variance = torch.addcmul(square, mean, mean, value=-1).clamp(min=0).to(row_mean.dtype)
    mean = mean.to(row_mean.dtype)
    if on_edges:
        return mean.gather(0, layout.target), variance.gather(0, layout.target)
    return mean, variance
