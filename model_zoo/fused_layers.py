"""The message passing of GCN and GatedGCN, with backward passes written by hand.

`fused.py` says when these run. They equal `neighbour_mean` and `gated_aggregate` within rounding.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function

from .fused import Layout, once_differentiable


class NeighbourMean(Function):
    """The mean of `x [N, d]` over each node's in-neighbours."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, layout: Layout) -> Tensor:
        ctx.layout = layout
        ctx.degree = layout.by_target.sizes.clamp(min=1).to(x.dtype).unsqueeze(1)
        return layout.by_target.sum(x, layout.in_neighbours).div_(ctx.degree)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        layout: Layout = ctx.layout
        return layout.by_source.sum(grads[0] / ctx.degree, layout.out_neighbours), None


class GatedMean(Function):
    """Each node's gated mean of its neighbours' messages, and the gates' logits.

    Over the edges u → v, with `edges [E, k]` and `weight [d, k]`:

        logits = edges · weightᵀ + at_target[v] + at_source[u]
        mean[v] = Σ gate · message[u] / total[v],  gate = sigmoid(logits),  total = Σ gate + epsilon

    So ∂mean[v] / ∂logits = gate · (1 - gate) · (message[u] - mean[v]) / total[v].
    """

    @staticmethod
    def forward(
        ctx: Any,
        message: Tensor,
        at_target: Tensor,
        at_source: Tensor,
        edges: Tensor,
        weight: Tensor,
        layout: Layout,
        epsilon: float,
    ) -> tuple[Tensor, Tensor]:
        logits = layout.sum_of_ends(at_target, at_source).addmm_(edges, weight.T)
        gate = logits.sigmoid()
        total = layout.by_target.sum(gate).add_(epsilon)
        mean = layout.by_target.sum(message.index_select(0, layout.source).mul_(gate)).div_(total)
        ctx.layout = layout
        ctx.save_for_backward(message, edges, weight, gate, total, mean)
        ctx.set_materialize_grads(False)  # The last layer's logits have no gradient.
        return mean, logits

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        layout: Layout = ctx.layout
        message, edges, weight, gate, total, mean = ctx.saved_tensors
        mean_grad, later_grad = grads
        if mean_grad is None:
            mean_grad = torch.zeros_like(mean)
        received = (mean_grad / total).index_select(0, layout.target).mul_(gate)
        message_grad = layout.by_source.sum(received)

        received.addcmul_(received, gate, value=-1)
        difference = layout.sum_of_ends(-mean, message)
        if later_grad is None:
            logits_grad = received.mul_(difference)
        else:
            logits_grad = torch.addcmul(later_grad, received, difference, out=received)
        return (
            message_grad,
            layout.by_target.sum(logits_grad),
            layout.by_source.sum(logits_grad),
            logits_grad @ weight if ctx.needs_input_grad[3] else None,
            (edges.T @ logits_grad).T,
            None,
            None,
        )


class SumOfEnds(Function):
    """at_target[v] + at_source[u] for each edge u → v."""

    @staticmethod
    def forward(ctx: Any, at_target: Tensor, at_source: Tensor, layout: Layout) -> Tensor:
        ctx.layout = layout
        return layout.sum_of_ends(at_target, at_source)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None]:
        layout: Layout = ctx.layout
        return layout.by_target.sum(grads[0]), layout.by_source.sum(grads[0]), None
