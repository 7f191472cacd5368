"""The temporal convolution in stock PyTorch: one gather and two products per layer."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from twgq_kernels.dense import ignores_autocast, product


def _distances(dilations: Sequence[int], device: torch.device) -> Tensor:
    """How far back each tap of each layer reads: [L, 1, 3]."""
    return torch.tensor([[[0, d, 2 * d]] for d in dilations], device=device)


def _tap_rows(position: Tensor, agents: int, dilations: Sequence[int], *, ahead: bool) -> Tensor:
    """Per layer, the row of each tap of each row: [L, (S + 1) * N * 3].

    Taps that leave their episode point at step S, which the caller keeps at zero. With `ahead`
    they are the rows that read this one, which is what the backward pass gathers.
    """
    steps = position.shape[0]
    distance = _distances(dilations, position.device)
    step = torch.arange(steps + 1, device=position.device)[:, None]
    position = torch.nn.functional.pad(position, (0, 1))
    if ahead:
        tap = (step + distance).clamp_(max=steps)
        inside = position[tap] >= distance
    else:
        tap = step - distance
        inside = (position[:, None] >= distance) & (tap >= 0)
    first_row = (torch.where(inside, tap, steps) * agents).int()
    agent = torch.arange(agents * 3, device=position.device, dtype=torch.int32) // 3
    return first_row.repeat(1, 1, agents).add_(agent).flatten(1)


def _with_zero_step(x: Tensor) -> Tensor:
    """[S, N, C] -> [(S + 1) * N, C]"""
    return torch.cat([x, x.new_zeros(1, *x.shape[1:])]).flatten(0, 1)


class _Sequence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        position: Tensor,
        conv_weight: Tensor,
        conv_bias: Tensor,
        res_weight: Tensor,
        res_bias: Tensor,
        dilations: Sequence[int],
    ) -> Tensor:
        _, agents, width = x.shape
        conv_weight, conv_bias = conv_weight.to(x.dtype), conv_bias.to(x.dtype)
        res_weight, res_bias = res_weight.to(x.dtype), res_bias.to(x.dtype)
        rows = _tap_rows(position, agents, dilations, ahead=False)
        u = _with_zero_step(x)
        activations = []
        for layer in range(len(dilations)):
            taps = u.index_select(0, rows[layer]).view(-1, 3 * width)
            v = product(taps, conv_weight[layer].flatten(0, 1), conv_bias[layer], relu=True)
            activations += [u, v]
            u = product(v, res_weight[layer], res_bias[layer]).add_(u)
            u[-agents:].zero_()
        ctx.save_for_backward(position, conv_weight, res_weight, *activations)
        ctx.dilations = dilations
        return u[:-agents].view(x.shape)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        position, conv_weight, res_weight, *activations = ctx.saved_tensors
        _, agents, width = grad.shape
        rows = _tap_rows(position, agents, ctx.dilations, ahead=True)
        du = _with_zero_step(grad)
        per_layer = []
        for layer in reversed(range(len(ctx.dilations))):
            u, v = activations[2 * layer : 2 * layer + 2]
            dv = torch.ops.aten.threshold_backward(du @ res_weight[layer].T, v, 0)
            # The same gather serves the weights' gradient and the input's.
            taps = dv.index_select(0, rows[layer]).view(-1, 3 * width)
            d_conv = (u.T @ taps).view(width, 3, width).transpose(0, 1)
            per_layer.append((d_conv, dv.sum(0), v.T @ du, du.sum(0)))
            du = product(taps, conv_weight[layer].mT.flatten(0, 1)).add_(du)
        d_weights = [torch.stack(layers[::-1]) for layers in zip(*per_layer, strict=True)]
        return du[:-agents].view(grad.shape), None, *d_weights, None


@ignores_autocast
def sequence(
    x: Tensor,
    position: Tensor,
    conv_weight: Tensor,
    conv_bias: Tensor,
    res_weight: Tensor,
    res_bias: Tensor,
    dilations: Sequence[int],
) -> Tensor:
    """See `temporal_conv`."""
    return _Sequence.apply(x, position, conv_weight, conv_bias, res_weight, res_bias, dilations)


@ignores_autocast
def step(
    x: Tensor,
    slots: Tensor,
    ring: Tensor,
    count: Tensor,
    conv_weight: Tensor,
    conv_bias: Tensor,
    res_weight: Tensor,
    res_bias: Tensor,
    dilations: Sequence[int],
) -> Tensor:
    """See `temporal_conv_step`."""
    _, agents, depth, width = ring.shape
    conv_weight, conv_bias = conv_weight.to(x.dtype), conv_bias.to(x.dtype)
    res_weight, res_bias = res_weight.to(x.dtype), res_bias.to(x.dtype)
    sizes = [2 * d + 1 for d in dilations]
    size, offset = torch.tensor([sizes, [0, *accumulate(sizes[:-1])]], device=x.device)
    sequences = (slots[:, None] * agents + torch.arange(agents, device=x.device)).view(-1, 1)
    now = count.flatten().index_select(0, sequences[:, 0])[:, None]  # refuses a negative slot
    count.put_(sequences, now + 1)
    time = now - _distances(dilations, x.device)  # [L, B * N, 3]
    rows = (time % size[:, None, None]).add_(offset[:, None, None]).add_(sequences, alpha=depth)
    entries = ring.view(-1, width)
    u = x.reshape(-1, width)
    for layer in range(len(dilations)):
        entries.index_copy_(0, rows[layer, :, 0], u)
        taps = entries.index_select(0, rows[layer].view(-1))
        taps.masked_fill_(time[layer].view(-1, 1) < 0, 0)
        v = product(
            taps.view(-1, 3 * width), conv_weight[layer].flatten(0, 1), conv_bias[layer], relu=True
        )
        u = product(v, res_weight[layer], res_bias[layer]).add_(u)
    return u.view(x.shape)
