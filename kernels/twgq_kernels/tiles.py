"""Triton building blocks shared by the kernels: tiles of rows, and their products with weights.

A row is one agent at one step. A block of rows is passed as a vector of pointers to their first
channels, with a vector `live` that is False for rows which must read as zero.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.backend import on_tensor_cores


def block_size(size: int) -> int:
    """The smallest side of a matrix tile that holds `size`."""
    return max(16, 1 << (size - 1).bit_length())


def ceil_div(size: int, block: int) -> int:
    """How many blocks cover `size`."""
    return (size + block - 1) // block


def product_settings(width: int, dtype: torch.dtype) -> dict[str, Any]:
    """How products with [C, C] weights are cut up: SLAB columns at a time, DEPTH terms a dot."""
    padded = block_size(width)
    settings = {
        "WIDTH": width,
        "SLAB": min(padded, 64),
        "DEPTH": min(padded, 64),
        "PRECISION": "tf32" if on_tensor_cores(dtype) else "ieee",
    }
    if dtype == torch.float32:
        # Left to choose its own register limit, ptxas spills from these kernels with some to spare.
        settings |= {"DEPTH": min(padded, 32), "maxnreg": 255}
    return settings


def as_rows(tensor: Tensor) -> tuple[Tensor, int]:
    """Return [S, N, C] as evenly spaced dense rows, and their spacing.

    A slice of the channels of a wider tensor already is that, so it costs no copy.
    """
    _, agents, width = tensor.shape
    step_stride, row_stride, channel_stride = tensor.stride()
    if channel_stride == 1 and step_stride == agents * row_stride and not tensor.is_contiguous():
        return tensor, row_stride
    return tensor.contiguous(), width


@triton.jit
def stacked(stack: tl.tensor, index: tl.tensor, rows: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """Where matrix `index` of a stack [K, rows, WIDTH] starts."""
    return stack + rows.to(tl.int64) * index * WIDTH


@triton.jit
def outer_or_stacked(
    is_outer: tl.tensor,
    outer: tl.tensor,
    outer_stride: tl.tensor,
    stack: tl.tensor,
    index: tl.tensor,
    rows: tl.tensor,
    WIDTH: tl.constexpr,
) -> tl.tuple:
    """The start and row stride of `outer` if `is_outer`, else of matrix `index` of `stack`.

    An op's own input and output are separate tensors; what passes between layers is stacked.
    """
    start = tl.where(is_outer, outer, stacked(stack, index, rows, WIDTH))
    return start, tl.where(is_outer, outer_stride, WIDTH)


@triton.jit
def load_tile(
    starts: tl.tensor, live: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """Read `columns` of a block of rows."""
    inside = live[:, None] & (columns < WIDTH)[None, :]
    return tl.load(starts[:, None] + columns[None, :], mask=inside, other=0.0)


@triton.jit
def store_tile(
    starts: tl.tensor, live: tl.tensor, columns: tl.tensor, values: tl.tensor, WIDTH: tl.constexpr
) -> None:
    """Write `columns` of a block of rows, rounding to their dtype."""
    inside = live[:, None] & (columns < WIDTH)[None, :]
    tl.store(starts[:, None] + columns[None, :], values, mask=inside)


@triton.jit
def times_weight(
    total: tl.tensor,
    tile: tl.tensor,
    terms: tl.tensor,
    weight: tl.tensor,
    columns: tl.tensor,
    TRANSPOSE: tl.constexpr,
    WIDTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """Return total + tile @ W[terms, columns], W being the float32 `weight` or its transpose."""
    if TRANSPOSE:
        offsets = terms[:, None] + columns[None, :] * WIDTH
    else:
        offsets = terms[:, None] * WIDTH + columns[None, :]
    inside = (terms < WIDTH)[:, None] & (columns < WIDTH)[None, :]
    block = tl.load(weight + offsets, mask=inside, other=0.0)
    return tl.dot(tile, block.to(tile.dtype), total, input_precision=PRECISION)


@triton.jit
def rows_times_weight(
    total: tl.tensor,
    starts: tl.tensor,
    live: tl.tensor,
    weight: tl.tensor,
    columns: tl.tensor,
    TRANSPOSE: tl.constexpr,
    WIDTH: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """As `times_weight`, for whole rows in memory."""
    for first in range(0, WIDTH, DEPTH):
        terms = first + tl.arange(0, DEPTH)
        tile = load_tile(starts, live, terms, WIDTH)
        total = times_weight(total, tile, terms, weight, columns, TRANSPOSE, WIDTH, PRECISION)
    return total


@triton.jit
def relu(values: tl.tensor) -> tl.tensor:
    """Like torch.relu, and unlike tl.maximum, this keeps a NaN."""
    return tl.where(values < 0.0, 0.0, values)
