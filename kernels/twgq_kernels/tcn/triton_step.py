"""The temporal convolution's one-step kernel: every layer and the cache update in one launch."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.backend import on_tensor_cores
from twgq_kernels.tcn.triton_layer import dilation_of, layer_output, layer_settings
from twgq_kernels.tiles import as_rows, ceil_div, load_tile, store_tile


@triton.jit(
    do_not_specialize=["rows", "agents", "capacity"],
    do_not_specialize_on_alignment=["slots", "count"],
)
def tcn_step(
    x: tl.tensor,
    x_stride: tl.tensor,
    out: tl.tensor,
    slots: tl.tensor,
    ring: tl.tensor,
    count: tl.tensor,
    conv_weight: tl.tensor,
    conv_bias: tl.tensor,
    res_weight: tl.tensor,
    res_bias: tl.tensor,
    rows: tl.tensor,
    agents: tl.tensor,
    capacity: tl.tensor,
    DILATIONS: tl.constexpr,
    RING_LENGTH: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    channels = tl.arange(0, PADDED)
    slot = tl.load(slots + row // agents, mask=row < rows, other=-1)
    live = (slot >= 0) & (slot < capacity)
    state = slot * agents + row % agents
    steps = tl.load(count + state, mask=live, other=0)
    now = steps.to(tl.int32)

    value = load_tile(x + row.to(tl.int64) * x_stride, live, channels, WIDTH)
    offset = 0
    # One stage: a layer's loads must not be issued ahead of the store that feeds them. Addresses
    # hoisted out of the loop would spill.
    for layer in tl.range(len(DILATIONS), num_stages=1, disable_licm=True):
        dilation = dilation_of(layer, DILATIONS)
        size = 2 * dilation + 1
        start = ring + (state * RING_LENGTH + offset) * WIDTH
        taps = (
            start + now % size * WIDTH,
            start + (now + size - dilation) % size * WIDTH,
            start + (now + 1) % size * WIDTH,
        )
        store_tile(taps[0], live, channels, value, WIDTH)
        tl.debug_barrier()  # Other threads of this program read what each one has just written.
        reached = (live, live & (now >= dilation), live & (now >= 2 * dilation))
        value = layer_output(
            taps, reached, None, layer, conv_weight, conv_bias, res_weight, res_bias,
            WIDTH, PADDED, ROWS, SLAB, DEPTH, PRECISION,
        ).to(x.dtype.element_ty)  # fmt: skip
        offset += size

    # Raising on a slot outside the cache would need a synchronisation; a NaN is as hard to miss.
    result = tl.where(live[:, None], value.to(tl.float32), float("nan"))
    store_tile(out + row.to(tl.int64) * WIDTH, row < rows, channels, result, WIDTH)
    tl.store(count + state, steps + 1, mask=live)


def step(
    x: Tensor,
    slots: Tensor,
    ring: Tensor,
    count: Tensor,
    weights: Sequence[Tensor],
    dilations: Sequence[int],
) -> Tensor:
    """Map x [B, N, C] to [B, N, C], updating `ring` and `count`."""
    if not (ring.is_contiguous() and count.is_contiguous()):
        raise ValueError("the Triton kernel needs cache.ring and cache.count to be contiguous")
    batch, agents, width = x.shape
    rows = batch * agents
    out = x.new_empty(x.shape)
    settings = layer_settings(width, x.dtype)
    # A step has few rows and waits on one program's latency, so each thread gets less to do.
    settings["ROWS"] = min(settings["ROWS"], 32)
    settings["num_warps"] = 4 if on_tensor_cores(x.dtype) else 8
    with torch.cuda.device_of(x):
        tcn_step[(ceil_div(rows, settings["ROWS"]),)](
            *as_rows(x), out, slots.contiguous(), ring, count, *(w.contiguous() for w in weights),
            rows, agents, ring.shape[0], tuple(dilations), ring.shape[2], **settings,
        )  # fmt: skip
    return out
