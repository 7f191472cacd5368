"""One temporal layer on a block of rows, shared by the sequence and step kernels."""

from typing import Any

import torch
import triton
import triton.language as tl

from twgq_kernels.backend import on_tensor_cores
from twgq_kernels.tiles import (
    block_size,
    load_tile,
    product_settings,
    relu,
    rows_times_weight,
    store_tile,
    times_weight,
)


def layer_settings(width: int, dtype: torch.dtype) -> dict[str, Any]:
    """Settings for a kernel that keeps ROWS whole rows, PADDED channels wide, in registers."""
    settings = product_settings(width, dtype)
    padded = block_size(width)
    rows = 64
    if padded > 64:
        settings["SLAB"] = 32
    if dtype == torch.float32 or padded > 128:
        rows = 32 if on_tensor_cores(dtype) else 16
    return settings | {
        "PADDED": padded,
        "ROWS": rows,
        "num_warps": 4,
        "num_stages": 2,
    }


@triton.jit
def dilation_of(layer: tl.tensor, DILATIONS: tl.constexpr) -> tl.tensor:
    """DILATIONS[layer], for a layer known only at run time."""
    dilation = 0
    for index in tl.static_range(len(DILATIONS)):
        dilation = tl.where(layer == index, DILATIONS[index], dilation)
    return dilation


@triton.jit
def layer_output(
    taps: tl.tuple,
    live: tl.tuple,
    hidden: tl.tensor,
    layer: tl.tensor,
    conv_weight: tl.tensor,
    conv_bias: tl.tensor,
    res_weight: tl.tensor,
    res_bias: tl.tensor,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """Return the layer's output [ROWS, PADDED] in float32.

    `taps` holds three blocks of rows, the layer's input at steps t, t - d and t - 2d, and `live`
    their three masks. The ReLU's output is also written to the rows `hidden`, unless that is None.
    """
    channels = tl.arange(0, PADDED)
    res_weight += layer * WIDTH * WIDTH
    out = tl.zeros((ROWS, PADDED), tl.float32)
    for first in range(0, WIDTH, SLAB):
        units = first + tl.arange(0, SLAB)
        total = tl.zeros((ROWS, SLAB), tl.float32)
        for tap in tl.static_range(3):
            weight = conv_weight + (3 * layer + tap) * WIDTH * WIDTH
            total = rows_times_weight(
                total, taps[tap], live[tap], weight, units, False, WIDTH, DEPTH, PRECISION
            )
        bias = tl.load(conv_bias + layer * WIDTH + units, mask=units < WIDTH, other=0.0)
        active = relu(total + bias[None, :]).to(taps[0].dtype.element_ty)
        if hidden is not None:
            store_tile(hidden, live[0], units, active, WIDTH)
        out = times_weight(out, active, units, res_weight, channels, False, WIDTH, PRECISION)
    shift = tl.load(res_bias + layer * WIDTH + channels, mask=channels < WIDTH, other=0.0)
    return out + shift[None, :] + load_tile(taps[0], live[0], channels, WIDTH).to(tl.float32)
