"""The mixing network's kernels. A program takes one row; the backward pass redoes the forward's."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.tiles import block_size, load_tile, store_tile

MAX_TILE = 2048
TILE_PER_WARP = 512


@triton.jit
def load_row(start: tl.tensor, index: tl.tensor, SIZE: tl.constexpr) -> tl.tensor:
    """Entries `index` of a vector, in float32."""
    return tl.load(start + index, mask=index < SIZE, other=0.0).to(tl.float32)


@triton.jit
def hidden_layer(
    q: tl.tensor,
    w1: tl.tensor,
    b1: tl.tensor,
    AGENTS: tl.constexpr,
    WIDTH: tl.constexpr,
    GROUP: tl.constexpr,
    PADDED: tl.constexpr,
) -> tl.tuple:
    """One row's ELU outputs and their slopes."""
    units = tl.arange(0, PADDED)
    total = load_row(b1, units, WIDTH)
    for first in range(0, AGENTS, GROUP):
        agent = first + tl.arange(0, GROUP)
        weight = load_tile(w1 + agent * WIDTH, agent < AGENTS, units, WIDTH).to(tl.float32)
        total += tl.sum(load_row(q, agent, AGENTS)[:, None] * tl.abs(weight), 0)
    total = tl.where(units < WIDTH, total, 0.0)  # An infinite q leaves NaN in the padding.
    slope = tl.exp(tl.where(total > 0.0, 0.0, total))
    return tl.where(total > 0.0, total, slope - 1.0), slope


@triton.jit
def sign(x: tl.tensor) -> tl.tensor:
    """The derivative of |x|, which is zero at zero as in PyTorch."""
    return tl.where(x > 0.0, 1.0, tl.where(x < 0.0, -1.0, 0.0))


@triton.jit
def mix_forward(
    q: tl.tensor,
    q_stride: tl.tensor,
    w1: tl.tensor,
    w1_stride: tl.tensor,
    b1: tl.tensor,
    b1_stride: tl.tensor,
    w2: tl.tensor,
    w2_stride: tl.tensor,
    out: tl.tensor,
    AGENTS: tl.constexpr,
    WIDTH: tl.constexpr,
    GROUP: tl.constexpr,
    PADDED: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    second = load_row(w2 + row * w2_stride, tl.arange(0, PADDED), WIDTH)
    hidden, _ = hidden_layer(
        q + row * q_stride, w1 + row * w1_stride, b1 + row * b1_stride, AGENTS, WIDTH, GROUP, PADDED
    )
    tl.store(out + row, tl.sum(hidden * tl.abs(second), 0))


@triton.jit(do_not_specialize=["grad_stride"])
def mix_backward(
    q: tl.tensor,
    q_stride: tl.tensor,
    w1: tl.tensor,
    w1_stride: tl.tensor,
    b1: tl.tensor,
    b1_stride: tl.tensor,
    w2: tl.tensor,
    w2_stride: tl.tensor,
    grad_out: tl.tensor,
    grad_stride: tl.tensor,
    grad_q: tl.tensor,
    grad_w1: tl.tensor,
    grad_b1: tl.tensor,
    grad_w2: tl.tensor,
    AGENTS: tl.constexpr,
    WIDTH: tl.constexpr,
    GROUP: tl.constexpr,
    PADDED: tl.constexpr,
) -> None:
    row, units = tl.program_id(0).to(tl.int64), tl.arange(0, PADDED)
    q += row * q_stride
    w1 += row * w1_stride
    grad = tl.load(grad_out + row * grad_stride)
    second = load_row(w2 + row * w2_stride, units, WIDTH)
    hidden, slope = hidden_layer(q, w1, b1 + row * b1_stride, AGENTS, WIDTH, GROUP, PADDED)
    grad_total = grad * tl.abs(second) * slope
    tl.store(grad_b1 + row * WIDTH + units, grad_total, mask=units < WIDTH)
    tl.store(grad_w2 + row * WIDTH + units, grad * hidden * sign(second), mask=units < WIDTH)
    for first in range(0, AGENTS, GROUP):
        agent = first + tl.arange(0, GROUP)
        live, own = agent < AGENTS, row * AGENTS + agent
        weight = load_tile(w1 + agent * WIDTH, live, units, WIDTH).to(tl.float32)
        outer = load_row(q, agent, AGENTS)[:, None] * grad_total[None, :]
        store_tile(grad_w1 + own * WIDTH, live, units, outer * sign(weight), WIDTH)
        tl.store(grad_q + own, tl.sum(tl.abs(weight) * grad_total[None, :], 1), mask=live)


def _with_row_strides(*tensors: Tensor) -> list[Tensor | int]:
    """Each tensor with dense rows, followed by their spacing. A column slice costs no copy."""
    dense = [tensor if tensor[:1].is_contiguous() else tensor.contiguous() for tensor in tensors]
    return [argument for tensor in dense for argument in (tensor, tensor.stride(0))]


def _settings(w1: Tensor) -> dict[str, Any]:
    _, agents, width = w1.shape
    padded = block_size(width)
    group = min(block_size(agents), MAX_TILE // padded)
    return {
        "AGENTS": agents,
        "WIDTH": width,
        "GROUP": group,
        "PADDED": padded,
        "num_warps": max(group * padded // TILE_PER_WARP, 1),
    }


def forward(q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, out: Tensor) -> None:
    """Fill `out` [S]."""
    with torch.cuda.device_of(q):
        mix_forward[(len(q),)](*_with_row_strides(q, w1, b1, w2), out, **_settings(w1))


def backward(
    q: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, grad_out: Tensor, grads: tuple[Tensor, ...]
) -> None:
    """Fill `grads`, which are contiguous and like q, w1, b1 and w2."""
    inputs = _with_row_strides(q, w1, b1, w2, grad_out)
    with torch.cuda.device_of(q):
        mix_backward[(len(q),)](*inputs, *grads, **_settings(w1))
