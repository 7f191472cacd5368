"""The temporal convolution on a CPU, by csrc/cpu/temporal.h."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from twgq_kernels import cpu


def _forward(
    x: Tensor, position: Tensor, weights: Sequence[Tensor], dilations: Sequence[int], *, keep: bool
) -> tuple[Tensor, Tensor]:
    steps, agents, width = x.shape
    out = x.new_empty(x.shape)
    saved = x.new_empty((2 * len(dilations) - 1 if keep else 2, steps * agents, width))
    threads = torch.get_num_threads()
    cpu.KERNELS[x.dtype].temporal(x, position, *weights, dilations, saved, out, threads)
    return out, saved


class _Sequence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, position: Tensor, dilations: Sequence[int], *weights: Tensor
    ) -> Tensor:
        out, saved = _forward(x, position, weights, dilations, keep=True)
        ctx.save_for_backward(x, position, weights[0], weights[2], saved)
        ctx.dilations = dilations
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, position, conv, res, saved = ctx.saved_tensors
        layers, width, _ = res.shape
        scratch, d_x = x.new_empty(x.shape), x.new_empty(x.shape)
        d_conv = res.new_empty((layers, 3 * width + 1, width))
        d_res = res.new_empty((layers, width + 1, width))
        cpu.KERNELS[x.dtype].temporal_backward(
            x, position, conv, res, ctx.dilations, saved, cpu.as_rows(grad),
            scratch, d_x, d_conv, d_res, torch.get_num_threads(),
        )  # fmt: skip
        d_taps = d_conv[:, :-1].view(conv.shape)
        return d_x, None, None, d_taps, d_conv[:, -1], d_res[:, :-1], d_res[:, -1]


def sequence(
    x: Tensor, position: Tensor, weights: Sequence[Tensor], dilations: Sequence[int]
) -> Tensor:
    """See `temporal_conv`."""
    x, position = cpu.as_rows(x), position.contiguous()
    weights = [weight.contiguous() for weight in weights]
    if cpu.needs_gradient(x, *weights):
        return _Sequence.apply(x, position, dilations, *weights)
    return _forward(x, position, weights, dilations, keep=False)[0]


def step(
    x: Tensor,
    slots: Tensor,
    ring: Tensor,
    count: Tensor,
    weights: Sequence[Tensor],
    dilations: Sequence[int],
) -> Tensor:
    """See `temporal_conv_step`. `ring` and `count` are contiguous."""
    out, weights = x.new_empty(x.shape), [weight.contiguous() for weight in weights]
    cpu.KERNELS[x.dtype].temporal_step(
        cpu.as_rows(x), slots, ring, count, *weights, dilations, out, torch.get_num_threads()
    )
    return out
