"""The graph convolution's layers on a CPU, by csrc/cpu/graph.h."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from twgq_kernels import cpu


def _forward(
    x: Tensor, adjacency: Tensor, weight: Tensor, join: bool, saved: Tensor | None = None
) -> Tensor:
    teams, agents, width = x.shape
    out = x.new_empty((teams, agents, 2 * width if join else width))
    cpu.KERNELS[x.dtype].graph(x, adjacency, weight, saved, out, torch.get_num_threads())
    return out


class _Layers(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, adjacency: Tensor, weight: Tensor, join: bool) -> Tensor:
        teams, agents, width = x.shape
        saved = x.new_empty((2 * len(weight) - 1, teams * agents, width))
        out = _forward(x, adjacency, weight, join, saved)
        ctx.save_for_backward(x, adjacency, weight, saved, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, adjacency, weight, saved, out = ctx.saved_tensors
        layers, width, _ = weight.shape
        d_x, d_adjacency = x.new_empty(x.shape), x.new_empty(adjacency.shape)
        d_weight = weight.new_empty((layers, width + 1, width))
        cpu.KERNELS[x.dtype].graph_backward(
            x, adjacency, weight, saved, out, cpu.as_rows(grad),
            d_x, d_adjacency, d_weight, torch.get_num_threads(),
        )  # fmt: skip
        return d_x, d_adjacency, d_weight[:, :-1], None


def layers(features: Tensor, adjacency: Tensor, weight: Tensor, join: bool) -> Tensor:
    """H = relu(`adjacency` H W) for each W in `weight`, from H = `features`. See `graph_conv`."""
    run = _Layers.apply if cpu.needs_gradient(features, adjacency, weight) else _forward
    return run(cpu.as_rows(features), cpu.as_rows(adjacency), weight.contiguous(), join)
