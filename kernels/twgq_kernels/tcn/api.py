"""The temporal convolution's public functions: check the arguments, then pick a backend."""

from collections.abc import Sequence

import torch
from torch import Tensor

from twgq_kernels import cpu
from twgq_kernels.backend import Backend, uses_triton
from twgq_kernels.tcn import cpu_route, ops, torch_route
from twgq_kernels.tcn.cache import TemporalCache, checked_dilations, ring_length
from twgq_kernels.validate import (
    MAX_TRITON_WIDTH,
    check_operand,
    check_tensor,
    check_triton_limit,
)


def temporal_conv(
    x: Tensor,
    position: Tensor,
    conv_weight: Tensor,
    conv_bias: Tensor,
    res_weight: Tensor,
    res_bias: Tensor,
    dilations: Sequence[int],
    *,
    backend: Backend | None = None,
) -> Tensor:
    """Run a causal dilated convolution network over packed episodes.

    A layer of dilation d computes v = relu(sum_j u(t - j d) W_j + b) for j = 0, 1, 2, and then
    u + v W_r + b_r. Steps before an episode's first read as zero.

    Args:
        x: [S, N, C], S steps of N agents, episode after episode; float32, bfloat16 or float16.
        position: [S] int64, each step's index in its episode.
        conv_weight: [L, 3, C, C] float32, as (layer, tap, in, out).
        conv_bias: [L, C] float32.
        res_weight: [L, C, C] float32, as (layer, in, out).
        res_bias: [L, C] float32.
        dilations: L positive integers.
        backend: None picks `default_backend(x.device)`.

    Returns:
        [S, N, C] in the dtype of `x`.
    """
    dilations = checked_dilations(dilations)
    weights = (conv_weight, conv_bias, res_weight, res_bias)
    check_operand("x", x, "[steps, agents, width]")
    check_tensor("position", position, (x.shape[0],), torch.int64, x.device)
    _check_weights(x, len(dilations), *weights)
    if not uses_triton(backend, x.device):
        if cpu.convolves(x):
            return cpu_route.sequence(x, position, weights, dilations)
        return torch_route.sequence(x, position, *weights, dilations)
    check_triton_limit("channels", x.shape[2], MAX_TRITON_WIDTH)
    return ops.sequence(x, position, *weights, dilations)[0]


def temporal_conv_step(
    x: Tensor,
    slots: Tensor,
    cache: TemporalCache,
    conv_weight: Tensor,
    conv_bias: Tensor,
    res_weight: Tensor,
    res_bias: Tensor,
    *,
    backend: Backend | None = None,
) -> Tensor:
    """Advance some of a cache's slots by one step of `temporal_conv`, without gradient.

    Args:
        x: [B, N, C], in the cache's dtype.
        slots: [B] int64, each row's slot in the cache. A slot may appear only once.
        cache: updated in place.
        conv_weight, conv_bias, res_weight, res_bias, backend: as for `temporal_conv`.

    Returns:
        [B, N, C] in the dtype of `x`.
    """
    ring, count, dilations = cache.ring, cache.count, cache.dilations
    weights = (conv_weight, conv_bias, res_weight, res_bias)
    check_operand("x", x, "[batch, agents, width]")
    batch, agents, width = x.shape
    capacity, length = len(ring), ring_length(dilations)
    check_tensor("slots", slots, (batch,), torch.int64, x.device)
    check_tensor("cache.ring", ring, (capacity, agents, length, width), x.dtype, x.device)
    check_tensor("cache.count", count, (capacity, agents), torch.int64, x.device)
    _check_weights(x, len(dilations), *weights)
    with torch.no_grad():
        if not uses_triton(backend, x.device):
            if cpu.convolves(x) and ring.is_contiguous() and count.is_contiguous():
                return cpu_route.step(x, slots, ring, count, weights, dilations)
            return torch_route.step(x, slots, ring, count, *weights, dilations)
        check_triton_limit("channels", width, MAX_TRITON_WIDTH)
        return ops.step(x, slots, ring, count, *weights, dilations)


def _check_weights(
    x: Tensor,
    layers: int,
    conv_weight: Tensor,
    conv_bias: Tensor,
    res_weight: Tensor,
    res_bias: Tensor,
) -> None:
    width, device = x.shape[2], x.device
    check_tensor("conv_weight", conv_weight, (layers, 3, width, width), torch.float32, device)
    check_tensor("conv_bias", conv_bias, (layers, width), torch.float32, device)
    check_tensor("res_weight", res_weight, (layers, width, width), torch.float32, device)
    check_tensor("res_bias", res_bias, (layers, width), torch.float32, device)
