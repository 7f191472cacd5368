"""The GRU's time loop, forward and backward. A program takes 16 agents through one episode.

Steps cannot overlap, so what counts is the latency of one. Where the recurrent weights fit on
chip (RESIDENT), a step need not wait for memory: its inputs are fetched AHEAD steps earlier.
Elsewhere the weights stream from the cache at each step, and so does the product's other operand,
which the program stores anyway and reads back behind a barrier.

A row of `saved` is r, 1 − z, n, the state's share of n before the reset, and the previous state.
16 bits hold 1 − z much better than z where z is near 1, which is where gradients travel far.
A row of `grad_gates` is the gradients at the inputs of r, z and n, and of the state's share of n.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.backend import on_tensor_cores
from twgq_kernels.tiles import block_size, ceil_div, load_tile, rows_times_weight, store_tile

AGENTS = 16  # the fewest rows that a tensor core multiplies
MAX_RESIDENT_BYTES = 48 * 1024  # which leaves room for the inputs in a consumer card's 99 KB

_scan_kernel = triton.jit(
    do_not_specialize=["steps", "agents"], do_not_specialize_on_alignment=["lengths"]
)


@triton.jit
def own_episode(lengths: tl.tensor, steps: tl.tensor) -> tl.tuple:
    """This program's first step and how many it has. Whatever `lengths` holds, they exist."""
    episode = tl.program_id(0)
    before = tl.zeros((128,), tl.int64)
    for first in tl.range(0, episode, 128, num_stages=1):
        index = first + tl.arange(0, 128)
        length = tl.load(lengths + index, mask=index < episode, other=0)
        before += tl.minimum(tl.maximum(length, 0), steps)
    begin = tl.minimum(tl.sum(before, 0), steps)
    return begin, tl.minimum(tl.maximum(tl.load(lengths + episode), 0), steps - begin).to(tl.int32)


@triton.jit
def load_weight(
    weight: tl.tensor, gate: tl.constexpr, units: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """One gate's [out, in] matrix."""
    return load_tile(weight + (gate * WIDTH + units) * WIDTH, units < WIDTH, units, WIDTH)


@triton.jit
def load_bias(
    bias: tl.tensor, gate: tl.constexpr, units: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """One gate's bias, as a row."""
    return tl.load(bias + gate * WIDTH + units, mask=units < WIDTH, other=0.0)[None, :]


@triton.jit
def sigmoid(x: tl.tensor) -> tl.tensor:
    """Half the instructions of tl.sigmoid, whose exp and division both guard against denormals."""
    root = tl.rsqrt(1.0 + tl.exp2(-1.4426950408889634 * x))
    return root * root


@_scan_kernel
def gru_forward(
    gates: tl.tensor,
    lengths: tl.tensor,
    weight: tl.tensor,
    bias_ih: tl.tensor,
    bias_hh: tl.tensor,
    out: tl.tensor,
    saved: tl.tensor,
    steps: tl.tensor,
    agents: tl.tensor,
    KEEP: tl.constexpr,
    RESIDENT: tl.constexpr,
    AHEAD: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    AGENTS: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    dtype: tl.constexpr = gates.dtype.element_ty
    begin, length = own_episode(lengths, steps)
    agent = tl.program_id(1) * AGENTS + tl.arange(0, AGENTS)
    live, units = agent < agents, tl.arange(0, PADDED)
    zero = tl.zeros((AGENTS, PADDED), tl.float32)
    bias_r = zero + load_bias(bias_ih, 0, units, WIDTH) + load_bias(bias_hh, 0, units, WIDTH)
    bias_z = zero + load_bias(bias_ih, 1, units, WIDTH) + load_bias(bias_hh, 1, units, WIDTH)
    bias_n = zero + load_bias(bias_hh, 2, units, WIDTH)
    bias_x = load_bias(bias_ih, 2, units, WIDTH)
    if RESIDENT:
        weight_r = tl.trans(load_weight(weight, 0, units, WIDTH).to(dtype))
        weight_z = tl.trans(load_weight(weight, 1, units, WIDTH).to(dtype))
        weight_n = tl.trans(load_weight(weight, 2, units, WIDTH).to(dtype))

    h = zero
    for t in tl.range(length, num_stages=AHEAD + 1):
        row = (begin + t) * agents
        inputs = gates + row * (3 * WIDTH) + agent * (3 * WIDTH)
        kept = saved + row * (5 * WIDTH) + agent * (5 * WIDTH)
        x_r = load_tile(inputs, live, units, WIDTH)
        x_z = load_tile(inputs + WIDTH, live, units, WIDTH)
        x_n = load_tile(inputs + 2 * WIDTH, live, units, WIDTH)
        state, previous = h.to(dtype), kept + 4 * WIDTH
        if KEEP:
            store_tile(previous, live, units, state, WIDTH)
        if RESIDENT:
            h_r = tl.dot(state, weight_r, bias_r, input_precision=PRECISION)
            h_z = tl.dot(state, weight_z, bias_z, input_precision=PRECISION)
            h_n = tl.dot(state, weight_n, bias_n, input_precision=PRECISION)
        else:
            tl.debug_barrier()
            h_r = rows_times_weight(
                bias_r, previous, live, weight, units, True, WIDTH, DEPTH, PRECISION
            )
            h_z = rows_times_weight(
                bias_z, previous, live, weight + WIDTH * WIDTH, units, True, WIDTH, DEPTH, PRECISION
            )
            h_n = rows_times_weight(
                bias_n, previous, live, weight + 2 * WIDTH * WIDTH, units, True, WIDTH, DEPTH,
                PRECISION,
            )  # fmt: skip
        r = sigmoid(x_r.to(tl.float32) + h_r)
        update = sigmoid(-(x_z.to(tl.float32) + h_z))
        n = 2.0 * sigmoid(2.0 * (x_n.to(tl.float32) + bias_x + r * h_n)) - 1.0
        h += update * (n - h)
        store_tile(out + row * WIDTH + agent * WIDTH, live, units, h, WIDTH)
        if KEEP:
            store_tile(kept, live, units, r, WIDTH)
            store_tile(kept + WIDTH, live, units, update, WIDTH)
            store_tile(kept + 2 * WIDTH, live, units, n, WIDTH)
            store_tile(kept + 3 * WIDTH, live, units, h_n, WIDTH)


@_scan_kernel
def gru_backward(
    grad_out: tl.tensor,
    saved: tl.tensor,
    lengths: tl.tensor,
    weight: tl.tensor,
    grad_gates: tl.tensor,
    steps: tl.tensor,
    agents: tl.tensor,
    RESIDENT: tl.constexpr,
    AHEAD: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    AGENTS: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    dtype: tl.constexpr = saved.dtype.element_ty
    begin, length = own_episode(lengths, steps)
    agent = tl.program_id(1) * AGENTS + tl.arange(0, AGENTS)
    live, units = agent < agents, tl.arange(0, PADDED)
    if RESIDENT:
        weight_r = load_weight(weight, 0, units, WIDTH).to(dtype)
        weight_z = load_weight(weight, 1, units, WIDTH).to(dtype)
        weight_n = load_weight(weight, 2, units, WIDTH).to(dtype)

    grad_h = tl.zeros((AGENTS, PADDED), tl.float32)
    for t in tl.range(length, num_stages=AHEAD + 1):
        row = (begin + length - 1 - t) * agents
        kept = saved + row * (5 * WIDTH) + agent * (5 * WIDTH)
        grads = grad_gates + row * (4 * WIDTH) + agent * (4 * WIDTH)
        r = load_tile(kept, live, units, WIDTH).to(tl.float32)
        update = load_tile(kept + WIDTH, live, units, WIDTH).to(tl.float32)
        n = load_tile(kept + 2 * WIDTH, live, units, WIDTH).to(tl.float32)
        h_n = load_tile(kept + 3 * WIDTH, live, units, WIDTH).to(tl.float32)
        previous = load_tile(kept + 4 * WIDTH, live, units, WIDTH).to(tl.float32)
        grad_h += load_tile(grad_out + row * WIDTH + agent * WIDTH, live, units, WIDTH)

        through_n = grad_h * update
        grad_x_n = through_n * (1.0 - n * n)
        grad_r = (grad_x_n * r * (1.0 - r) * h_n).to(dtype)
        grad_z = (through_n * (1.0 - update) * (previous - n)).to(dtype)
        grad_n = (grad_x_n * r).to(dtype)
        store_tile(grads, live, units, grad_r, WIDTH)
        store_tile(grads + WIDTH, live, units, grad_z, WIDTH)
        store_tile(grads + 2 * WIDTH, live, units, grad_x_n, WIDTH)
        store_tile(grads + 3 * WIDTH, live, units, grad_n, WIDTH)
        grad_h -= through_n
        if RESIDENT:
            grad_h = tl.dot(grad_r, weight_r, grad_h, input_precision=PRECISION)
            grad_h = tl.dot(grad_z, weight_z, grad_h, input_precision=PRECISION)
            grad_h = tl.dot(grad_n, weight_n, grad_h, input_precision=PRECISION)
        else:
            tl.debug_barrier()
            for gate in tl.static_range(3):
                grad_h = rows_times_weight(
                    grad_h, grads + (gate + gate // 2) * WIDTH, live, weight + gate * WIDTH * WIDTH,
                    units, False, WIDTH, DEPTH, PRECISION,
                )  # fmt: skip


def _plan(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, dict[str, Any]]:
    """The recurrent weight as the kernels read it, and their settings."""
    width, tensor_cores = weight.shape[1], on_tensor_cores(dtype)
    padded = block_size(width)
    # Without tensor cores, each thread would need whole columns of the weights.
    resident = tensor_cores and 3 * padded**2 * dtype.itemsize <= MAX_RESIDENT_BYTES
    settings = {
        "RESIDENT": resident,
        # Fetching ahead must not overtake the stores that a streamed product reads back.
        "AHEAD": 4 // dtype.itemsize if resident else 0,
        "WIDTH": width,
        "PADDED": padded,
        "AGENTS": AGENTS,
        "DEPTH": min(padded, 128 // dtype.itemsize) if tensor_cores else 16,
        "PRECISION": "tf32" if tensor_cores else "ieee",
        "num_warps": 4 if padded <= 64 else 8,
        "num_stages": 3,
        "maxnreg": 255,
    }
    return (weight if resident else weight.to(dtype)).contiguous(), settings


def forward(
    gates: Tensor,
    lengths: Tensor,
    weight: Tensor,
    bias_ih: Tensor,
    bias_hh: Tensor,
    out: Tensor,
    saved: Tensor,
) -> None:
    """Fill `out` [S, N, H] from the input's product `gates` [S N, 3H], and `saved` unless empty."""
    steps, agents, width = out.shape
    weight, settings = _plan(weight, gates.dtype)
    if not saved.numel() and not settings["RESIDENT"]:
        saved = saved.new_empty(steps * agents, 5 * width)
    gru_forward[len(lengths), ceil_div(agents, AGENTS)](
        gates, lengths.contiguous(), weight, bias_ih.contiguous(), bias_hh.contiguous(), out, saved,
        steps, agents, saved.numel() > 0, **settings,
    )  # fmt: skip


def backward(grad_out: Tensor, saved: Tensor, lengths: Tensor, weight: Tensor) -> Tensor:
    """Return `grad_gates` [S N, 4H]."""
    steps, agents, width = grad_out.shape
    weight, settings = _plan(weight, saved.dtype)
    grad_gates = saved.new_empty(steps * agents, 4 * width)
    gru_backward[len(lengths), ceil_div(agents, AGENTS)](
        grad_out.contiguous(), saved, lengths.contiguous(), weight, grad_gates, steps, agents,
        **settings,
    )  # fmt: skip
    return grad_gates
