"""The temporal convolution in plain PyTorch, in whatever float dtype its arguments share."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def sequence(
    x: Tensor,
    position: Tensor,
    conv_weight: Tensor,
    conv_bias: Tensor,
    res_weight: Tensor,
    res_bias: Tensor,
    dilations: Sequence[int],
    relu: Callable[[Tensor], Tensor] = torch.relu,
) -> Tensor:
    """Map packed episodes x [S, N, C] to [S, N, C]. Arguments as for `temporal_conv`."""
    for layer, dilation in enumerate(dilations):
        total = conv_bias[layer]
        for tap in range(3):
            back = tap * dilation
            past = torch.where((position >= back)[:, None, None], x.roll(back, dims=0), 0.0)
            total = total + past @ conv_weight[layer, tap]
        x = x + relu(total) @ res_weight[layer] + res_bias[layer]
    return x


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
    """Map one step x [B, N, C] to [B, N, C], updating `ring` and `count` of a `TemporalCache`."""
    slot, agent = slots[:, None], torch.arange(x.shape[1], device=x.device)
    now = count[slots]
    start = 0
    for layer, dilation in enumerate(dilations):
        size = 2 * dilation + 1
        ring[slot, agent, start + now % size] = x
        total = conv_bias[layer]
        for tap in range(3):
            then = now - tap * dilation
            past = torch.where((then >= 0)[..., None], ring[slot, agent, start + then % size], 0.0)
            total = total + past @ conv_weight[layer, tap]
        x = x + torch.relu(total) @ res_weight[layer] + res_bias[layer]
        start += size
    count[slots] = now + 1
    return x
