"""Weight gradients as sums over rows in a fixed order, without atomics.

The grid is (parts, jobs, tiles of a matrix). Each program sums over one part of the rows and
writes its own partial result, and the launcher adds up the parts.
"""

from typing import Any

import torch
import triton
import triton.language as tl

from twgq_kernels.tiles import ceil_div, load_tile, product_settings, store_tile

# The parts depend on the shapes alone, never on the GPU, so neither does the order of the sum.
TARGET_PROGRAMS = 512
MAX_PARTS = 64
MIN_PART_ROWS = 256


def sum_plan(
    rows: int, jobs: int, width: int, dtype: torch.dtype
) -> tuple[tuple[int, int, int], dict[str, Any]]:
    """The grid and settings of a kernel that sums `jobs` gradients of up to [C, C] over `rows`."""
    settings = product_settings(width, dtype)
    tiles = ceil_div(width, settings["SLAB"]) ** 2
    parts = min(ceil_div(rows, MIN_PART_ROWS), TARGET_PROGRAMS // (jobs * tiles), MAX_PARTS)
    return (max(parts, 1), jobs, tiles), settings | {"num_warps": 4, "num_stages": 3}


@triton.jit
def own_rows(rows: tl.tensor, DEPTH: tl.constexpr) -> tl.tuple:
    """The first row of this program's part, and the row after its last."""
    size = tl.cdiv(tl.cdiv(rows, DEPTH), tl.num_programs(0)) * DEPTH
    begin = tl.program_id(0) * size
    return begin, tl.minimum(begin + size, rows)


@triton.jit
def own_tile(WIDTH: tl.constexpr, SLAB: tl.constexpr) -> tl.tuple:
    """The input and output channels of this program's tile of a weight matrix."""
    across: tl.constexpr = (WIDTH + SLAB - 1) // SLAB
    tile = tl.program_id(2)
    return tile // across * SLAB + tl.arange(0, SLAB), tile % across * SLAB + tl.arange(0, SLAB)


@triton.jit
def add_outer_products(
    total: tl.tensor,
    inputs: tl.tensor,
    ins: tl.tensor,
    grads: tl.tensor,
    outs: tl.tensor,
    live: tl.tensor,
    WIDTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """Return total + inputs[:, ins].T @ grads[:, outs], for two blocks of rows."""
    tile = load_tile(inputs, live, ins, WIDTH)
    grad = load_tile(grads, live, outs, WIDTH)
    return tl.dot(tl.trans(tile), grad, total, input_precision=PRECISION)


@triton.jit
def store_partial(
    matrix: tl.tensor, ins: tl.tensor, outs: tl.tensor, total: tl.tensor, WIDTH: tl.constexpr
) -> None:
    """Write a tile of the [C, C] matrix that starts at `matrix`."""
    store_tile(matrix + ins * WIDTH, ins < WIDTH, outs, total, WIDTH)


@triton.jit
def column_sums(
    grads: tl.tensor,
    stride: tl.tensor,
    outs: tl.tensor,
    rows: tl.tensor,
    WIDTH: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
) -> tl.tensor:
    """The sum of grads[:, outs] over this program's part: a bias's gradient."""
    begin, end = own_rows(rows, DEPTH)
    sums = tl.zeros((2 * DEPTH, SLAB), tl.float32)
    for first in range(begin, end, 2 * DEPTH):
        row = first + tl.arange(0, 2 * DEPTH)
        sums += load_tile(grads + row.to(tl.int64) * stride, row < end, outs, WIDTH).to(tl.float32)
    return tl.sum(sums, 0)
